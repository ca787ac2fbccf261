package pace

import (
	"context"
	"time"
)

// A Permit allows one request. End it with [Permit.Report] or [Permit.Release].
// It is for one goroutine.
type Permit struct {
	// Guesses is how many of the bucket's pauses in a row had a guessed length.
	Guesses int
	// Probe means that the circuit breaker is open, and that this request is to find out whether the service is up.
	Probe bool

	at           time.Time // when it was granted
	expires      time.Time // it must not be used from then on; zero for never
	background   bool
	obeysBreaker bool

	// In a rolling hour, its number and how things stood when it was granted. See [hour.countOthers].
	id               int
	responsesAtGrant int
	heldAtGrant      int

	bucket *bucket
	route  string
	ended  bool
}

// A Response is what became of a permit's request. The zero value gives the permit back.
type Response struct {
	Charged bool // the request counted, or may have
	Served  bool // the service itself responded, with neither a 429 nor a 5xx
	// Up and Failed tell the circuit breaker of the service. Neither is set if the request shows nothing of it.
	Up, Failed bool

	Bucket   string        // the one that the response names, if any
	Date     time.Time     // zero if missing
	Limit    int           // 0 if missing
	Left     int           // valid if HasLeft
	HasLeft  bool          // false if missing
	PauseFor time.Duration // above 0 for a 429
	Guessed  bool          // PauseFor is a guess

	SentAt, EndedAt time.Time // on the local clock
	sent            time.Time // SentAt on the server's clock
}

// Stale reports whether the permit's window has ended, or a 429 or an outage has paused its bucket.
func (p *Permit) Stale() (stale bool) {
	p.bucket.peek(func(s *state, now time.Time) {
		expired := !p.expires.IsZero() && !now.Before(p.expires)
		paused := now.Before(s.PausedUntil)
		inOutage := p.obeysBreaker && !p.Probe && s.Background.isOpen(p.bucket.policy.Kind, now)
		stale = expired || paused || inOutage
	})
	return stale
}

// Main reports whether the permit is of the main bucket.
func (p *Permit) Main() bool { return p.bucket == p.bucket.pacer.main }

// Release gives back a permit that was not used. It does nothing if the permit is nil or has ended.
func (p *Permit) Release(ctx context.Context) {
	if p == nil || p.ended {
		return
	}
	p.ended = true
	p.bucket.report(ctx, *p, Response{})
}

// Report counts the response in the bucket that it names, even if ctx has ended.
func (p *Permit) Report(ctx context.Context, r Response) {
	p.ended = true
	pacer := p.bucket.pacer

	// During a pause the clock is left alone, as a better estimate would shorten the pause.
	believed := false
	if !r.Date.IsZero() && !p.bucket.paused() {
		believed = pacer.server.observe(r.Date, r.SentAt, r.EndedAt)
	}
	if !believed {
		r.Date = time.Time{}
	}

	if pacer.main.name == "" || r.Bucket == "" || r.Bucket == p.bucket.name {
		p.bucket.report(ctx, *p, r)
		return
	}
	// The request was charged to another bucket, so this one gets its permit back.
	p.bucket.report(ctx, *p, Response{Up: r.Up, Failed: r.Failed})
	if charged := pacer.named(r.Bucket, false); charged != nil {
		pacer.remember(p.route, charged)
		charged.report(ctx, *p, r)
	}
}
