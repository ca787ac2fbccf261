package pace

import (
	"math"
	"slices"
	"time"
)

const (
	// leftOpen is the least share of a minute's budget that is kept at its start for
	// others. It shrinks to nothing as the minute goes by.
	leftOpen = 0.2
	// claimed is the share that background work takes whatever others need.
	claimed = 0.1
	// Work that others' rate holds back looks at the headers this often, and the last
	// of what is free is spread over as long.
	lookEvery = 4 * time.Second
)

// share is what background requests go by.
type share struct {
	LastPermit     time.Time `json:"last_permit,omitzero"`     // of the background
	LastForeground time.Time `json:"last_foreground,omitzero"` // likewise
	brake

	Demand demand `json:"demand,omitzero"` // of a fixed minute

	// Of a rolling hour:
	Slots      slots     `json:"slots,omitempty"`      // those of hour.Slots that are background
	Unserved   slots     `json:"unserved,omitempty"`   // the slots that foreground requests asked for and did not get
	OthersBack time.Time `json:"others_back,omitzero"` // when the last 429 said that a slot would be free
}

func (sh share) clone() share {
	sh.Slots, sh.Demand.Jobs = slices.Clone(sh.Slots), slices.Clone(sh.Demand.Jobs)
	sh.Unserved = slices.Clone(sh.Unserved)
	return sh
}

// backgroundSpent counts the window's background requests, with those in flight.
func (s *state) backgroundSpent() int {
	n := s.Share.Demand.Spent + s.Share.Demand.InFlight + s.Share.Slots.held()
	for _, p := range s.Hour.Pending {
		if p.Background {
			n++
		}
	}
	return n
}

// hasForeground reports whether some of the others are our own foreground calls.
func (s *state) hasForeground() bool { return s.Now.Sub(s.Share.LastForeground) < time.Minute }

// keptForUsers is how many slots of a rolling hour stay free for foreground requests.
//
// Background work leaves them two slots for each request of the last hour, up to half of the
// budget. A request that was served holds one of its two; for one that was not, both are free.
func (s *state) keptForUsers(budget int) int {
	served := s.Hour.Slots.held() - s.Share.Slots.held()
	theirs := min(2*(served+s.Share.Unserved.held()), budget/2)
	return max(0, theirs-served)
}

// giveWay returns the wait that a background request has on top of any other, with left of budget unspent.
func (s *state) giveWay(p Policy, want Want, budget, left int) wait {
	switch sh, limited := &s.Share, p.BackgroundLimit > 0; {
	case limited && s.backgroundSpent() >= p.BackgroundLimit:
		if p.Kind == FixedMinute {
			return wait{reason: Limited, until: s.Minute.End}
		}
		return wait{reason: Limited, until: sh.Slots.nextBack(s.Now)}
	case limited && s.backgroundSpent()+s.Minute.Carried >= p.BackgroundLimit:
		return wait{reason: Probing, until: s.Minute.start().Add(carryFor)} // The last minute's may land in this one.
	case p.Threshold == 0 || left <= 0:
	case p.Kind == FixedMinute && !want.Urgent:
		return s.yield(p, want, float64(budget), float64(left))
	case p.Kind == RollingHour && !limited && left <= s.keptForUsers(budget):
		return wait{reason: Yielding, until: earlier(s.Hour.nextBack(s.Now), sh.Unserved.nextBack(s.Now))}
	}
	return wait{}
}

// yield returns when a background request may have one of the requests that are left of a minute.
func (s *state) yield(p Policy, want Want, budget, left float64) wait {
	d, end := &s.Share.Demand, s.Minute.End
	rate, remaining := d.rate(), end.Sub(s.Now)
	floor := budget * min(p.Threshold, leftOpen) / 60 // a second
	room := left
	if !s.hasForeground() {
		room += float64(s.limit(p)) - budget // Other programs can use the reserve, though our own calls cannot.
	}
	expected := rate * remaining.Seconds()
	free := min(room-expected-scatter(expected), left-floor*remaining.Seconds())

	// What is kept for others shrinks with the time left, and frees one request after another.
	due := end.Add(-seconds(left / floor))
	gone := room <= rate*(s.Now.Sub(d.AsOf).Seconds()+1) // They may have taken it all since the last headers.
	if gone && room <= claimed*budget/2 {
		due = end
	} else if rate > 0 { // They may slow down, which only a request can show.
		due = later(due, earlier(end.Add(-seconds(withinScatter(room-1)/rate)), later(s.Share.LastPermit, d.AsOf).Add(lookEvery)))
	}
	if rate > 0 && free >= 1 && free < claimed*budget { // Jobs that we cannot see find the same requests free.
		due = later(due, s.Share.LastPermit.Add(seconds(min(remaining/2, lookEvery).Seconds()/free)))
	}
	// What other programs spend early comes out of our part of the minute, not out of a reserve.
	if want.Job != nil && !p.SpreadAll && room == left {
		due = later(due, d.lateStart(want, s.Now, left, free))
	}
	w := wait{reason: Yielding, until: earlier(due, end), ends: earlier(due, end)}

	// The tenth goes out evenly, which keeps the headers fresh, or at once if others would leave none of it.
	spent, tenth := float64(s.backgroundSpent()), claimed*budget
	if spent < tenth && !gone {
		if w.until = earlier(w.until, s.Minute.start().Add(seconds(60*spent/tenth))); room-expected < tenth-spent {
			w.until = s.Now
		}
	}
	return w
}

// scatter is three standard deviations of a count of random arrivals.
func scatter(mean float64) float64 { return 3 * math.Sqrt(mean) }

// withinScatter returns the mean that, with its scatter, comes to n.
func withinScatter(n float64) float64 { return math.Pow((math.Sqrt(9+4*n)-3)/2, 2) }

// seconds converts s, but to no more than an hour.
func seconds(s float64) time.Duration { return time.Duration(min(s, 3600) * float64(time.Second)) }

// take notes a permit.
func (sh *share) take(k Kind, m *minute, t Permit) {
	if !t.background {
		sh.LastForeground = t.at
		return
	}
	if sh.LastPermit = t.at; k == FixedMinute && m.holds(t.at) {
		sh.Demand.InFlight++
	}
}

// reportHour books a response in a rolling hour.
func (sh *share) reportHour(now time.Time, t Permit, r Response) {
	if t.background && r.Charged {
		sh.Slots.add(slotOf(now, t, r))
	}
	if r.PauseFor > 0 {
		sh.OthersBack = now.Add(min(r.PauseFor, MaxPause))
	}
	if r.PauseFor > 0 && !t.background {
		sh.addUnserved(now)
	}
}

// addUnserved records that a foreground request went without a slot. That counts for an hour, as the slot would have.
func (sh *share) addUnserved(now time.Time) {
	back := now.Add(time.Hour)
	sh.Unserved.add(slot{Soonest: back, Back: back, N: 1})
}
