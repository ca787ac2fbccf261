package pace

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

// Clients that have each seen a Date agree on the server's time within this.
const clockTolerance = 5 * time.Second

// How often the first waiter looks at the budget again, even if nothing in this process wakes it.
const (
	pollProbe  = 50 * time.Millisecond // for a response that another process is waiting for
	pollShared = time.Second           // for any other change by another process
	pollLocal  = time.Minute           // with no store, in case this machine has slept
)

// A bucket hands out the permits of one budget.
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
	Synced  bool         `json:"synced,omitzero"` // state.Now comes from a Date header
}

func (s *stored) merge(local *stored) {
	if local.Now.After(s.Now) {
		s.Written = local.Written
		s.Synced = local.Synced
	}
	s.state.merge(&local.state)
}

func newBucket(p *Pacer, name string, policy Policy) *bucket {
	key := "budget-" + shared.Digest(p.cfg.Budget, name)
	return &bucket{pacer: p, name: name, policy: policy, state: shared.NewValue(p.cfg.Link, key, (*stored).merge)}
}

// acquire returns a permit when it is the caller's turn and the budget allows one.
func (b *bucket) acquire(ctx context.Context, want Want) (*Permit, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w := &waiter{want: want, wake: make(chan struct{}, 1)}
	w.deadline, _ = ctx.Deadline()
	atFront := want.Refused != nil || want.Started || want.Urgent
	b.queue.join(w, b.laneOf(want), atFront)
	err := b.await(ctx, w)
	b.queue.leave(w)
	if err != nil {
		w.permit.Release(ctx)
		b.recordUnserved(ctx, want)
		return nil, err
	}
	if want.Job != nil && !w.permit.Probe {
		want.Job.endOutage()
	}
	return w.permit, nil
}

// laneOf says where want queues. In a rolling hour all jobs wait alike, so they take turns in one lane.
func (b *bucket) laneOf(want Want) laneKey {
	key := laneKey{rank: foreground, job: want.Job}
	if want.Background {
		key.rank = background
	}
	if b.policy.Kind == RollingHour {
		key.job = nil
	}
	return key
}

