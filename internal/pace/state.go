package pace

import (
	"cmp"
	"slices"
	"time"
)

const (
	// probeTimeout is how long others wait for the response to a request that is to fetch the count.
	probeTimeout = 2 * time.Second
	// unknown stands for the count of used requests when a response gives none.
	unknown = -1
)

// A state is all that is known of one bucket. Its times are the server's, and its
// JSON form is a stored format.
type state struct {
	Now         time.Time       `json:"now"`                   // the latest time that it was advanced to
	Limit       int             `json:"limit,omitzero"`        // from the headers
	SeenAt      time.Time       `json:"seen_at,omitzero"`      // when a response last confirmed the count
	LastPermit  time.Time       `json:"last_turn,omitzero"`    // when the last permit was granted
	PausedUntil time.Time       `json:"paused_until,omitzero"` // by a 429; cleared by the first good response after it
	Minute      minute          `json:"minute,omitzero"`
	Hour        hour            `json:"hour,omitzero"`
	Background  backgroundState `json:"share,omitzero"`

	// dirty means that the state must be stored although no permit was granted.
	dirty bool
}

// A window counts requests in the way of one [Kind].
type window interface {
	// spent counts the requests that are used or in flight.
	spent() int
	inFlight() int
	// overcounted reports whether spent may fall as the requests in flight get their responses.
	overcounted() bool
	// opensAt is the time before which nothing may go, whatever the count.
	opensAt(limit int) time.Time
	// refillAt is when a request may go once the budget is spent.
	refillAt(s *state, want Want, reserve int) time.Time
	// spreadUntil is when the next of left requests may go once the budget is low.
	spreadUntil(s *state, limit, left int) time.Time
	// probeTimeout is how long others wait for the response to a request that is to fetch the count.
	probeTimeout() time.Duration
	// start is when the count last restarted, or zero if it never does.
	start() time.Time
	// take counts a request as in flight.
	take(at time.Time, background bool) Permit
	// report counts a response whose headers say that used requests are gone, which may be
	// unknown. It reports whether the response belongs to the present window.
	report(s *state, permit Permit, r Response, used int) (current bool)
}

// A wait is the answer to a request for a permit. One whose time has passed, such as the zero wait, lets it go.
type wait struct {
	reason Reason
	until  time.Time // when to ask again
	ends   time.Time // if later than until: when requests will go freely again, and not one by one
}

// advance brings s up to now, and returns its window, which is nil for the kind [None].
func (s *state) advance(p Policy, now time.Time) window {
	if !s.Now.IsZero() { // A stored pause may be longer than we allow.
		s.PausedUntil = earlier(s.PausedUntil, s.Now.Add(MaxPause))
	}
	s.Now = later(s.Now, now)
	switch p.Kind {
	case FixedMinute:
		s.Minute.advance(s.Now)
		s.Background.Demand.advance(&s.Minute, s.Now, s.limit(p)-p.Reserve)
		return &s.Minute
	case RollingHour:
		s.Hour.advance(s.Now)
		s.Background.Slots.expire(s.Now)
		s.Background.Unserved.expire(s.Now)
		return &s.Hour
	}
	return nil
}

// limit is that of the headers, or else the documented one, or else 0.
func (s *state) limit(p Policy) int { return cmp.Or(s.Limit, p.Limit) }

// recovering reports whether a 429 has paused the bucket, and no good response has come since.
func (s *state) recovering() bool { return !s.PausedUntil.IsZero() }

// hasForeground reports whether some of the others are our own foreground calls.
func (s *state) hasForeground() bool { return s.Now.Sub(s.Background.LastForeground) < time.Minute }

// backgroundSpent counts the window's background requests, with those in flight.
func (s *state) backgroundSpent() int {
	bg := &s.Background
	n := bg.Demand.Spent + bg.Demand.InFlight + bg.Slots.held()
	for _, p := range s.Hour.Pending {
		if p.Background {
			n++
		}
	}
	return n
}

// keptForUsers is how many slots of a rolling hour stay free for foreground requests.
//
// Background work leaves them two slots for each request of the last hour, up to half of the
// budget. A request that was served holds one of its two; for one that was not, both are free.
func (s *state) keptForUsers(budget int) int {
	served := s.Hour.Slots.held() - s.Background.Slots.held()
	theirs := min(2*(served+s.Background.Unserved.held()), budget/2)
	return max(0, theirs-served)
}

