package harborkit

import (
	"context"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/clock"
	"github.com/harborkit/harborkit/internal/line"
	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/internal/window"
)

const (
	// How often the first in line looks again: for an answer that another process
	// awaits, for any other change by another process, and in case this machine slept.
	pollProbe  = 50 * time.Millisecond
	pollShared = time.Second
	pollLocal  = time.Minute
	// Clients that have each seen a Date agree on the server's time within this.
	clockTolerance = 5 * time.Second
)

// A bucket hands out the turns of one budget, in order of arrival.
type bucket struct {
	pacer  *pacer
	name   string
	policy window.Policy
	state  *shared.Value[budget]
	line   line.Line
	news   chan struct{} // wakes the first in line when a turn ends

	mu sync.Mutex
	// pausedUntil repeats the state's pause on the monotonic clock, so that a
	// better estimate of the server's time cannot shorten it.
	pausedUntil time.Time
	strikes     int // pauses in a row whose length was guessed
	served      int // answers that were neither a 429 nor a 5xx
}

// budget is the stored form of a bucket.
type budget struct {
	window.State
	Written clock.Stamp `json:"written"`         // the writer's own clock at State.Now
	Synced  bool        `json:"synced,omitzero"` // State.Now rests on a Date
}

func newBucket(p *pacer, name string, policy window.Policy) *bucket {
	merge := func(stored, local *budget) {
		if local.Now.After(stored.Now) {
			stored.Written, stored.Synced = local.Written, local.Synced
		}
		stored.Merge(&local.State)
	}
	return &bucket{
		pacer: p, name: name, policy: policy, news: make(chan struct{}, 1),
		state: shared.NewValue(p.link, "budget-"+digest(p.budget, name), merge),
	}
}

// serverTime is the time to apply to s. A client that has seen no Date yet goes
// by the state's writer, so that all clients of a store count on one clock.
func (b *bucket) serverTime(s *budget, local time.Time) (now time.Time, synced bool) {
	p := b.pacer
	now, source := p.server.At(local)
	if source == clock.OwnDate || s.Now.IsZero() {
		return now, source == clock.OwnDate
	}
	if source = clock.Hearsay; s.Synced {
		source = clock.OtherDate
	}
	elapsed, _ := p.cfg.clock.Since(s.Written)
	p.server.Assume(s.Now.Add(elapsed), local, source)
	now, _ = p.server.At(local)
	return now, false
}

// update changes the state at the server's present time.
func (b *bucket) update(ctx context.Context, change func(s *window.State, now time.Time) bool) error {
	return b.state.Update(ctx, func(s *budget) bool {
		stamp := b.pacer.cfg.clock.Stamp()
		now, synced := b.serverTime(s, stamp.At)
		ahead := s.Now.Sub(now)
		rewound := ahead > clockTolerance || ahead > 0 && !s.Synced
		if rewound {
			s.Rewind(now)
		}
		if !now.Before(s.Now) {
			s.Written, s.Synced = stamp, s.Synced || synced
		}
		return change(&s.State, now) || rewound
	})
}

func (b *bucket) peek(read func(s *window.State, now time.Time)) {
	b.state.Peek(func(s *budget) {
		now, _ := b.pacer.server.At(b.pacer.cfg.clock.Now())
		read(&s.State, now)
	})
}

