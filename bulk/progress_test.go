package bulk_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

func recordProgress[T any](job *bulk.Job[T]) *[]bulk.Progress {
	events := new([]bulk.Progress)
	job.OnProgress = func(p bulk.Progress) { *events = append(*events, p) }
	return events
}

func wantFinish(t *testing.T, p bulk.Progress, want time.Time, within time.Duration) {
	t.Helper()
	if p.Finish.Sub(want).Abs() > within {
		t.Errorf("with %d ended it expected to finish at %v, want %v", p.Ended(), p.Finish, want)
	}
}

func TestProgressCountsEachItem(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.job.Workers, r.job.Total = 1, 3
		r.server.Inject(fake.Fault{}, fake.Fault{Status: 422})
		events := recordProgress(&r.job)
		r.run(3, bulk.Counts{Done: 2, Failed: 1}, bulk.ErrIncomplete)

		var got []string
		for _, p := range *events {
			got = append(got, fmt.Sprintf("%d+%d/%d%s", p.Done, p.Failed, p.Total, p.WaitReason))
		}
		if want := []string{"1+0/3", "1+1/3", "2+1/3"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestProgressGivesTheWaitAndItsReason(t *testing.T) {
	for reason, c := range map[harborkit.WaitReason]struct {
		prepare func(*rig)
		wait    time.Duration
	}{
		harborkit.WaitBudget:      {(*rig).spendBudget, time.Minute},
		harborkit.WaitSlowdown:    {func(r *rig) { r.server.Spend(590); r.warmUp() }, 9 * time.Second},
		harborkit.WaitYield:       {func(r *rig) { r.server.Spend(590); r.warmUp() }, time.Minute},
		harborkit.WaitRateLimited: {func(r *rig) { r.server.Inject(fake.Fault{Status: 429, RetryAfter: 40 * time.Second}) }, 40 * time.Second},
		harborkit.WaitBackoff:     {func(r *rig) { r.server.Inject(fake.Fault{Status: 503, RetryAfter: 7 * time.Second}) }, 7 * time.Second},
	} {
		withRig(t, func(t *testing.T, r *rig) {
			c.prepare(r)
			r.job.Do = r.createRepeatably
			events, began := recordProgress(&r.job), time.Now()
			ctx := t.Context()
			if reason == harborkit.WaitSlowdown {
				ctx = harborkit.ContextWithPriority(ctx, harborkit.Foreground)
			}
			wantEnd(t, start(ctx, upTo(1), r.job), bulk.Counts{Done: 1}, nil)

			first, last := (*events)[0], (*events)[len(*events)-1]
			if wait := first.WaitUntil.Sub(began); first.WaitReason != reason || (wait-c.wait).Abs() > 2*time.Second {
				t.Errorf("a wait of %v for %q, want %v for %q", wait, first.WaitReason, c.wait, reason)
			}
			if last.WaitReason != "" || !last.WaitUntil.IsZero() || !last.Finish.IsZero() {
				t.Errorf("%s: it ended with %+v, want no wait and, without a total, no finishing time", reason, last)
			}
		})
	}
}

// The first 480 calls take no time, so an estimate from the recent rate would be "now".
func TestFinishingTimeComesFromTheBudget(t *testing.T) {
	for _, calls := range []int{1, 2} {
		withRig(t, func(t *testing.T, r *rig) {
			r.job.Journal, r.job.Total = "", 1300/calls
			r.job.Describe = describe(bulk.Item{Calls: calls})
			r.job.Do = func(ctx context.Context, n int) (err error) {
				for i := 0; i < calls && err == nil; i++ {
					err = r.create(ctx, n)
				}
				return err
			}
			events := recordProgress(&r.job)
			r.run(r.job.Total, bulk.Counts{Done: r.job.Total}, nil)
			for _, p := range *events {
				wantFinish(t, p, time.Now(), 3*time.Second)
			}
		})
	}
}

// uploads returns a fake FreeFileTools, and a job of n uploads to it.
func uploads(t *testing.T, n int, opts ...harborkit.Option) (*fake.FreeFileTools, bulk.Job[int]) {
	client, server := harbortest.FreeFileTools(t, opts...)
	server.Handle("POST /api/image-compress", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/gif")
		fmt.Fprint(w, "GIF89a;")
	}))
	return server, bulk.Job[int]{
		Client: client, Total: n, Describe: describe(bulk.Item{Repeatable: true}),
		Do: func(ctx context.Context, n int) error {
			file := freefiletools.FromBytes("a.gif", fmt.Append(nil, "GIF89a", n))
			_, err := client.CompressImage(ctx, file, freefiletools.CompressParams{})
			return err
		},
	}
}

func TestUploadsAreEstimatedInHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, job := uploads(t, 120)
		events, began := recordProgress(&job), time.Now()
		runJob(t, upTo(120), job, bulk.Counts{Done: 120}, nil)
		if took, refused := time.Since(began), server.Stats().RateLimited; took < 2*time.Hour || refused != 0 {
			t.Errorf("it took %v with %d 429s, want two hours and none", took, refused)
		}
		wantFinish(t, (*events)[0], time.Now(), 3*time.Minute)
	})
}

func TestDryRunGivesTheCostAndChangesNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		dry := r.job
		dry.DryRun = true
		report := runJob(t, upTo(1300), dry, bulk.Counts{Planned: 1300}, nil)
		wantText(t, report.String(), "1300 planned; 1300 requests, about 2m")
		if r.server.Stats().Requests != 0 || exists(dry.Journal) {
			t.Error("a dry run made a request or a journal")
		}

		r.run(2, bulk.Counts{Done: 2}, nil)
		before := readFile(t, dry.Journal)
		runJob(t, upTo(3), dry, bulk.Counts{Skipped: 2, Planned: 1}, nil)
		dry.Restart = true
		runJob(t, upTo(3), dry, bulk.Counts{Planned: 3}, nil)
		if !slices.Equal(readFile(t, dry.Journal), before) {
			t.Error("a dry run changed the journal")
		}
	})
}

func TestCallsInFlightDoNotPutOffTheFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, job := uploads(t, 50)
		server.Inject(fake.Fault{Delay: 2 * time.Second, Times: always})
		events := recordProgress(&job)
		runJob(t, upTo(50), job, bulk.Counts{Done: 50}, nil)
		for _, p := range *events {
			wantFinish(t, p, time.Now(), 5*time.Second)
		}
	})
}

func TestSlowWorkersPutOffTheFinish(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.server.Inject(fake.Fault{Method: "POST", Path: route, Delay: 4 * time.Second, Times: always})
		r.job.Journal, r.job.Total = "", 200
		events := recordProgress(&r.job)
		r.run(200, bulk.Counts{Done: 200}, nil)
		for _, p := range (*events)[8:] {
			wantFinish(t, p, time.Now(), 10*time.Second)
		}
	})
}
