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

	at         time.Time
	expires    time.Time // it must not be used from then on; zero for never
	background bool

	id, responses, held int // see hour.take

	bucket *bucket
	route  string
	ended  bool
}

// A Response is what became of a permit's request. The zero value gives the permit back.
type Response struct {
	Charged  bool // the request counted, or may have
	Served   bool // the service itself responded, with neither a 429 nor a 5xx
	Canceled bool // the caller gave it up, which says nothing of the service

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

// Stale reports whether the permit's window has ended, or a 429 has paused its bucket.
func (p *Permit) Stale() (stale bool) {
	p.bucket.peek(func(s *state, now time.Time) {
		stale = now.Before(s.PausedUntil) || !p.expires.IsZero() && !now.Before(p.expires)
	})
	return stale
}

// Release gives back a permit that was not used. It does nothing if the permit is nil or has ended.
func (p *Permit) Release(ctx context.Context) {
	if p != nil && !p.ended {
		p.end(ctx, p.bucket, Response{})
	}
}

// Report books the answer in the bucket that it names, even if ctx has ended.
func (p *Permit) Report(ctx context.Context, a Response) {
	b, pacer := p.bucket, p.bucket.pacer
	// During a pause the clock is left alone, as a better estimate would shorten the pause.
	if !a.Date.IsZero() && (b.paused() || !pacer.server.observe(a.Date, a.SentAt, a.EndedAt)) {
		a.Date = time.Time{}
	}
	if pacer.main.name != "" && a.Bucket != "" && a.Bucket != b.name {
		p.Release(ctx)
		if b = pacer.named(a.Bucket, false); b == nil {
			return
		}
		pacer.remember(p.route, b)
	}
	p.end(ctx, b, a)
}

func (p *Permit) end(ctx context.Context, b *bucket, a Response) {
	p.ended = true
	if a.Guessed { // Requests that were in flight together count as one.
		b.guesses.CompareAndSwap(int32(p.Guesses), int32(p.Guesses)+1)
	} else if a.Served {
		b.guesses.Store(0)
	}
	if took, was := int64(a.EndedAt.Sub(a.SentAt)), b.slowest.Load(); took > 0 {
		b.slowest.Store(max(took, was-was/8))
	}
	b.state.Write(ctx, func(s *stored) {
		now, _ := b.sync(s)
		granted := *p
		if a.sent, _ = b.pacer.server.at(a.SentAt); b != p.bucket {
			granted = s.claim(b.policy, now, a.sent, p.background)
		}
		s.report(b.policy, now, granted, a)
	})
	b.queue.wakeFirst()
}
