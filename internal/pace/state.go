package pace

import (
	"cmp"
	"time"
)

// MaxPause bounds the pause that one 429 can put on a bucket, so that an absurd
// Retry-After cannot disable a budget. No window is as long.
const MaxPause = 65 * time.Minute

// probeLease is how long a probe may go without a response before another follows it.
const probeLease = 2 * time.Second

// Kind is how a service counts requests.
type Kind int

// The kinds of window.
const (
	None        Kind = iota // unknown: only a 429 slows calls
	FixedMinute             // the count restarts at each full minute
	RollingHour             // each request counts for an hour
)

// Length is the span of a window; a minute is assumed when none is known.
func (k Kind) Length() time.Duration {
	if k == RollingHour {
		return time.Hour
	}
	return time.Minute
}

// Policy is a bucket's documented limit and how the user wants it spent.
type Policy struct {
	Kind      Kind
	Limit     int     // 0 if undocumented; headers overrule it
	Threshold float64 // the share of the budget that is spread out
	Reserve   int     // requests never spent
	// SpreadAll applies Threshold to background requests too. A Threshold of 0 stops
	// them from giving way.
	SpreadAll       bool
	BackgroundLimit int // the most of a window that they take; 0 for no limit
	// Backoff is the brake's wait before a probe that has the given number before it.
	Backoff func(earlier int) time.Duration
	// Grace is how long after a pause a rolling hour keeps the slot that has come
	// back for the call whose 429 told of it.
	Grace time.Duration
}

// Reason says why a request must wait.
type Reason int

// The reasons to wait.
const (
	Go         Reason = iota // no wait
	Probing                  // briefly, until more is known; a response may end it sooner
	Spreading                // the budget is low
	Exhausted                // the budget is gone
	Paused                   // a 429 said so
	Yielding                 // what is left is for others
	Limited                  // by Policy.BackgroundLimit
	BackingOff               // the service is failing
)

// A wait is a refusal of a permit.
type wait struct {
	reason Reason
	until  time.Time // when to ask again
	ends   time.Time // if later, until when requests will only trickle
}

// A state is all that is known of one bucket. Its times are the server's, and its
// JSON form is a stored format. Its methods are the arithmetic of pacing: they read no
// clock and do no I/O, so one logic serves a state in memory, in a file or in Redis.
type state struct {
	Now         time.Time `json:"now"`                   // the latest time it was brought up to
	Limit       int       `json:"limit,omitzero"`        // from the headers
	SeenAt      time.Time `json:"seen_at,omitzero"`      // the last response that told of the budget
	LastPermit  time.Time `json:"last_turn,omitzero"`    // when the last permit was granted
	PausedUntil time.Time `json:"paused_until,omitzero"` // cleared by the first good response after it
	Minute      minute    `json:"minute,omitzero"`
	Hour        hour      `json:"hour,omitzero"`
	Share       share     `json:"share,omitzero"`

	news bool // a refusal has changed something that other clients need to know
}

// counter is the part of a state that differs between kinds of window.
type counter interface {
	// spent includes the requests in flight.
	spent() int
	inFlight() int
	// overcounted reports whether spent may fall as the requests in flight get their responses.
	overcounted() bool
	// opensAt is the time before which nothing may go, whatever the count.
	opensAt(limit int) time.Time
	// refillAt is when budget next comes back.
	refillAt(s *state, want Want, reserve int) time.Time
	// spreadUntil is when the next of left requests is due, once the budget is low.
	spreadUntil(s *state, limit, left int) time.Time
	// probe is how long a request may go without a response before another follows it,
	// and the age at which evidence is stale.
	probe() (lease time.Duration, staleBefore time.Time)
	take(at time.Time, background bool) Permit
	// report books a response whose headers say that used requests are gone (-1
	// if they do not), and says whether it describes the current window.
	report(s *state, t Permit, a Response, used int) bool
}

// advance brings s up to now, and returns its counter: nil if it has none.
func (s *state) advance(p Policy, now time.Time) counter {
	if !s.Now.IsZero() { // A stored pause may be longer.
		s.PausedUntil = earlier(s.PausedUntil, s.Now.Add(MaxPause))
	}
	s.Now = later(s.Now, now)
	switch p.Kind {
	case FixedMinute:
		s.Minute.advance(s.Now)
		s.Share.Demand.advance(&s.Minute, s.Now, s.limit(p)-p.Reserve)
		return &s.Minute
	case RollingHour:
		s.Hour.advance(s.Now)
		s.Share.Slots.expire(s.Now)
		s.Share.Unserved.expire(s.Now)
		return &s.Hour
	}
	return nil
}

func (s *state) limit(p Policy) int {
	return cmp.Or(s.Limit, p.Limit)
}

