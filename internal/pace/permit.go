package pace

import (
	"context"
	"time"

	"github.com/harborkit/harborkit/internal/pace/window"
)

// A Permit allows one request. End it with [Permit.Report] or [Permit.Release].
// It is for one goroutine.
type Permit struct {
	// Guesses is how many of the bucket's pauses in a row had a guessed length.
	Guesses int

	bucket     *bucket
	route      string
	background bool
	granted    window.Permit
	ended      bool
}

// An Answer is what became of a permit's request.
type Answer struct {
	window.Answer
	Bucket          string    // the one that the answer names, if any
	Guessed         bool      // PauseFor is a guess
	SentAt, EndedAt time.Time // on the local clock
}

// Stale reports whether the permit's window has ended, or a 429 has paused its bucket.
func (p *Permit) Stale() (stale bool) {
	p.bucket.peek(func(s *window.State, now time.Time) {
		stale = now.Before(s.PausedUntil) || !p.granted.Expires.IsZero() && !now.Before(p.granted.Expires)
	})
	return stale
}

// Release gives back a permit that was not used. It does nothing if the permit is nil or has ended.
func (p *Permit) Release(ctx context.Context) {
	if p != nil && !p.ended {
		p.end(ctx, p.bucket, Answer{})
	}
}

// Report books the answer in the bucket that it names, even if ctx has ended.
func (p *Permit) Report(ctx context.Context, a Answer) {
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

func (p *Permit) end(ctx context.Context, b *bucket, a Answer) {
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
		granted := p.granted
		if a.Sent, _ = b.pacer.server.at(a.SentAt); b != p.bucket {
			granted = s.Claim(b.policy, now, a.Sent, p.background)
		}
		s.Report(b.policy, now, granted, a.Answer)
	})
	b.queue.wakeFirst()
}