// await returns when w has its permit, or cannot wait for one.
func (b *bucket) await(ctx context.Context, w *waiter) error {
	arrived := time.Now()
	spacedFrom := arrived // Time in which nothing can go does not count as being spaced out.
	for ctx.Err() == nil {
		served, first, stalledUntil := b.queue.position(w)
		if served {
			return nil
		}
		spacedFrom = later(spacedFrom, stalledUntil)
		hurryAt := b.hurryAt(w, spacedFrom)

		var err error
		if first {
			err = b.lead(ctx, w, arrived, hurryAt)
		} else {
			err = b.follow(ctx, w, stalledUntil, hurryAt)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// hurryAt returns when a foreground waiter is too near its deadline to be spaced out any
// longer, or zero if it never is.
//
// Spacing may take all of its time but two round trips, and between a quarter and three
// quarters of it. If callers hurried sooner they would use up the window early, and then all
// fail until the next.
func (b *bucket) hurryAt(w *waiter, spacedFrom time.Time) time.Time {
	if w.lane.rank != foreground || w.deadline.IsZero() {
		return time.Time{}
	}
	has := w.deadline.Sub(spacedFrom)
	allowed := min(max(has-2*b.roundTrip(), has/4), has-has/4)
	return spacedFrom.Add(allowed)
}

// follow is one step of a waiter that is behind others: it fails, hurries or sleeps.
func (b *bucket) follow(ctx context.Context, w *waiter, stalledUntil, hurryAt time.Time) error {
	switch {
	case w.misses(stalledUntil):
		return &TooLongError{Wait: time.Until(stalledUntil)}
	case !hurryAt.IsZero() && !time.Now().Before(hurryAt):
		b.queue.hurry(w)
	default:
		w.sleep(ctx, hurryAt)
	}
	return nil
}

// lead is one step of the first waiter in a lane. It asks for permits, and if it gets none
// it hurries, fails, or announces its wait and sleeps.
func (b *bucket) lead(ctx context.Context, w *waiter, arrived, hurryAt time.Time) error {
	why, d, whole := b.serve(ctx, w)
	if why == Go {
		return nil
	}
	until := time.Now().Add(d)

	cannotBeSpaced := d > w.want.MaxWait || !hurryAt.IsZero() && until.After(hurryAt)
	if why == Spreading && w.lane.rank == foreground && cannotBeSpaced {
		b.queue.hurry(w)
		return nil
	}
	if why != Probing { // A response may end that wait at any moment, so it is neither refused nor announced.
		tooLong := w.want.checkWait(why, d, arrived)
		if tooLong || w.misses(until) {
			return &TooLongError{Wait: d, Outage: why == BackingOff}
		}
		stall := why != Spreading && why != Yielding // In those two, a more urgent waiter could still go.
		isNew := b.queue.announce(w, until, stall)
		if isNew && w.want.OnWait != nil {
			b.queue.stepAside(w, func() { w.want.OnWait(why, whole) })
		}
	}
	w.sleep(ctx, earlier(until, time.Now().Add(b.pollInterval(why))))
	return nil
}

func (b *bucket) pollInterval(why Reason) time.Duration {
	switch {
	case b.pacer.cfg.Link == nil:
		return pollLocal
	case why == Probing:
		return pollProbe
	}
	return pollShared
}

// serve gives permits to first and to those behind it, in one update of the store, for as long
// as the budget allows. If first gets none, it returns why, when to ask again, and how long the
// whole wait is expected to last.
func (b *bucket) serve(ctx context.Context, first *waiter) (why Reason, d, whole time.Duration) {
	first.clearSignal() // This look covers whatever has changed so far.
	var grants []grant
	var refusal wait
	var now time.Time
	_ = b.state.Update(ctx, func(s *stored) bool { // If ctx has ended, await sees to it.
		grants = grants[:0] // The store may run this function again.
		s.dirty = false
		var rewound bool
		now, rewound = b.syncClock(s)
		for w := range b.queue.from(first) {
			want := w.want
			want.roundTrip = b.roundTrip()
			var permit Permit
			permit, refusal = s.take(b.policy, want, now)
			if refusal.reason != Go {
				break
			}
			permit.Guesses = int(b.guesses.Load())
			permit.bucket = b
			permit.route = want.Route
			grants = append(grants, grant{w, &permit})
		}
		return rewound || s.dirty || len(grants) > 0
	})
	unclaimed := b.queue.deliver(first, grants)
	for _, permit := range unclaimed {
		permit.Release(ctx)
	}
	if len(grants) > 0 {
		return Go, 0, 0
	}
	return refusal.reason, refusal.until.Sub(now), later(refusal.until, refusal.ends).Sub(now)
}

// recordUnserved counts a foreground request that was refused, or gave up, as demand for a
// rolling hour. Otherwise a job that has filled the hour would never learn of it.
func (b *bucket) recordUnserved(ctx context.Context, want Want) {
	alreadyCounted := want.Refused != nil // at its 429
	if b.policy.Kind != RollingHour || want.Background || alreadyCounted {
		return
	}
	b.state.Write(ctx, func(s *stored) {
		now, _ := b.syncClock(s)
		s.advance(b.policy, now)
		s.Background.addUnserved(s.Now)
	})
}

// report counts the response to a permit's request. The permit may be another bucket's.
func (b *bucket) report(ctx context.Context, permit Permit, r Response) {
	switch {
	case r.Guessed: // Requests that were in flight together count as one.
		b.guesses.CompareAndSwap(int32(permit.Guesses), int32(permit.Guesses)+1)
	case r.Served:
		b.guesses.Store(0)
	}
	if took := r.EndedAt.Sub(r.SentAt); took > 0 {
		was := b.roundTrip()
		b.slowest.Store(int64(max(took, was-was/8))) // An old slow one fades.
	}
	b.state.Write(ctx, func(s *stored) {
		now, _ := b.syncClock(s)
		r.sent, _ = b.pacer.server.at(r.SentAt)
		ours := permit
		if permit.bucket != b {
			ours = s.claim(b.policy, now, r.sent, permit.background)
		}
		s.report(b.policy, now, ours, r)
	})
	b.queue.wakeLeaders()
}

// roundTrip returns how long the slowest of the recent requests took.
func (b *bucket) roundTrip() time.Duration { return time.Duration(b.slowest.Load()) }

// syncClock returns the server's time, to apply to s. If s was written by a clock that
// was ahead, it moves s back to that time, and says so.
func (b *bucket) syncClock(s *stored) (now time.Time, rewound bool) {
	server := &b.pacer.server
	clock := b.pacer.cfg.Clock
	stamp := clock.Stamp()
	now, basis := server.at(stamp.At)
	seenDate := basis == ownDate
	if !seenDate && !s.Now.IsZero() {
		// A client that has seen no Date yet goes by the state's writer, so that all count on one clock.
		writer := otherClock
		if s.Synced {
			writer = otherDate
		}
		elapsed, _ := clock.Since(s.Written)
		server.assume(s.Now.Add(elapsed), stamp.At, writer)
		now, _ = server.at(stamp.At)
	}

	ahead := s.Now.Sub(now)
	rewound = ahead > clockTolerance || ahead > 0 && !s.Synced
	if rewound {
		s.rewind(now)
	}
	if !now.Before(s.Now) {
		s.Written = stamp
		s.Synced = s.Synced || seenDate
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
