package bulk_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

func TestAnOutageCostsFewSlotsOfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, job := uploads(t, 40, harborkit.WithJitter(0))
		server.Inject(fake.Fault{Delay: time.Second}, fake.Fault{Status: 503, Delay: time.Second, Times: always})
		report, err := bulk.Run(t.Context(), upTo(40), job)
		failed := server.Calls()[1:]
		if !errors.Is(err, bulk.ErrTryLater) || !errors.Is(err, harborkit.ErrServer) || len(failed) > 12 || report.Done != 1 {
			t.Fatalf("%v after %d failed attempts: %v", report, len(failed), err)
		}
		for i := 4; i < len(failed); i++ { // The first four were in flight together.
			if gap := failed[i].Time.Sub(failed[i-1].Time); gap < 5*time.Second {
				t.Errorf("failed attempt %d came only %v after the last", i+1, gap)
			}
		}

		server.ClearFaults()
		server.Inject(fake.Fault{Delay: time.Second, Times: always})
		time.Sleep(5 * time.Minute)
		began := time.Now()
		runJob(t, upTo(21), job, bulk.Counts{Done: 21}, nil)
		if took := time.Since(began); took != 6*time.Second {
			t.Errorf("once the service was back, one upload and then five rounds took %v", took)
		}
	})
}

func TestRerunsGetPastUploadsThatAlwaysFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, job := uploads(t, 4, harborkit.WithJitter(0))
		upload := job.Do
		job.Workers, job.Journal = 1, journalPath(t)
		job.Do = func(ctx context.Context, n int) error {
			if server.ClearFaults(); n < 4 {
				server.Inject(fake.Fault{Status: 500, Times: always})
			}
			return upload(ctx, n)
		}
		runJob(t, upTo(4), job, bulk.Counts{Failed: 2}, bulk.ErrTryLater)
		runJob(t, upTo(4), job, bulk.Counts{Failed: 3, Done: 1}, bulk.ErrTryLater)
	})
}

func TestForegroundUploadsSpendLittleOfTheHourInAnOutage(t *testing.T) {
	for _, apart := range []time.Duration{0, time.Second, 6 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			server, job := uploads(t, 1)
			runJob(t, upTo(1), job, bulk.Counts{Done: 1}, nil)
			server.Inject(fake.Fault{At: fake.AfterWrite, Status: 500, Delay: time.Second, Times: always})
			var spent int
			time.AfterFunc(time.Minute, func() {
				spent = server.Stats().Requests - 1
				server.ClearFaults()
			})
			var users sync.WaitGroup
			for n := range 10 {
				users.Go(func() {
					time.Sleep(time.Duration(n) * apart)
					if err := job.Do(t.Context(), n); err != nil && !errors.Is(err, harborkit.ErrServer) {
						t.Error(err)
					}
				})
			}
			users.Wait()
			if t.Logf("%v apart: %d slots", apart, spent); spent == 0 || spent > 10 {
				t.Errorf("uploads %v apart spent %d slots in the outage", apart, spent)
			}
		})
	}
}

func TestSpacingRefusesNoUploadWhileSlotsAreLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, job := uploads(t, 1, harborkit.WithMaxWait(5*time.Second))
		for n := range 50 {
			if err := job.Do(t.Context(), n); err != nil {
				t.Fatalf("upload %d: %v", n+1, err)
			}
		}
	})
}

func TestAJobLeavesUsersTheirPartOfTheHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, job := uploads(t, 100)
		upload := job.Do
		hurried := func(ctx context.Context, n int) error {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			return upload(ctx, n)
		}
		users := func() {
			for n := range 10 {
				if err := hurried(t.Context(), -n); err != nil {
					t.Errorf("a user's upload: %v", err)
				}
			}
		}
		users()
		job.Do = hurried
		wait := start(t.Context(), upTo(100), job)
		time.Sleep(10 * time.Minute)
		if n := server.Stats().Requests - 10; n != 30 {
			t.Errorf("the job has taken %d slots", n)
		}
		users()
		wantEnd(t, wait, bulk.Counts{Done: 100}, nil)
	})
}
