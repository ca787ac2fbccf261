package pace

import (
	"context"
	"time"
)

// How often the first waiter looks again: for a response that another process
// awaits, for any other change by another process, and in case this machine slept.
const (
	pollProbe  = 50 * time.Millisecond
	pollShared = time.Second
	pollLocal  = time.Minute
)

// acquire returns a permit when it is the caller's turn and the budget allows one.
func (b *bucket) acquire(ctx context.Context, want Want) (*Permit, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w := &waiter{want: want, wake: make(chan struct{}, 1)}
	w.deadline, _ = ctx.Deadline()
	r, job := b.laneOf(want)
	b.queue.change(func() { b.queue.add(w, r, job, want.Refused != nil || want.Started || want.Urgent) })
	err := b.await(ctx, w)
	b.queue.change(func() { w.remove() })
	if err != nil {
		w.permit.Release(ctx)
		b.recordUnserved(ctx, want)
		return nil, err
	}
	if want.Job != nil && !w.permit.Probe {
		want.Job.released()
	}
	return w.permit, nil
}

// recordUnserved counts a foreground request that was refused, or gave up, as demand for a
// rolling hour. Otherwise a job that has filled the hour would never learn of it.
func (b *bucket) recordUnserved(ctx context.Context, want Want) {
	alreadyCounted := want.Refused != nil // at its 429
	if b.policy.Kind != RollingHour || want.Background || alreadyCounted {
		return
	}
	b.state.Write(ctx, func(s *stored) {
		now, _ := b.sync(s)
		s.advance(b.policy, now)
		s.Share.addUnserved(s.Now)
	})
}

// laneOf says where want queues. In a rolling hour all jobs wait alike, so they take turns in one lane.
func (b *bucket) laneOf(want Want) (r rank, job *Job) {
	if r = foreground; want.Background {
		r = background
	}
	if b.policy.Kind == RollingHour {
		return r, nil
	}
	return r, want.Job
}

// await returns when w has its permit, or cannot wait for one.
func (b *bucket) await(ctx context.Context, w *waiter) error {
	arrived := time.Now()
	for since := arrived; ctx.Err() == nil; {
		served, first, stalled := b.queue.position(w)
		if served {
			return nil
		}
		var hurryAt time.Time
		canHurry := w.lane.rank == foreground
		if since = later(since, stalled); canHurry && !w.deadline.IsZero() {
			hurryAt = since.Add(b.spacingAllowance(w.deadline.Sub(since)))
		}
		if !first {
			switch {
			case w.misses(stalled):
				return &TooLongError{Wait: time.Until(stalled)}
			case !hurryAt.IsZero() && !time.Now().Before(hurryAt):
				b.queue.hurry(w)
			default:
				w.sleep(ctx, hurryAt)
			}
			continue
		}

		why, d, whole := b.serve(ctx, w)
		until := time.Now().Add(d)
		switch {
		case why == Go:
			continue
		case why == Probing: // A response may end it at any moment.
		case why == Spreading && canHurry && (d > w.want.MaxWait || !hurryAt.IsZero() && until.After(hurryAt)):
			b.queue.hurry(w)
			continue
		case w.want.tooLong(why, d, arrived) || w.misses(until):
			return &TooLongError{Wait: d, Outage: why == BackingOff}
		case b.queue.announce(w, until, why != Spreading && why != Yielding) && w.want.OnWait != nil:
			b.queue.stepAside(w, func() { w.want.OnWait(why, whole) })
		}
		w.sleep(ctx, earlier(until, time.Now().Add(b.poll(why))))
	}
	return ctx.Err()
}

// tooLong reports whether a wait of d is more than the want allows.
func (want Want) tooLong(why Reason, d time.Duration, arrived time.Time) bool {
	if want.Job != nil && (why != BackingOff || !want.OutlastOutage) {
		d = want.Job.waited(why, d)
	} else if why == BackingOff {
		d += time.Since(arrived)
	}
	return d > want.MaxWait || why == BackingOff && d > maxBraked && !want.OutlastOutage
}

// spacingAllowance is how much of a foreground caller's time spacing may take: all but
// two round trips, kept between a quarter and three quarters. Callers that hurry sooner
// use up the window early, and then all fail until the next.
func (b *bucket) spacingAllowance(has time.Duration) time.Duration {
	return min(max(has-2*b.roundTrip(), has/4), has-has/4)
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

func (b *bucket) poll(why Reason) time.Duration {
	switch {
	case b.pacer.cfg.Link == nil:
		return pollLocal
	case why == Probing:
		return pollProbe
	}
	return pollShared
}

// serve gives permits to first and to those behind it, in one update, for as long as the
// budget allows. If first gets none, it returns why, when to ask again, and how long the
// whole wait is expected to last.
func (b *bucket) serve(ctx context.Context, first *waiter) (why Reason, d, whole time.Duration) {
	select {
	case <-first.wake: // This look covers whatever has changed so far.
	default:
	}
	var grants []grant
	var refusal wait
	var now time.Time
	_ = b.state.Update(ctx, func(s *stored) (changed bool) { // If ctx has ended, the caller sees to it.
		now, changed = b.sync(s)
		grants, s.news = grants[:0], false
		b.queue.each(first, func(w *waiter) bool {
			want := w.want
			want.roundTrip = b.roundTrip()
			var permit Permit
			if permit, refusal = s.take(b.policy, want, now); refusal.reason == Go {
				permit.Guesses, permit.bucket, permit.route = int(b.guesses.Load()), b, want.Route
				grants = append(grants, grant{w, &permit})
			}
			return refusal.reason == Go
		})
		return changed || s.news || len(grants) > 0
	})
	for _, permit := range b.queue.deliver(first, grants) {
		permit.Release(ctx)
	}
	if len(grants) > 0 {
		return Go, 0, 0
	}
	return refusal.reason, refusal.until.Sub(now), later(refusal.until, refusal.ends).Sub(now)
}