// take grants a permit, or says how long to wait before asking again.
func (s *state) take(p Policy, want Want, now time.Time) (t Permit, w wait) {
	c := s.advance(p, now)
	braked := p.Kind.brakes(want) && s.Share.on(p.Kind, s.Now)
	switch {
	case s.Now.Before(s.PausedUntil):
		w = wait{reason: Paused, until: s.PausedUntil}
	case braked && s.Now.Before(s.Share.RetryAt):
		w = s.Share.wait()
	default:
		w = s.due(p, want, c)
	}
	if !w.until.After(s.Now) {
		t, w = s.grant(p, c, s.Now, want.Background), wait{}
		if t.brakes, t.Probe = p.Kind.brakes(want), braked; braked {
			s.Share.RetryAt, s.Share.Probing = s.Now.Add(slowPermit), true
		}
	}
	if want.Background && p.Kind == FixedMinute {
		s.news = s.Share.Demand.note(want.Job, s.Now, w) || s.news
	}
	return t, w
}

func (s *state) grant(p Policy, c counter, at time.Time, background bool) Permit {
	if s.LastPermit = s.Now; c == nil {
		return Permit{at: at, background: background}
	}
	t := c.take(at, background)
	s.Share.take(p.Kind, &s.Minute, t)
	return t
}

// due returns when the next request may go, which may be in the past.
func (s *state) due(p Policy, want Want, c counter) wait {
	limit, wasPaused := s.limit(p), !s.PausedUntil.IsZero()
	if c == nil || limit == 0 {
		if wasPaused && !s.LastPermit.Before(s.PausedUntil) {
			return wait{reason: Probing, until: s.LastPermit.Add(probeLease)}
		}
		return wait{}
	}
	if kept := s.PausedUntil.Add(p.Grace); p.Kind == RollingHour && wasPaused && kept.After(s.Now) && (want.Refused == nil || want.Refused.at.Before(s.LastPermit)) {
		return wait{reason: Probing, until: kept}
	}
	if opens := c.opensAt(limit); opens.After(s.Now) {
		return wait{reason: Probing, until: opens}
	}
	reserve := min(p.Reserve, limit-1)
	budget := limit - reserve
	left := budget - c.spent()

	// Background spending spaces out no foreground request.
	spread := float64(left+s.backgroundSpent()) <= p.Threshold*float64(budget)
	if want.Background {
		spread = p.SpreadAll && float64(left) <= p.Threshold*float64(budget)
	}
	var w wait
	switch {
	case left <= 0:
		w = wait{reason: Exhausted, until: c.refillAt(s, want, reserve)}
	case spread && !want.Urgent:
		w = wait{reason: Spreading, until: c.spreadUntil(s, limit, left)}
	}
	if want.Background {
		if more := s.giveWay(p, want, budget, left); more.until.After(w.until) {
			w = more
		}
	}
	lease, staleBefore := c.probe()
	if w.until.After(s.Now) {
		if due := s.LastPermit.Add(lease); c.overcounted() && due.After(s.Now) {
			return wait{reason: Probing, until: earlier(w.until, due)}
		}
		return w
	}

	// The count is only as good as the last response. Without a recent one, a few
	// requests go ahead to fetch it: one if there was none, or it was a 429.
	probes := 1
	if !s.SeenAt.IsZero() && !wasPaused {
		if !s.SeenAt.Before(staleBefore) && s.Now.Sub(s.SeenAt) < p.Kind.Length()/12 {
			return wait{}
		}
		if probes = max(1, limit/50); want.Background {
			probes = max(1, probes/2) // The rest are for the foreground.
		}
	}
	if c.inFlight() >= probes {
		return wait{reason: Probing, until: s.LastPermit.Add(lease)}
	}
	return wait{}
}

// report ends a permit. For a request that turned out to belong to this bucket
// after taking its permit from another, get the permit from claim.
func (s *state) report(p Policy, now time.Time, t Permit, a Response) {
	c := s.advance(p, now)
	s.Share.report(p, s.Now, t.Probe, a)
	if a.PauseFor > 0 {
		s.PausedUntil = later(s.PausedUntil, s.Now.Add(min(a.PauseFor, MaxPause)))
		s.Hour.Returning = s.Hour.Returning || p.Kind == RollingHour && len(s.Hour.Slots) == 0
	}
	used, current := -1, true
	if c != nil {
		used = s.readCount(p, a)
		current = c.report(s, t, a, used)
	}
	if current && (used >= 0 || a.Served && a.Charged) {
		s.SeenAt = s.Now
		if !t.at.Before(s.PausedUntil) {
			s.PausedUntil = time.Time{}
		}
	}
}

// readCount adopts a response's limit and returns how many requests it says are
// gone, or -1 if it does not say, or says nonsense.
func (s *state) readCount(p Policy, a Response) int {
	limit := cmp.Or(a.Limit, s.limit(p))
	if limit == 0 || !a.HasLeft || a.Left > limit {
		return -1
	}
	if limit != s.limit(p) {
		s.Minute.Used, s.Minute.Others = s.Minute.Own, 0 // They were worked out from the old limit.
		s.Share.Demand.Others = 0
	}
	s.Limit = limit
	if a.PauseFor > 0 {
		return -1 // The pause says all that a 429's count does, and for how long.
	}
	return limit - a.Left
}

// claim books a request that was sent at sentAt without a permit of this bucket.
func (s *state) claim(p Policy, now, sentAt time.Time, background bool) Permit {
	return s.grant(p, s.advance(p, now), sentAt, background)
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
