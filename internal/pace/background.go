package pace

import (
	"math"
	"slices"
	"time"
)

const (
	// minOpenShare is the least share of a minute's budget that is kept for others when the
	// minute starts, even if none have been seen. It shrinks to nothing as the minute goes by.
	minOpenShare = 0.2
	// guaranteedShare is what background work gets of a minute's budget, whatever others need.
	guaranteedShare = 0.1
	// While others' rate holds background work back, it sends a request this often, to read the headers.
	recheckEvery = 4 * time.Second
)

// backgroundState is the part of a [state] that decides when background requests go.
type backgroundState struct {
	LastPermit     time.Time `json:"last_permit,omitzero"`     // of a background request
	LastForeground time.Time `json:"last_foreground,omitzero"` // the last permit of a foreground request
	breaker

	// In a fixed minute:
	Demand demand `json:"demand,omitzero"`

	// In a rolling hour:
	Slots      slots     `json:"slots,omitempty"`      // the part of hour.Slots that background requests hold
	Unserved   slots     `json:"unserved,omitempty"`   // the slots that foreground requests asked for and did not get
	OthersBack time.Time `json:"others_back,omitzero"` // when the last 429 said that a slot would be free
}

func (bg *backgroundState) recordPermit(k Kind, m *minute, permit Permit) {
	if !permit.background {
		bg.LastForeground = permit.at
		return
	}
	bg.LastPermit = permit.at
	if k == FixedMinute && m.holds(permit.at) {
		bg.Demand.InFlight++
	}
}

// reportHour records a response in a rolling hour.
func (bg *backgroundState) reportHour(now time.Time, permit Permit, r Response) {
	if permit.background && r.Charged {
		bg.Slots.add(slotOf(now, permit, r))
	}
	if r.PauseFor > 0 {
		bg.OthersBack = now.Add(min(r.PauseFor, MaxPause))
		if !permit.background {
			bg.addUnserved(now)
		}
	}
}

// addUnserved records that a foreground request went without a slot. That counts for an hour, as the slot would have.
func (bg *backgroundState) addUnserved(now time.Time) {
	back := now.Add(time.Hour)
	bg.Unserved.add(slot{Soonest: back, Back: back, N: 1})
}

func (bg *backgroundState) clone() backgroundState {
	c := *bg
	c.Slots = slices.Clone(bg.Slots)
	c.Unserved = slices.Clone(bg.Unserved)
	c.Demand.Jobs = slices.Clone(bg.Demand.Jobs)
	return c
}

// merge is [state.merge] for the background. It may keep parts of other.
func (bg *backgroundState) merge(other backgroundState) {
	bg.Slots.merge(other.Slots)
	bg.Unserved.merge(other.Unserved)
	bg.LastPermit = later(bg.LastPermit, other.LastPermit)
	bg.LastForeground = later(bg.LastForeground, other.LastForeground)
	if other.Demand.AsOf.After(bg.Demand.AsOf) {
		bg.Demand = other.Demand
	}
}

// waitForOthers returns the wait that a background request has on top of any other, with left of budget unspent.
func waitForOthers(s *state, p Policy, want Want, budget, left int) wait {
	if p.BackgroundLimit > 0 {
		if w := waitForBackgroundLimit(s, p); w.reason != Go {
			return w
		}
	}
	switch {
	case p.Threshold == 0 || left <= 0:
		return wait{}
	case p.Kind == FixedMinute && !want.Urgent:
		return yieldInMinute(s, p, want, float64(budget), float64(left))
	case p.Kind == RollingHour && p.BackgroundLimit == 0 && left <= s.keptForUsers(budget):
		return wait{reason: Yielding, until: earlier(s.Hour.nextBack(s.Now), s.Background.Unserved.nextBack(s.Now))}
	}
	return wait{}
}

// waitForBackgroundLimit enforces [Policy.BackgroundLimit].
func waitForBackgroundLimit(s *state, p Policy) wait {
	left := p.BackgroundLimit - s.backgroundSpent()
	switch {
	case left <= 0 && p.Kind == FixedMinute:
		return wait{reason: Limited, until: s.Minute.End}
	case left <= 0:
		return wait{reason: Limited, until: s.Background.Slots.nextBack(s.Now)}
	case left <= s.Minute.PrevInFlight: // Those may yet be charged to this minute.
		return wait{reason: Probing, until: s.Minute.start().Add(carryFor)}
	}
	return wait{}
}

