package pace

import (
	"slices"
	"time"
)

const (
	// leftOpen is the share of a minute's budget that is kept at its start for others
	// who have not been seen. It shrinks to nothing as the minute goes by.
	leftOpen = 0.2
	// claimed is the share that background work takes whatever others need.
	claimed = 0.1
	// probeEvery spaces the requests that fetch fresh headers for work that is held back.
	probeEvery = 3 * time.Second
)

// share is what background requests go by.
type share struct {
	LastPermit     time.Time `json:"last_permit,omitzero"`     // of the background
	LastForeground time.Time `json:"last_foreground,omitzero"` // likewise

	Demand demand `json:"demand,omitzero"` // of a fixed minute

	// Of a rolling hour:
	Slots      slots     `json:"slots,omitempty"`      // those of hour.Slots that are background
	OthersBack time.Time `json:"others_back,omitzero"` // when the last 429 said that a slot would be free
	Failures   int       `json:"failures,omitzero"`    // requests in a row that spent a slot and were not served
	RetryAt    time.Time `json:"retry_at,omitzero"`
}

func (sh share) clone() share {
	sh.Slots, sh.Demand.Marks = slices.Clone(sh.Slots), slices.Clone(sh.Demand.Marks)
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

// giveWay returns the wait that a background request has on top of any other, with left of budget unspent.
func (s *state) giveWay(p Policy, budget, left int) Wait {
	switch sh := &s.Share; {
	case p.BackgroundLimit > 0 && s.backgroundSpent() >= p.BackgroundLimit:
		if p.Kind == FixedMinute {
			return Wait{Yielding, s.Minute.End}
		}
		if len(sh.Slots) > 0 {
			return Wait{Yielding, sh.Slots[0].Back}
		}
		return Wait{Yielding, s.Now.Add(time.Hour)}
	case p.BackgroundLimit > 0 && s.backgroundSpent()+s.Minute.Carried >= p.BackgroundLimit:
		return Wait{Probing, s.Minute.start().Add(carryFor)} // The last minute's may land in this one.
	case p.Kind == FixedMinute && p.Threshold > 0 && left > 0:
		return Wait{Yielding, s.freeAt(p, float64(budget), float64(left))}
	case sh.Failures > 0 && s.Hour.awaited(s.Now): // One at a time, or an outage would spend the hour.
		return Wait{Probing, s.LastPermit.Add(slowPermit)}
	default:
		return Wait{BackingOff, sh.RetryAt}
	}
}

// freeAt returns when a background request may have one of the requests that are left of a minute.
func (s *state) freeAt(p Policy, budget, left float64) time.Time {
	sh, d, end := &s.Share, &s.Share.Demand, s.Minute.End
	rate, remaining := d.rate(&s.Minute), end.Sub(s.Now)
	open := end.Add(-seconds(60 * left / (budget * min(p.Threshold, leftOpen))))
	if !s.hasForeground() {
		left += float64(s.limit(p)) - budget // Other programs can use the reserve, though our own calls cannot.
	}
	expected := rate * end.Sub(d.AsOf).Seconds()
	owed := float64(s.backgroundSpent()) < claimed*budget

	var due time.Time
	switch free := left - expected - scatter(expected); {
	case rate == 0 || free > claimed*budget:
	case owed && left > rate*(s.Now.Sub(d.AsOf).Seconds()+1):
		return earlier(open, end)
	case free >= 1: // Spaced out, as jobs that we cannot see find the same requests free.
		due = sh.LastPermit.Add(min(probeEvery, seconds(min(remaining/2, recently/2).Seconds()/free)))
	case left > expected+scatter(expected)/3+1:
		due = later(sh.LastPermit, d.AsOf).Add(min(probeEvery, end.Sub(d.AsOf)/3))
	case owed || left > budget/50: // They need all of it, but they may stop.
		due = later(sh.LastPermit, d.AsOf).Add(recently)
	default:
		due = end
	}
	return earlier(later(due, open), end)
}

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

// reportHour books an answer in a rolling hour.
func (sh *share) reportHour(p Policy, now time.Time, t Permit, a Response) {
	if t.background && a.Charged {
		sh.Slots.add(slotOf(now, t, a))
	}
	if a.PauseFor > 0 {
		sh.OthersBack = now.Add(min(a.PauseFor, MaxPause))
	}
	if a.Served {
		sh.Failures, sh.RetryAt = 0, time.Time{}
	} else if a.Charged && !a.Canceled && p.Backoff != nil {
		sh.Failures, sh.RetryAt = sh.Failures+1, now.Add(min(p.Backoff(sh.Failures), MaxPause))
	}
}
