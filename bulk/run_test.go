package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/bulk"
)

func TestJobUsesTheWholeBudgetAndMeetsNo429(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.job.Journal, r.job.Total = "", 1300
		began := time.Now()
		r.run(1300, bulk.Counts{Done: 1300}, nil)
		if took := time.Since(began); took > 121*time.Second {
			t.Errorf("it took %v, want no more than two minutes", took)
		}
		if stats, stored := r.server.Stats(), len(r.stored()); stats.RateLimited != 0 || stored != 1300 {
			t.Errorf("%d records and %+v, want 1300 and no 429", stored, stats)
		}
	})
}

func TestItemsAreReadOnlyAsWorkersComeFree(t *testing.T) {
	for workers, want := range map[int]int32{0: 4, 1: 1, 10: 10} {
		synctest.Test(t, func(t *testing.T) {
			var read, started atomic.Int32
			wait := start(t.Context(), upTo(100), bulk.Job[int]{
				Workers:  workers,
				Describe: func(n int) bulk.Item { read.Add(1); return describe(bulk.Item{})(n) },
				Do:       func(context.Context, int) error { started.Add(1); time.Sleep(time.Second); return nil },
			})
			if started.Load() != want || read.Load() != want+1 {
				t.Errorf("Workers %d: %d started and %d read, want %d and one more", workers, started.Load(), read.Load(), want)
			}
			wantEnd(t, wait, bulk.Counts{Done: 100}, nil)
		})
	}
}

func TestFailureOrPanicDoesNotStopTheRest(t *testing.T) {
	var told []int
	report := runJob(t, upTo(5), bulk.Job[int]{
		Workers: 1, Describe: describe(bulk.Item{}), Client: unlimited{},
		OnResult: func(n int, _ bulk.Result) { told = append(told, n) },
		Do: func(_ context.Context, n int) error {
			switch n {
			case 2:
				return errBroken
			case 3:
				panic("out of range")
			case 4:
				runtime.Goexit()
			}
			return nil
		},
	}, bulk.Counts{Done: 2, Failed: 3}, bulk.ErrIncomplete)

	failures := slices.Collect(report.Failures())
	if len(failures) != 3 || !errors.Is(failures[0].Err, errBroken) || !slices.Equal(told, []int{1, 2, 3, 4, 5}) {
		t.Fatalf("failures %v, results for %v", failures, told)
	}
	wantText(t, failures[1].String(), `failed "3": panic: out of range`, "run_test.go")
	wantText(t, failures[2].String(), `failed "4"`, "ended its goroutine")
	wantText(t, report.String(), "2 done, 3 failed")
}

func TestReportListsTheFirstThousandFailuresInOrder(t *testing.T) {
	const n = 2500
	report := runJob(t, upTo(n), bulk.Job[int]{
		Workers: 1, Describe: describe(bulk.Item{}),
		Do: func(_ context.Context, n int) error { return fmt.Errorf("error %d", n) },
	}, bulk.Counts{Failed: n}, bulk.ErrIncomplete)

	for range 2 {
		runtime.GC()
		i := 0
		for failure := range report.Failures() {
			i++
			if want := fmt.Sprintf(`failed "%d": error %d`, i, i); failure.String() != want {
				t.Fatalf("got %v, want %s", failure, want)
			}
		}
		if i != 1000 {
			t.Errorf("%d failures are listed, want 1000", i)
		}
	}
}