// wait returns a turn when the call has reached the front of the line and the budget allows one.
func (b *bucket) wait(c *call) (turn, error) {
	if c.ctx.Err() != nil {
		return turn{}, c.interrupted()
	}
	stall, err := b.line.Enter(c.ctx)
	if err != nil {
		return turn{}, c.interrupted()
	}
	if stall != nil {
		return turn{}, c.heldBack(time.Until(stall.Until))
	}
	defer b.line.Leave()

	var announced time.Time // the end of the wait that listeners last heard of
	for {
		t, reason, wait, err := b.take(c.ctx)
		if err != nil {
			return turn{}, c.interrupted()
		}
		if reason == window.Go {
			return t, nil
		}
		if reason != window.Probing { // A probe's answer may come at any moment.
			if !c.canWait(wait) {
				return turn{}, c.heldBack(wait)
			}
			if until := time.Now().Add(wait); until.Sub(announced).Abs() > time.Second {
				announced = until
				if reason != window.Spreading {
					b.line.Stall(until)
				}
				c.emit(WaitEvent{c.attempt, waitReasons[reason], wait})
			}
		}
		timer := time.NewTimer(min(wait, b.poll(reason)))
		select {
		case <-timer.C:
		case <-b.news:
		case <-c.ctx.Done():
			return turn{}, c.interrupted()
		}
		timer.Stop()
	}
}

var waitReasons = map[window.Reason]WaitReason{
	window.Spreading: WaitSlowdown,
	window.Exhausted: WaitBudget,
	window.Paused:    WaitRateLimited,
}

func (b *bucket) poll(reason window.Reason) time.Duration {
	switch {
	case b.pacer.link == nil:
		return pollLocal
	case reason == window.Probing:
		return pollProbe
	}
	return pollShared
}

// heldBack is the error of a call whose turn is too far off.
func (c *call) heldBack(wait time.Duration) error {
	return waitTooLong(wait, c.apiError(&APIError{Message: "not sent", RetryAfter: wait, cause: ErrRateLimited}))
}

func (b *bucket) take(ctx context.Context) (turn, window.Reason, time.Duration, error) {
	if wait := b.pauseLeft(); wait > 0 {
		return turn{}, window.Paused, wait, nil
	}
	var got struct {
		window.Turn
		window.Wait
		now time.Time
	}
	err := b.update(ctx, func(s *window.State, now time.Time) bool {
		slow := s.Minute.SlowSince
		got.now = now
		got.Turn, got.Wait = s.Take(b.policy, now)
		return got.Reason == window.Go || !slow.Equal(s.Minute.SlowSince)
	})
	if got.Reason == window.Go {
		return turn{got.Turn, b}, window.Go, 0, err
	}
	return turn{}, got.Reason, got.Until.Sub(got.now), err
}

func (b *bucket) pauseLeft() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pausedUntil.IsZero() {
		return 0
	}
	return time.Until(b.pausedUntil)
}

// strike counts a 429 that named no wait, and returns how many came before it.
// Answers to requests that were in flight together count as one.
func (b *bucket) strike() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !time.Now().Before(b.pausedUntil) {
		b.strikes++
	}
	return max(0, b.strikes-1)
}

func (b *bucket) servedSoFar() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.served
}

// A turn is leave to send one request.
type turn struct {
	window.Turn
	bucket *bucket
}

// lapsed reports whether the window has turned, or a 429 has come, since the turn was granted.
func (t turn) lapsed() bool {
	p := t.bucket.pacer
	now, _ := p.server.At(p.cfg.clock.Now())
	return !t.Expires.IsZero() && !now.Before(t.Expires) || t.bucket.pauseLeft() > 0
}

// end books the turn's answer, even if ctx has ended.
func (t turn) end(ctx context.Context, a window.Answer) {
	b := t.bucket
	b.mu.Lock()
	if a.PauseFor > 0 {
		if until := time.Now().Add(min(a.PauseFor, window.MaxPause)); until.After(b.pausedUntil) {
			b.pausedUntil = until
		}
	} else if a.Served {
		b.strikes = 0
		b.served++
	}
	b.mu.Unlock()
	_ = b.update(context.WithoutCancel(ctx), func(s *window.State, now time.Time) bool { // Fails only when its context ends.
		s.Report(b.policy, now, t.Turn, a)
		return true
	})
	select {
	case b.news <- struct{}{}:
	default:
	}
}

func (t turn) giveBack(ctx context.Context) { t.end(ctx, window.Answer{}) }
