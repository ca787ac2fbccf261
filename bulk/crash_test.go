package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
	"github.com/harborkit/harborkit/internal/callctx"
)

// crash runs a job for a while, and leaves it with the journal that killing the
// process would: a copy made then, without what the job writes as it winds up.
func crash[T any](t *testing.T, after time.Duration, items iter.Seq2[T, error], job *bulk.Job[T]) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	wait := start(ctx, items, *job)
	time.Sleep(after)
	synctest.Wait()
	useCopy(t, job, readJournal(t, *job))
	cancel()
	if _, err := wait(); err == nil {
		t.Fatal("the job ended before its crash")
	}
}

func TestCrashPoints(t *testing.T) {
	inject := func(f fake.Fault) func(*rig) { return func(r *rig) { r.server.Inject(f) } }
	done, unknown := bulk.Counts{Done: 1}, bulk.Counts{Unknown: 1}
	for name, c := range map[string]struct {
		prepare func(*rig)
		want    bulk.Counts
		stored  []int
	}{
		"waiting for a permit":         {(*rig).spendBudget, done, []int{1}},
		"waiting for the token":        {inject(fake.Fault{Path: "/v1/token", Delay: 5 * time.Second}), done, []int{1}},
		"waiting after a 429":          {inject(fake.Fault{Status: 429, RetryAfter: time.Minute}), done, []int{1}},
		"waiting after a 5xx":          {inject(fake.Fault{At: fake.AfterWrite, Status: 502, RetryAfter: time.Minute}), unknown, []int{1}},
		"sent, and not yet applied":    {inject(fake.Fault{Delay: time.Hour}), unknown, nil},
		"applied, and not yet told so": {inject(fake.Fault{At: fake.AfterWrite, Delay: time.Hour}), unknown, []int{1}},
		"renewing the token after a 401": {func(r *rig) {
			r.warmUp()
			r.server.RevokeTokens()
			r.server.Inject(fake.Fault{Path: "/v1/token", Delay: 5 * time.Second})
		}, done, []int{1}},
		"reading before its write": {func(r *rig) {
			r.server.Inject(fake.Fault{Method: http.MethodGet, Delay: time.Hour})
			r.job.Do = func(ctx context.Context, _ int) error { return r.client.Do(ctx, http.MethodGet, route, nil, nil) }
		}, done, []int{1}},
		"waiting between two writes": {func(r *rig) {
			r.server.Spend(599)
			r.job.Do = func(ctx context.Context, n int) error { return errors.Join(r.create(ctx, n), r.create(ctx, -n)) }
		}, unknown, []int{1}},
		"in work that cannot be followed": {func(r *rig) {
			r.job.Client = nil
			r.job.Do = func(ctx context.Context, _ int) error { <-ctx.Done(); return ctx.Err() }
		}, unknown, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withEachJournal(t, func(t *testing.T, r *rig) {
				r.job.Do = r.createRepeatably
				c.prepare(r)
				crash(t, time.Second, upTo(1), &r.job)

				r.job.Do = r.create
				if report, err := bulk.Run(t.Context(), upTo(1), r.job); report.Counts != c.want {
					t.Errorf("the next run: %v, %v; want %+v", report, err, c.want)
				}
				r.wantStored(c.stored...)
			})
		})
	}
}

func TestJournalHasAWriteBeforeItLeaves(t *testing.T) {
	withEachJournal(t, func(t *testing.T, r *rig) {
		var copies [][]byte
		// The hooks of the job's context run after the job's own.
		ctx := callctx.WithHooks(t.Context(), callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
			copies = append(copies, readJournal(t, r.job))
			return nil, nil
		}})
		r.job.Workers = 1
		if _, err := bulk.Run(ctx, upTo(5), r.job); err != nil || len(copies) != 5 {
			t.Fatalf("%d attempts, %v", len(copies), err)
		}
		for i, data := range copies {
			useCopy(t, &r.job, data)
			r.job.DryRun = true
			r.run(5, bulk.Counts{Skipped: i, Unknown: 1, Planned: 4 - i}, nil)
		}
	})
}

