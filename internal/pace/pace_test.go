package pace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

// A rig is a pacer of ten requests a minute, which spaces them evenly and has spent the present minute.
type rig struct {
	*testing.T
	*Pacer
	start   time.Time
	callers sync.WaitGroup

	mu    sync.Mutex
	order []string
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		policy := Policy{Kind: FixedMinute, Limit: 10, Threshold: 1, SpreadAll: true}
		r := &rig{T: t, Pacer: New(Config{Policy: policy, Clock: shared.SystemClock()}), start: time.Now()}
		r.permit().Report(t.Context(), Response{Charged: true, Served: true, Limit: 10, HasLeft: true})
		test(r)
	})
}

func (r *rig) permit() *Permit {
	p, err := r.Acquire(r.Context(), Want{MaxWait: time.Hour})
	if err != nil {
		r.Fatal(err)
	}
	return p
}

// arrive starts a caller, and returns when that is waiting or done.
func (r *rig) arrive(ctx context.Context, name string, want Want) {
	want.MaxWait = time.Hour
	r.callers.Go(func() {
		p, err := r.Acquire(ctx, want)
		if errors.As(err, new(*TooLongError)) {
			name += " refused after " + time.Since(r.start).String()
		} else if err != nil {
			name += " left"
		}
		r.mu.Lock()
		r.order = append(r.order, name)
		r.mu.Unlock()
		if err == nil {
			p.Report(ctx, Response{Charged: true, Served: true})
		}
	})
	synctest.Wait()
}

func (r *rig) wantOrder(want ...string) {
	r.Helper()
	r.callers.Wait()
	if !slices.Equal(r.order, want) {
		r.Errorf("got %q, want %q", r.order, want)
	}
}

func TestCallersGoByPriorityAndThenByArrival(t *testing.T) {
	withRig(t, func(r *rig) {
		r.arrive(r.Context(), "job 1", Want{Background: true})
		r.arrive(r.Context(), "user 1", Want{})
		r.arrive(r.Context(), "job 2", Want{Background: true})
		r.arrive(r.Context(), "user 2", Want{})
		r.arrive(r.Context(), "job after a 429", Want{Background: true, Refused: new(Permit)})
		r.wantOrder("user 1", "user 2", "job after a 429", "job 1", "job 2")
	})
}

func TestAStallRefusesOnlyThoseWhoCannotWait(t *testing.T) {
	withRig(t, func(r *rig) {
		within := func(d time.Duration) context.Context {
			ctx, cancel := context.WithTimeout(r.Context(), d)
			r.Cleanup(cancel)
			return ctx
		}
		r.arrive(r.Context(), "first", Want{})
		r.arrive(within(59*time.Second), "hurried", Want{})
		r.arrive(within(59*time.Second), "hurried job", Want{Background: true})
		r.arrive(within(10*time.Minute), "patient", Want{})
		r.wantOrder("hurried refused after 0s", "hurried job refused after 0s", "first", "patient")
	})
}

func TestACallerWhoLeavesOrDawdlesHoldsUpNobody(t *testing.T) {
	withRig(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		r.arrive(ctx, "first", Want{})
		r.arrive(r.Context(), "dawdler", Want{OnWait: func(Reason, time.Duration) { time.Sleep(5 * time.Minute) }})
		r.arrive(r.Context(), "last", Want{})
		cancel()
		r.wantOrder("first left", "last", "dawdler")
	})
}

func TestAnEstimateCountsThoseAhead(t *testing.T) {
	withRig(t, func(r *rig) {
		for range 10 {
			r.arrive(r.Context(), "job", Want{Background: true})
		}
		if user, job := r.Estimate(Want{}, 1), r.Estimate(Want{Background: true}, 1); user >= 70*time.Second || job < 2*time.Minute {
			r.Errorf("a user would wait %v, and a job %v", user, job)
		}
		r.callers.Wait()
	})
}

func TestAPermitEndsOnceAndWithItsMinute(t *testing.T) {
	withRig(t, func(r *rig) {
		kept := r.permit()
		released := r.permit()
		released.Release(r.Context())
		released.Release(r.Context())
		if left := r.View().Left; left != 9 || kept.Stale() {
			r.Errorf("%d are left, and the permit's expiry is %v", left, kept.Stale())
		}
		time.Sleep(time.Until(r.start.Add(2 * time.Minute)))
		if !kept.Stale() {
			r.Error("the permit outlived its minute")
		}
	})
}

// A mapStore is a store for pacers that take turns.
type mapStore map[string][]byte

func (m mapStore) Update(_ context.Context, key string, _ time.Duration, change func([]byte) ([]byte, error)) error {
	value, err := change(m[key])
	if err == nil {
		m[key] = value
	}
	return err
}

func TestARefusalReachesAJobInAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mapStore{}
		process := func() *Pacer {
			policy := Policy{Kind: RollingHour, Limit: 10, Threshold: 0.2}
			return New(Config{Policy: policy, Link: shared.NewLink(store), Clock: shared.SystemClock()})
		}
		spendAll := func(p *Pacer) (spent int) {
			for {
				permit, err := p.Acquire(t.Context(), Want{Background: true})
				if err != nil {
					return spent
				}
				permit.Report(t.Context(), Response{Charged: true, Served: true})
				spent++
			}
		}
		job := process()
		first := spendAll(job)
		time.Sleep(30 * time.Minute)
		_, err := process().Acquire(t.Context(), Want{})
		time.Sleep(31 * time.Minute)
		if second := spendAll(job); err == nil || first != 10 || second != 8 {
			t.Errorf("the job took %d and then %d slots, and the user got %v", first, second, err)
		}
	})
}