// take grants a permit, or says how long to wait before asking again.
func (s *state) take(p Policy, want Want, now time.Time) (Permit, wait) {
	win := s.advance(p, now)
	breaker := &s.Background.breaker
	obeysBreaker := obeysBreaker(p.Kind, want)
	inOutage := obeysBreaker && breaker.isOpen(p.Kind, s.Now)

	var w wait
	switch {
	case s.Now.Before(s.PausedUntil):
		w = wait{reason: Paused, until: s.PausedUntil}
	case inOutage && s.Now.Before(breaker.RetryAt):
		w = breaker.wait()
	default:
		w = s.due(p, want, win)
	}

	var permit Permit
	if !w.until.After(s.Now) {
		w = wait{}
		permit = s.grant(p, win, s.Now, want.Background)
		permit.obeysBreaker = obeysBreaker
		if inOutage {
			permit.Probe = true
			breaker.beginProbe(s.Now)
		}
	}
	if want.Background && p.Kind == FixedMinute {
		changed := s.Background.Demand.recordAnswer(want.Job, s.Now, w)
		s.dirty = s.dirty || changed
	}
	return permit, w
}

// grant counts a request that leaves at the given time, and returns its permit.
func (s *state) grant(p Policy, win window, at time.Time, background bool) Permit {
	s.LastPermit = s.Now
	if win == nil {
		return Permit{at: at, background: background}
	}
	permit := win.take(at, background)
	s.Background.recordPermit(p.Kind, &s.Minute, permit)
	return permit
}

// claim counts a request that was sent with another bucket's permit, and turned out to
// belong to this one. It returns a permit to report it with.
func (s *state) claim(p Policy, now, sentAt time.Time, background bool) Permit {
	win := s.advance(p, now)
	return s.grant(p, win, sentAt, background)
}

// due returns when want may go, if there is neither a pause nor an outage.
func (s *state) due(p Policy, want Want, win window) wait {
	if win == nil || s.limit(p) == 0 {
		return s.waitWithoutLimit()
	}
	if w := s.waitForRefusedCall(p, want); w.until.After(s.Now) {
		return w
	}
	if opens := win.opensAt(s.limit(p)); opens.After(s.Now) {
		return wait{reason: Probing, until: opens}
	}
	if w := s.waitForBudget(p, want, win); w.until.After(s.Now) {
		return s.shortenIfOvercounted(w, win)
	}
	return s.waitForFreshCount(p, want, win)
}

// waitWithoutLimit is the only wait when no limit is known: after a pause, requests go
// one at a time until one of them succeeds.
func (s *state) waitWithoutLimit() wait {
	probeSent := s.recovering() && !s.LastPermit.Before(s.PausedUntil)
	if !probeSent {
		return wait{}
	}
	return wait{reason: Probing, until: s.LastPermit.Add(probeTimeout)}
}

// waitForRefusedCall keeps the slot that comes back after a pause for the call that got
// the 429, which is still sleeping off its jitter. See [Policy.Grace].
func (s *state) waitForRefusedCall(p Policy, want Want) wait {
	isThatCall := want.Refused != nil && !want.Refused.at.Before(s.LastPermit)
	if p.Kind != RollingHour || !s.recovering() || isThatCall {
		return wait{}
	}
	return wait{reason: Probing, until: s.PausedUntil.Add(p.Grace)}
}

// waitForBudget returns the wait that the count itself calls for.
func (s *state) waitForBudget(p Policy, want Want, win window) wait {
	limit := s.limit(p)
	reserve := min(p.Reserve, limit-1)
	budget := limit - reserve
	left := budget - win.spent()

	var w wait
	switch {
	case left <= 0:
		w = wait{reason: Exhausted, until: win.refillAt(s, want, reserve)}
	case s.isLow(p, want, budget, left) && !want.Urgent:
		w = wait{reason: Spreading, until: win.spreadUntil(s, limit, left)}
	}
	if !want.Background {
		return w
	}
	forOthers := waitForOthers(s, p, want, budget, left)
	if forOthers.until.After(w.until) {
		return forOthers
	}
	return w
}

// isLow reports whether so little of the budget is left that want is to be spread.
func (s *state) isLow(p Policy, want Want, budget, left int) bool {
	threshold := p.Threshold * float64(budget)
	if want.Background {
		return p.SpreadAll && float64(left) <= threshold
	}
	// What background work has spent never slows the foreground down.
	return float64(left+s.backgroundSpent()) <= threshold
}

// shortenIfOvercounted replaces w with a wait for the responses in flight, if those may lower the count.
func (s *state) shortenIfOvercounted(w wait, win window) wait {
	answeredBy := s.LastPermit.Add(win.probeTimeout())
	if !win.overcounted() || !answeredBy.After(s.Now) {
		return w
	}
	return wait{reason: Probing, until: earlier(w.until, answeredBy)}
}

// waitForFreshCount holds a request back while the count is out of date. Other programs
// may have spent the budget since, so only a few requests go ahead, as probes, to fetch it.
func (s *state) waitForFreshCount(p Policy, want Want, win window) wait {
	var maxProbes int
	switch {
	case s.SeenAt.IsZero() || s.recovering():
		maxProbes = 1
	case !s.SeenAt.Before(win.start()) && s.Now.Sub(s.SeenAt) < p.Kind.Length()/12:
		return wait{} // The count is fresh.
	case want.Background: // Half of the probes are left for the foreground.
		maxProbes = max(1, s.limit(p)/100)
	default:
		maxProbes = max(1, s.limit(p)/50)
	}
	if win.inFlight() < maxProbes {
		return wait{}
	}
	return wait{reason: Probing, until: s.LastPermit.Add(win.probeTimeout())}
}