func TestRandomCrashesNeitherLoseNorDouble(t *testing.T) {
	const items, workers, crashes = 200, 4, 20
	withEachJournal(t, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		r.server = fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: 30})
		r.records = r.server.Collection(route)
		for range 2 * items {
			stage := []fake.Stage{fake.BeforeWrite, fake.AfterWrite}[random.IntN(2)]
			r.server.Inject(fake.Fault{At: stage, Delay: time.Duration(1+random.IntN(3000)) * time.Millisecond})
		}
		var unknown []int
		survey := func(job bulk.Job[int]) {
			report, _ := bulk.Run(t.Context(), upTo(items), job)
			before := len(unknown)
			unknown = nil
			for failure := range report.Failures() {
				n, _ := strconv.Atoi(failure.Key)
				unknown = append(unknown, n)
			}
			if report.Ended() != items || len(unknown) != report.Unknown || report.Unknown > before+workers {
				t.Fatalf("%v, after %d unknown; want at most one more for each worker", report, before)
			}
		}
		for range crashes {
			r.client = harbortest.LinkHarborFor(t, r.server) // A new process knows nothing of the budget.
			crash(t, time.Duration(random.IntN(15000))*time.Millisecond, upTo(items), &r.job)
			dry := r.job
			dry.DryRun = true
			survey(dry)
		}
		survey(r.job)
		r.server.ClearFaults() // There were more than enough.

		copies := map[int]int{}
		for _, n := range r.stored() {
			copies[n]++
		}
		for n := 1; n <= items; n++ {
			if copies[n] > 1 || copies[n] == 0 && !slices.Contains(unknown, n) {
				t.Errorf("item %d is stored %d times", n, copies[n])
			}
		}
		if len(unknown) == 0 {
			t.Error("no crash met a request in flight")
		}
	})
}

// eventJob sends two events of one name for each number.
func eventJob(r *rig, item bulk.Item) (bulk.Job[int], *fake.Ingest) {
	client, server := harbortest.Ingest(r.t)
	return bulk.Job[int]{
		Client: client, Journal: r.job.Journal, State: r.job.State, Workers: 1, Describe: describe(item),
		Do: func(ctx context.Context, n int) error {
			event := ingest.Event{Name: "ping", Data: map[string]any{"n": n}}
			if _, err := client.Send(ctx, event); err != nil {
				return err
			}
			_, err := client.Send(ctx, event)
			return err
		},
	}, server
}

func TestIngestEventKeepsItsIDAcrossAResume(t *testing.T) {
	for passed := 1; passed <= 3; passed++ {
		t.Run(fmt.Sprint("after ", passed), func(t *testing.T) {
			withEachJournal(t, func(t *testing.T, r *rig) {
				job, server := eventJob(r, bulk.Item{Repeatable: true})
				server.Inject(fake.Fault{Times: passed}, fake.Fault{At: fake.AfterWrite, Delay: time.Hour})
				crash(t, time.Second, upTo(3), &job)
				runJob(t, upTo(3), job, bulk.Counts{Skipped: passed / 2, Done: 3 - passed/2}, nil)
				if events, requests := len(server.Events()), server.Stats().Requests; events != 6 || requests <= 6 {
					t.Errorf("%d events from %d requests, want 6 from more", events, requests)
				}
			})
		})
	}
}

func TestIngestEventGetsANewIDForNewWork(t *testing.T) { withEachJournal(t, testNewEventIDs) }

func testNewEventIDs(t *testing.T, r *rig) {
	job, server := eventJob(r, bulk.Item{})
	for i, change := range []func(){
		func() { job.Describe = describe(bulk.Item{Repeatable: true, Fingerprint: "a"}) },
		func() { job.Describe = describe(bulk.Item{Repeatable: true, Fingerprint: "b"}) },
		func() { job.Describe = describe(bulk.Item{Repeatable: true, Fingerprint: "a"}) },
		func() { job.Restart = true },
		func() { job.Journal, job.State = "", nil },
		func() {},
	} {
		change()
		runJob(t, upTo(1), job, bulk.Counts{Done: 1}, nil)
		if events := len(server.Events()); events != 2*(i+1) {
			t.Fatalf("after run %d the server has %d events, want %d", i+1, events, 2*(i+1))
		}
	}
}
