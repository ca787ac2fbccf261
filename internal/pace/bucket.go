package pace

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

const (
	// How often the first waiter looks again: for an answer that another process
	// awaits, for any other change by another process, and in case this machine slept.
	pollProbe  = 50 * time.Millisecond
	pollShared = time.Second
	pollLocal  = time.Minute
	// Clients that have each seen a Date agree on the server's time within this.
	clockTolerance = 5 * time.Second
)

// A bucket hands out the permits of one window.
type bucket struct {
	pacer   *Pacer
	name    string
	policy  Policy
	state   *shared.Value[stored]
	queue   queue
	guesses atomic.Int32 // pauses in a row whose length was guessed
	slowest atomic.Int64 // of the recent round trips, as a Duration
}

// stored is the stored form of a bucket.
type stored struct {
	state
	Written shared.Stamp `json:"written"`         // the writer's own clock at state.Now
	Synced  bool         `json:"synced,omitzero"` // state.Now rests on a Date
}

func (s *stored) merge(local *stored) {
	if local.Now.After(s.Now) {
		s.Written, s.Synced = local.Written, local.Synced
	}
	s.state.merge(&local.state)
}

func newBucket(p *Pacer, name string, policy Policy) *bucket {
	key := "budget-" + shared.Digest(p.cfg.Budget, name)
	return &bucket{pacer: p, name: name, policy: policy, state: shared.NewValue(p.cfg.Link, key, (*stored).merge)}
}

// acquire returns a permit when the caller is first in the queue and the budget allows one.
func (b *bucket) acquire(ctx context.Context, want Want) (*Permit, error) {
	arrived := time.Now()
	deadline, _ := ctx.Deadline()
	w := b.queue.join(laneOf(want.Background), deadline, want.Refused != nil)
	defer b.queue.leave(w)

	for ctx.Err() == nil {
		first, stalled := b.queue.position(w)
		if !first && w.misses(stalled) {
			return nil, &TooLongError{time.Until(stalled)}
		}
		var hurryAt, wakeAt time.Time
		if w.lane == foreground && !deadline.IsZero() {
			if stalled.After(arrived) {
				arrived = stalled
			}
			hurryAt = arrived.Add(b.patience(deadline.Sub(arrived)))
		}
		if !first {
			if wakeAt = hurryAt; !hurryAt.IsZero() && !time.Now().Before(hurryAt) {
				b.queue.hurry(w)
				continue
			}
		} else {
			permit, reason, wait, err := b.take(ctx, want, w)
			if permit != nil || err != nil {
				return permit, err
			}
			until := time.Now().Add(wait)
			switch {
			case reason == Probing: // An answer may end it at any moment.
			case reason == Spreading && !hurryAt.IsZero() && until.After(hurryAt):
				b.queue.hurry(w)
				continue
			case wait > want.MaxWait || w.misses(until):
				return nil, &TooLongError{wait}
			case b.queue.announce(w, until, reason != Spreading && reason != Yielding) && want.OnWait != nil:
				b.queue.stepAside(w, func() { want.OnWait(reason, wait) })
			}
			wakeAt = time.Now().Add(min(time.Until(until), b.poll(reason)))
		}
		w.sleep(ctx, wakeAt)
	}
	return nil, ctx.Err()
}

// patience is how much of a foreground caller's time spacing may take: all but two
// round trips, kept between a quarter and three quarters. Callers that hurry sooner
// use up the window early, and then all fail until the next.
func (b *bucket) patience(has time.Duration) time.Duration {
	return min(max(has-2*time.Duration(b.slowest.Load()), has/4), has-has/4)
}

// sleep returns when w is signalled, when ctx ends, or at until if that is not zero.
func (w *waiter) sleep(ctx context.Context, until time.Time) {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(time.Until(until))
	}
	select {
	case <-timeout:
	case <-w.wake:
	case <-ctx.Done():
	}
}

func (b *bucket) poll(reason Reason) time.Duration {
	switch {
	case b.pacer.cfg.Link == nil:
		return pollLocal
	case reason == Probing:
		return pollProbe
	}
	return pollShared
}

// take returns a permit, or why and how long to wait for one.
func (b *bucket) take(ctx context.Context, want Want, w *waiter) (*Permit, Reason, time.Duration, error) {
	want.urgent = w.lane == urgent
	var granted Permit
	var wait Wait
	var now time.Time
	err := b.state.Update(ctx, func(s *stored) (changed bool) {
		now, changed = b.sync(s)
		slow := s.Minute.SlowSince
		granted, wait = s.take(b.policy, want, now)
		w.served.Store(wait.Reason == Go)
		return changed || wait.Reason == Go || !slow.Equal(s.Minute.SlowSince)
	})
	if err != nil || wait.Reason != Go {
		return nil, wait.Reason, wait.Until.Sub(now), err
	}
	granted.Guesses, granted.bucket, granted.route = int(b.guesses.Load()), b, want.Route
	return &granted, Go, 0, nil
}

// sync returns the server's time, to apply to s, and whether s had to be moved back to it.
func (b *bucket) sync(s *stored) (now time.Time, rewound bool) {
	p := b.pacer
	stamp := p.cfg.Clock.Stamp()
	now, from := p.server.at(stamp.At)
	synced := from == ownDate
	if !synced && !s.Now.IsZero() {
		// A client that has seen no Date yet goes by the state's writer, so that all count on one clock.
		if from = otherClock; s.Synced {
			from = otherDate
		}
		elapsed, _ := p.cfg.Clock.Since(s.Written)
		p.server.assume(s.Now.Add(elapsed), stamp.At, from)
		now, _ = p.server.at(stamp.At)
	}
	ahead := s.Now.Sub(now)
	if rewound = ahead > clockTolerance || ahead > 0 && !s.Synced; rewound {
		s.rewind(now)
	}
	if !now.Before(s.Now) {
		s.Written, s.Synced = stamp, s.Synced || synced
	}
	return now, rewound
}

// peek shows read the state as last seen, and the server's time.
func (b *bucket) peek(read func(s *state, now time.Time)) {
	b.state.Peek(func(s *stored) {
		now, _ := b.pacer.server.at(b.pacer.cfg.Clock.Now())
		read(&s.state, now)
	})
}

// paused reports whether a 429's pause is in force, as last seen.
func (b *bucket) paused() (paused bool) {
	b.peek(func(s *state, now time.Time) { paused = now.Before(s.PausedUntil) })
	return paused
}