// A forecast is how the rest of a minute looks to background work. Its counts are of requests.
type forecast struct {
	timeLeft   time.Duration
	left       float64 // of our budget
	guaranteed float64 // background work's share of the whole minute

	room     float64 // what others can still spend
	rate     float64 // what they are expected to spend each second
	minRate  float64 // what is kept for them for each second, even if none have been seen
	expected float64 // what they are expected to spend in all
	gone     bool    // they may have spent all their room since the last headers

	free float64 // what background work can take now, and still leave them enough
}

func newForecast(s *state, p Policy, budget, left float64) forecast {
	d := &s.Background.Demand
	f := forecast{
		timeLeft:   s.Minute.End.Sub(s.Now),
		left:       left,
		guaranteed: guaranteedShare * budget,
		room:       left,
		rate:       d.rate(),
		minRate:    budget * min(p.Threshold, minOpenShare) / 60,
	}
	if !s.hasForeground() {
		f.room += float64(s.limit(p)) - budget // Other programs can use the reserve, though our own calls cannot.
	}
	f.expected = f.rate * f.timeLeft.Seconds()
	f.gone = f.room <= f.rate*(s.Now.Sub(d.AsOf).Seconds()+1)
	f.free = min(f.room-f.expected-safetyMargin(f.expected), left-f.minRate*f.timeLeft.Seconds())
	return f
}

// yieldInMinute returns when a background request may have one of the requests that are left of a minute.
func yieldInMinute(s *state, p Policy, want Want, budget, left float64) wait {
	f := newForecast(s, p, budget, left)
	due := nextFreeAt(s, f)
	// If others can use a reserve, a job does not start late: what they spent before it
	// would come out of its budget, and not out of the reserve.
	if want.Job != nil && !p.SpreadAll && f.room == f.left {
		lateStart := s.Background.Demand.lateStart(want, s.Now, f.left, f.free)
		due = later(due, lateStart)
	}
	due = earlier(due, s.Minute.End)
	w := wait{reason: Yielding, until: due, ends: due}

	spent := float64(s.backgroundSpent())
	switch {
	case spent >= f.guaranteed || f.gone: // There is no guaranteed share left to take.
	case f.room-f.expected < f.guaranteed-spent: // Others would leave too little of it, so it goes now.
		w.until = s.Now
	default: // It is spread over the minute, which also keeps the headers fresh.
		w.until = earlier(due, s.Minute.start().Add(seconds(60*spent/f.guaranteed)))
	}
	return w
}

// nextFreeAt returns when one more request is no longer needed for others. What is kept for
// them shrinks with the time left in the minute, and so frees one request after another.
func nextFreeAt(s *state, f forecast) time.Time {
	bg := &s.Background
	end := s.Minute.End
	due := end.Add(-seconds(f.left / f.minRate))
	switch {
	case f.gone && f.room <= f.guaranteed/2:
		due = end
	case f.rate > 0:
		atTheirRate := end.Add(-seconds(meanWithin(f.room-1) / f.rate))
		// They may slow down, which only a request can show.
		recheck := later(bg.LastPermit, bg.Demand.AsOf).Add(recheckEvery)
		due = later(due, earlier(atTheirRate, recheck))
	}
	// Jobs that we cannot see find the same requests free, so the last of them are spaced out.
	if f.rate > 0 && f.free >= 1 && f.free < f.guaranteed {
		gap := min(f.timeLeft/2, recheckEvery).Seconds() / f.free
		due = later(due, bg.LastPermit.Add(seconds(gap)))
	}
	return due
}

// safetyMargin is three standard deviations of a count of random arrivals with that mean.
func safetyMargin(mean float64) float64 { return 3 * math.Sqrt(mean) }

// meanWithin returns the mean that comes to n when its safety margin is added.
func meanWithin(n float64) float64 { return math.Pow((math.Sqrt(9+4*n)-3)/2, 2) }

// seconds converts s, but to no more than an hour.
func seconds(s float64) time.Duration { return time.Duration(min(s, 3600) * float64(time.Second)) }
