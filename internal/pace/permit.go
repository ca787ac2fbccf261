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
	// Probe means that the brake is on, and that this request is to find out whether the service is up.
	Probe bool

	at         time.Time
	expires    time.Time // it must not be used from then on; zero for never
	background bool
	brakes     bool // the brake is meant for it

	id, responses, held int // see hour.take

	bucket *bucket
	route  string
	ended  bool
}

// A Response is what became of a permit's request. The zero value gives the permit back.
type Response struct {
	Charged bool // the request counted, or may have
	Served  bool // the service itself responded, with neither a 429 nor a 5xx
	// At most one of these is set: a request may say nothing of the service.
	Up, Failed bool

	Bucket   string        // the one that the response names, if any
	Date     time.Time     // zero if missing
	Limit    int           // 0 if missing
	Left     int           // valid if HasLeft
	HasLeft  bool          // false if missing
	PauseFor time.Duration // above 0 for a 429
	Guessed  bool          // PauseFor is a guess

	SentAt, EndedAt time.Time // on the local clock
	sent            time.Time // SentAt on the server's, by what this response has told of it
}

// Stale reports whether the permit's window has ended, or a 429 or an outage has paused its bucket.
func (p *Permit) Stale() (stale bool) {
	p.bucket.peek(func(s *state, now time.Time) {
		stale = now.Before(s.PausedUntil) || !p.expires.IsZero() && !now.Before(p.expires) ||
			p.brakes && !p.Probe && s.Share.on(p.bucket.policy.Kind, now)
	})
	return stale
}

// Main reports whether the permit is of the main bucket.
func (p *Permit) Main() bool { return p.bucket == p.bucket.pacer.main }

// Release gives back a permit that was not used. It does nothing if the permit is nil or has ended.
func (p *Permit) Release(ctx context.Context) {
	if p != nil && !p.ended {
		p.end(ctx, p.bucket, Response{})
	}
}

// Report books the response in the bucket that it names, even if ctx has ended.
func (p *Permit) Report(ctx context.Context, r Response) {
	b, pacer := p.bucket, p.bucket.pacer
	// During a pause the clock is left alone, as a better estimate would shorten the pause.
	if !r.Date.IsZero() && (b.paused() || !pacer.server.observe(r.Date, r.SentAt, r.EndedAt)) {
		r.Date = time.Time{}
	}
	if pacer.main.name != "" && r.Bucket != "" && r.Bucket != b.name {
		p.end(ctx, b, Response{Up: r.Up, Failed: r.Failed})
		if b = pacer.named(r.Bucket, false); b == nil {
			return
		}
		pacer.remember(p.route, b)
	}
	p.end(ctx, b, r)
}

func (p *Permit) end(ctx context.Context, b *bucket, r Response) {
	p.ended = true
	if r.Guessed { // Requests that were in flight together count as one.
		b.guesses.CompareAndSwap(int32(p.Guesses), int32(p.Guesses)+1)
	} else if r.Served {
		b.guesses.Store(0)
	}
	if took, was := int64(r.EndedAt.Sub(r.SentAt)), b.slowest.Load(); took > 0 {
		b.slowest.Store(max(took, was-was/8))
	}
	b.state.Write(ctx, func(s *stored) {
		now, _ := b.sync(s)
		granted := *p
		if r.sent, _ = b.pacer.server.at(r.SentAt); b != p.bucket {
			granted = s.claim(b.policy, now, r.sent, p.background)
		}
		s.report(b.policy, now, granted, r)
	})
	b.queue.wakeFirst()
}
