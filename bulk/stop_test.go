package bulk_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

const always = 1 << 30

func TestFatalErrorStopsTheJob(t *testing.T) {
	for name, c := range map[string]struct {
		fault      fake.Fault
		failed     int
		end, cause error
	}{
		"refused tokens":   {fake.Fault{Status: 401}, 0, harborkit.ErrUnauthorized, harborkit.ErrUnauthorized},
		"a locked key":     {fake.Fault{Status: 423, Code: harborkit.CodeKeyLocked, RetryAfter: time.Minute}, 0, bulk.ErrTryLater, harborkit.ErrKeyLocked},
		"no token":         {fake.Fault{Path: "/v1/token", Status: 503}, 0, bulk.ErrTryLater, harborkit.ErrNoToken},
		"a wait too long":  {fake.Fault{Status: 429, RetryAfter: 2 * time.Hour}, 0, bulk.ErrTryLater, harborkit.ErrWaitTooLong},
		"a long outage":    {fake.Fault{Status: 503}, 0, bulk.ErrTryLater, harborkit.ErrServer},
		"nothing but 429s": {fake.Fault{Status: 429, RetryAfter: time.Minute}, 8, bulk.ErrTryLater, harborkit.ErrRateLimited},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.job.Do, r.job.Workers, r.job.Total = r.createRepeatably, 1, 20
				c.fault.Times = always
				r.server.Inject(c.fault)
				report, err := bulk.Run(t.Context(), upTo(20), r.job)
				if !errors.Is(err, c.end) || !errors.Is(err, c.cause) || report.Counts != (bulk.Counts{Failed: c.failed}) {
					t.Fatalf("got %v, %v", report, err)
				}
				wantText(t, report.String(), "left to do")

				r.server.ClearFaults()
				time.Sleep(3 * time.Hour)
				r.run(20, bulk.Counts{Done: 20}, nil)
			})
		})
	}
}

func TestBadSecretIsTriedOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		server := fake.NewLinkHarbor(fake.LinkHarborConfig{KeySecret: "another secret"})
		r.client = harbortest.LinkHarborFor(t, server)
		r.run(100, bulk.Counts{}, harborkit.ErrUnauthorized)
		if n := server.Stats().Requests; n != 1 {
			t.Errorf("%d requests, want 1", n)
		}
	})
}

func TestScatteredServerErrorsAreNoOutage(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.job.Workers = 1
		for range 3 {
			r.server.Inject(fake.Fault{Path: route, Status: 500, Times: 7}, fake.Fault{Path: route})
		}
		r.run(24, bulk.Counts{Done: 3, Unknown: 21}, bulk.ErrIncomplete)
	})
}

func TestAJobGetsPastItemsThatBreakTheServer(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.server.Inject(fake.Fault{Path: "/broken", Status: 500, Times: always})
		r.job.Workers = 1
		r.job.Do = func(ctx context.Context, n int) error {
			if n <= 10 {
				return r.client.Do(ctx, http.MethodGet, "/broken", nil, nil)
			}
			return r.create(ctx, n)
		}
		r.run(12, bulk.Counts{Failed: 10, Done: 2}, bulk.ErrIncomplete)
	})
}

// stopAtOnce starts the job on 1 to n, and stops it gently as soon as all of it
// is waiting. It returns how long the job then took.
func (r *rig) stopAtOnce(n int, want bulk.Counts) time.Duration {
	r.t.Helper()
	job, stop, began := r.job, make(chan struct{}), time.Now()
	job.Stop = stop
	wait := start(r.t.Context(), upTo(n), job)
	close(stop)
	wantEnd(r.t, wait, want, bulk.ErrStopped)
	return time.Since(began)
}

func TestStopLetsAttemptsInFlightFinish(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.warmUp()
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Delay: 5 * time.Second, Times: 4})
		r.stopAtOnce(6, bulk.Counts{Done: 4})
		r.run(6, bulk.Counts{Skipped: 4, Done: 2}, nil)
		r.wantStored(1, 2, 3, 4, 5, 6)
	})
}

func TestStopEndsWaitsAtOnce(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"for a permit": (*rig).spendBudget,
		"after a 429":  func(r *rig) { r.server.Inject(fake.Fault{Status: 429, RetryAfter: time.Minute}) },
		"after a 503": func(r *rig) {
			r.warmUp()
			r.server.Inject(fake.Fault{Status: 503, Times: 4})
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.job.Do = r.createRepeatably
				prepare(r)
				if took := r.stopAtOnce(6, bulk.Counts{}); took != 0 {
					t.Errorf("stopping took %v", took)
				}
				r.run(6, bulk.Counts{Done: 6}, nil)
				r.wantStored(1, 2, 3, 4, 5, 6)
			})
		})
	}
}

func TestStopLeavesNoItemHalfDone(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.server.Spend(599) // The second write must wait for the next minute.
		r.job.Workers = 1
		r.job.Do = func(ctx context.Context, n int) error { return errors.Join(r.create(ctx, n), r.create(ctx, -n)) }
		r.stopAtOnce(2, bulk.Counts{Done: 1})
		r.wantStored(-1, 1)
	})
}

func TestStopDoesNotCancelWorkThatItCannotSee(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.job.Client = nil
		r.job.Do = func(ctx context.Context, _ int) error { time.Sleep(time.Second); return ctx.Err() }
		r.stopAtOnce(6, bulk.Counts{Done: 4})
	})
}

func TestCancellingLeavesOnlySentItemsUnknown(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		// Until its first response a client sends one call, so three items wait.
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Delay: time.Hour})
		ctx, cancel := context.WithCancelCause(t.Context())
		wait := start(ctx, upTo(6), r.job)
		cancel(errBroken)
		wantEnd(t, wait, bulk.Counts{Unknown: 1}, context.Canceled)
		wantEnd(t, wait, bulk.Counts{Unknown: 1}, errBroken)

		r.run(6, bulk.Counts{Unknown: 1, Done: 5}, bulk.ErrIncomplete)
		r.wantStored(1, 2, 3, 4, 5, 6)
	})
}

func TestRepeatableWriteThatWasCutOffMayHaveBeenApplied(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Delay: time.Hour})
		r.job.Do = r.createRepeatably
		ctx, cancel := context.WithCancel(t.Context())
		wait := start(ctx, upTo(1), r.job)
		cancel()
		wantEnd(t, wait, bulk.Counts{}, context.Canceled)

		r.job.Do = func(ctx context.Context, n int) error {
			if got := bulk.MaybeApplied(ctx); got != (n == 1) {
				t.Errorf("item %d: MaybeApplied is %v", n, got)
			}
			return nil
		}
		r.run(2, bulk.Counts{Done: 2}, nil)
	})
}