func TestResultCannotDriveATerminal(t *testing.T) {
	got := bulk.Result{Key: "a\x1b[2J", Outcome: bulk.Failed, Err: errors.New("b\r\nc")}.String()
	if want := `failed "a\x1b[2J": b\r\nc`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadKeyFailsOnlyItsItem(t *testing.T) {
	longest := strings.Repeat("k", 32<<10)
	var ran []string
	report := runJob(t, bulk.Values([]string{"a", "", "a", longest + "k", longest}), bulk.Job[string]{
		Workers: 1, Journal: journalPath(t),
		Describe: func(key string) bulk.Item { return bulk.Item{Key: key} },
		Do:       func(_ context.Context, key string) error { ran = append(ran, key); return nil },
	}, bulk.Counts{Done: 2, Failed: 3}, bulk.ErrIncomplete)

	failures := slices.Collect(report.Failures())
	wantText(t, fmt.Sprint(failures), "item 2 has an empty key", "item 3 has the key of an earlier one", "item 4 has a key of 32769 bytes")
	if !errors.Is(failures[1].Err, bulk.ErrDuplicateKey) || !slices.Equal(ran, []string{"a", longest}) {
		t.Errorf("%d items ran, and the duplicate got %v", len(ran), failures[1].Err)
	}
}

func TestReadErrorEndsTheJobAndKeepsItsWork(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		_, err := bulk.Run(t.Context(), failAfter(1, 2), r.job)
		if !errors.Is(err, errBroken) {
			t.Fatal(err)
		}
		wantText(t, err.Error(), "reading item 3")
		r.run(3, bulk.Counts{Skipped: 2, Done: 1}, nil)
	})
}

func TestPanickingIteratorReleasesTheJournal(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		func() {
			defer func() {
				if recover() == nil {
					t.Error("the panic did not reach the caller")
				}
			}()
			_, _ = bulk.Run(t.Context(), func(yield func(int, error) bool) { yield(1, nil); panic("bad input") }, r.job)
		}()
		r.run(2, bulk.Counts{Skipped: 1, Done: 1}, nil)
	})
}

func TestBadJobIsRefused(t *testing.T) {
	key := describe(bulk.Item{})
	for want, job := range map[string]bulk.Job[int]{
		"Job.Describe is nil": {Do: succeed},
		"Job.Do is nil":       {Describe: key},
		"workers, -1":         {Describe: key, Do: succeed, Workers: -1},
		"total, -1":           {Describe: key, Do: succeed, Total: -1},
	} {
		_, err := bulk.Run(t.Context(), upTo(1), job)
		wantText(t, fmt.Sprint(err), want)
	}
	_, err := bulk.Run(t.Context(), nil, bulk.Job[int]{Describe: key, Do: succeed})
	wantText(t, fmt.Sprint(err), "the items are nil")
}

func TestGroupKeepsItsOrderWhileOthersGoOn(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.job.Describe = func(n int) bulk.Item { return describe(bulk.Item{Group: fmt.Sprint(n <= 3)})(n) }
		r.job.Do = func(ctx context.Context, n int) error {
			time.Sleep(time.Duration(10-n) * time.Second) // Left alone, later items would come first.
			return r.create(ctx, n)
		}
		r.run(6, bulk.Counts{Done: 6}, nil)
		if got, want := r.stored(), []int{4, 1, 5, 6, 2, 3}; !slices.Equal(got, want) {
			t.Errorf("they arrived as %v, want %v", got, want)
		}
	})
}

func TestOneWorkerKeepsAllOrder(t *testing.T) {
	var ran []int
	runJob(t, upTo(3000), bulk.Job[int]{
		Workers:  1,
		Describe: func(n int) bulk.Item { return describe(bulk.Item{Group: fmt.Sprint(min(n/7%3, 1500/n))})(n) },
		Do:       func(_ context.Context, n int) error { ran = append(ran, n); return nil },
	}, bulk.Counts{Done: 3000}, nil)
	if !slices.IsSorted(ran) {
		t.Error("the items ran out of order")
	}
}

func TestDependentItemWaitsForARunThatFixesItsGroup(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.job.Describe = func(n int) bulk.Item { return describe(bulk.Item{Group: "g", Dependent: n != 4})(n) }
		r.job.Do = func(ctx context.Context, n int) error {
			if n == 2 {
				return errBroken
			}
			return r.create(ctx, n)
		}
		r.run(4, bulk.Counts{Done: 2, Failed: 1, Blocked: 1}, bulk.ErrIncomplete)
		r.wantStored(1, 4)

		r.job.Do = r.create
		r.run(4, bulk.Counts{Done: 2, Skipped: 2}, nil)
		r.wantStored(1, 2, 3, 4)
	})
}