// report ends a permit with what became of its request.
func (s *state) report(p Policy, now time.Time, permit Permit, r Response) {
	win := s.advance(p, now)
	breaker := &s.Background.breaker
	breaker.report(p, s.Now, permit.Probe, r)
	if r.PauseFor > 0 {
		s.pause(p, r.PauseFor)
	}

	confirmsCount := r.Served && r.Charged
	if win != nil {
		used := s.readHeaders(p, r)
		current := win.report(s, permit, r, used)
		confirmsCount = current && (confirmsCount || used != unknown)
	}
	if !confirmsCount {
		return
	}
	s.SeenAt = s.Now
	if !permit.at.Before(s.PausedUntil) { // A request from before the 429 proves nothing.
		s.PausedUntil = time.Time{}
	}
}

// pause obeys a 429.
func (s *state) pause(p Policy, d time.Duration) {
	s.PausedUntil = later(s.PausedUntil, s.Now.Add(min(d, MaxPause)))
	if p.Kind == RollingHour && len(s.Hour.Slots) == 0 {
		s.Hour.OthersReturning = true
	}
}

// readHeaders adopts a response's limit, and returns how many requests it says are used.
// That is unknown if it does not say, or says nonsense.
func (s *state) readHeaders(p Policy, r Response) (used int) {
	limit := cmp.Or(r.Limit, s.limit(p))
	if limit == 0 || !r.HasLeft || r.Left > limit {
		return unknown
	}
	if limit != s.limit(p) { // What others had spent was worked out from the old limit.
		s.Minute.Used = s.Minute.Own
		s.Minute.Others = 0
		s.Background.Demand.Others = 0
	}
	s.Limit = limit
	if r.PauseFor > 0 {
		return unknown // The pause says all that a 429's count does, and for how long.
	}
	return limit - r.Left
}

// view describes s at now, without changing it.
func (s *state) view(p Policy, now time.Time) View {
	s = s.clone()
	v := View{Known: s.Limit > 0, Limit: s.limit(p), SeenAt: s.SeenAt}
	if v.SeenAt.IsZero() { // The only responses so far have straddled a minute's end.
		v.SeenAt = s.LastPermit
	}
	win := s.advance(p, now)
	if win != nil {
		v.Left = max(0, v.Limit-win.spent())
	}
	switch {
	case s.Now.Before(s.PausedUntil):
		v.Left = 0
		v.ResetAt = s.PausedUntil
	case p.Kind == FixedMinute:
		v.ResetAt = s.Minute.End
	case p.Kind == RollingHour && win.spent() > 0:
		v.ResetAt = s.Hour.nextBack(s.Now)
	}
	return v
}

// clone returns a copy that shares nothing with s.
func (s *state) clone() *state {
	c := *s
	c.Hour.Slots = slices.Clone(s.Hour.Slots)
	c.Hour.Pending = slices.Clone(s.Hour.Pending)
	c.Background = s.Background.clone()
	return &c
}

// rewind moves a state that was written by a clock running ahead back to now.
// Each time in it keeps its distance from the present.
func (s *state) rewind(now time.Time) {
	by := now.Sub(s.Now)
	shift := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(by)
			}
		}
	}
	bg := &s.Background
	shift(&s.SeenAt, &s.LastPermit, &s.PausedUntil)
	shift(&s.Minute.SpreadingSince, &s.Minute.ReportedAt, &s.Hour.OthersBack)
	shift(&bg.LastPermit, &bg.LastForeground, &bg.RetryAt, &bg.OthersBack)
	for _, log := range []slots{s.Hour.Slots, bg.Slots, bg.Unserved} {
		for i := range log {
			shift(&log[i].Soonest, &log[i].Back)
		}
	}
	for i := range s.Hour.Pending {
		shift(&s.Hour.Pending[i].At)
	}
	bg.Demand.Jobs = nil // They are added again as they ask.
	bg.Demand.AsOf = earlier(bg.Demand.AsOf, now)
	if now.Before(s.Minute.start()) {
		s.Minute = minute{}
	}
	s.Now = now
}

// merge adds what another copy of the state learned while the two were apart.
// Where they differ it keeps the one that allows less.
func (s *state) merge(other *state) {
	if other.SeenAt.After(s.SeenAt) {
		s.SeenAt = other.SeenAt
		s.Limit = other.Limit
	}
	s.Now = later(s.Now, other.Now)
	s.LastPermit = later(s.LastPermit, other.LastPermit)
	s.PausedUntil = later(s.PausedUntil, other.PausedUntil)
	s.Minute.merge(&other.Minute)
	s.Hour.merge(&other.Hour)
	s.Background.merge(other.Background.clone())
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
