package bulk_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

func TestOutageSpacesOutItemsThatItWouldLeaveUnknown(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.server.Inject(fake.Fault{Status: 503, Times: 7}, fake.Fault{}, fake.Fault{Status: 503})
		var starts, shown []float64
		began := time.Now()
		r.job.Workers = 1
		r.job.Do = func(ctx context.Context, n int) error {
			starts = append(starts, time.Since(began).Seconds())
			return r.create(ctx, n)
		}
		r.job.OnProgress = func(p bulk.Progress) {
			if p.WaitReason == harborkit.WaitBackoff {
				shown = append(shown, p.WaitUntil.Sub(began).Seconds())
			}
		}
		r.run(10, bulk.Counts{Unknown: 8, Done: 2}, bulk.ErrIncomplete)
		want := []float64{0, 0, 0.25, 0.75, 1.75, 3.75, 7.75, 15.75, 15.75, 15.75}
		if !slices.Equal(starts, want) || !slices.Equal(slices.Compact(shown), want[2:8]) {
			t.Errorf("items started at %v, and waits were shown until %v; want %v", starts, shown, want)
		}
	})
}

func TestBlipDoesNotEndTheJob(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.warmUp()
		r.server.Inject(fake.Fault{Status: 503, Delay: time.Millisecond, Times: always})
		time.AfterFunc(2*time.Second, r.server.ClearFaults)
		began := time.Now()
		report, _ := bulk.Run(t.Context(), upTo(100), r.job)
		if took := time.Since(began); report.Ended() != 100 || report.Unknown > 5 || took > 4*time.Second {
			t.Errorf("%v, in %v", report, took)
		}
	})
}

func TestPauseEndsWithTheJob(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.server.Inject(fake.Fault{Status: 503, Times: always})
		r.job.Workers, r.job.Journal = 1, ""
		began := time.Now()
		r.stopAtOnce(5, bulk.Counts{Unknown: 2})

		ctx, cancel := context.WithCancel(t.Context())
		wait := start(ctx, upTo(5), r.job)
		cancel()
		wantEnd(t, wait, bulk.Counts{Unknown: 2}, context.Canceled)
		if took := time.Since(began); took != 0 {
			t.Errorf("ending took %v", took)
		}
	})
}

func TestSmallJobSaysToTryLaterIfAnOutageIsAllThatFailed(t *testing.T) {
	down := fake.Fault{Status: 503, RetryAfter: time.Second, Times: 5}
	for name, c := range map[string]struct {
		second fake.Fault
		later  bool
	}{
		"beside a success":       {fake.Fault{}, true},
		"beside a refusal":       {fake.Fault{Status: 422}, false},
		"beside an unknown item": {lostAnswer, false},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.server.Inject(down, c.second)
				r.job.Do, r.job.Workers = r.create, 1
				_, err := bulk.Run(t.Context(), upTo(2), r.job)
				if !errors.Is(err, bulk.ErrIncomplete) || errors.Is(err, bulk.ErrTryLater) != c.later {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestAnOutageCostsTenSlotsOfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, job := uploads(t, 40, harborkit.WithJitter(0))
		server.Inject(fake.Fault{Delay: time.Second}, fake.Fault{Status: 503, Delay: time.Second, Times: always})
		report, err := bulk.Run(t.Context(), upTo(40), job)
		failed := server.Calls()[1:]
		if !errors.Is(err, bulk.ErrTryLater) || !errors.Is(err, harborkit.ErrServer) || len(failed) != 10 || report.Done != 1 {
			t.Fatalf("%v after %d failed attempts: %v", report, len(failed), err)
		}
		for i := 4; i < len(failed); i++ { // The first four were in flight together.
			if gap := failed[i].Time.Sub(failed[i-1].Time); gap < 5*time.Second {
				t.Errorf("failed attempt %d came only %v after the last", i+1, gap)
			}
		}

		server.ClearFaults()
		server.Inject(fake.Fault{Delay: time.Second, Times: always})
		time.Sleep(time.Minute)
		began := time.Now()
		runJob(t, upTo(21), job, bulk.Counts{Done: 21}, nil)
		if took := time.Since(began); took != 6*time.Second {
			t.Errorf("once the service was back, one upload and then five rounds took %v", took)
		}
	})
}

func TestRerunsGetPastUploadsThatAlwaysFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, job := uploads(t, 3)
		job.Workers, job.Journal = 1, journalPath(t)
		server.Inject(fake.Fault{Status: 500, Times: 20})
		runJob(t, upTo(3), job, bulk.Counts{Failed: 2}, bulk.ErrTryLater)
		runJob(t, upTo(3), job, bulk.Counts{Failed: 2, Done: 1}, bulk.ErrIncomplete)
	})
}
