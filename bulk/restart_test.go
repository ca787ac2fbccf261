package bulk_test

import (
	"context"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

func TestRestartWithAMistypedKeyForgetsNothing(t *testing.T) {
	for _, items := range []int{2, 500} { // bbolt keeps a small bucket inside its parent's page.
		withEachJournal(t, func(t *testing.T, r *rig) {
			r.run(items, bulk.Counts{Done: items}, nil)
			before, base := readJobs(t, r.job), harborkit.WithBaseURL(r.client.BaseURL())
			r.useClient("mistyped", base)
			r.job.Restart = true
			if r.run(items, bulk.Counts{}, harborkit.ErrUnauthorized).Restarted || !reflect.DeepEqual(readJobs(t, r.job), before) {
				t.Error("the restart took effect")
			}
			r.useClient(fake.KeyID, base)
			r.job.Restart = false
			r.run(items, bulk.Counts{Skipped: items}, nil)
		})
	}
}

// An ingest client has no token exchange, so it records a write before it learns of its secret.
func TestRestartTakesEffectOnceAResponseAcceptsTheKey(t *testing.T) {
	const page = "<html>A gateway's page</html>"
	for _, c := range []struct {
		status    int
		body      string // empty for the service's own
		restarted bool
	}{
		{http.StatusUnprocessableEntity, "", true},
		{http.StatusUnauthorized, "", false},
		{http.StatusTooManyRequests, "", false},
		{http.StatusServiceUnavailable, "", false},
		{http.StatusOK, page, false},
		{http.StatusFound, page, false},
		{http.StatusForbidden, page, false},
	} {
		t.Run(http.StatusText(c.status), func(t *testing.T) {
			withEachJournal(t, func(t *testing.T, r *rig) {
				job, server := eventJob(r, bulk.Item{})
				runJob(t, upTo(2), job, bulk.Counts{Done: 2}, nil)
				server.Inject(fake.Fault{Status: c.status, Body: c.body, Times: 100})
				job.Restart = true
				if report, err := bulk.Run(t.Context(), upTo(1), job); err == nil || report.Restarted != c.restarted {
					t.Errorf("after a %d: Restarted is %v, and the error %v", c.status, report.Restarted, err)
				}
				job.Restart, job.DryRun = false, true
				runJob(t, upTo(2), job, map[bool]bulk.Counts{false: {Skipped: 2}, true: {Planned: 2}}[c.restarted], nil)
			})
		})
	}
}

func TestCrashDuringARestart(t *testing.T) {
	for name, c := range map[string]struct {
		fault        fake.Fault
		dry, resumed bulk.Counts
	}{
		"before the token":   {fake.Fault{Path: "/v1/token", Delay: 5 * time.Second}, bulk.Counts{Skipped: 300}, bulk.Counts{Skipped: 300}},
		"in the first write": {fake.Fault{At: fake.AfterWrite, Delay: time.Hour}, bulk.Counts{Unknown: 1, Planned: 299}, bulk.Counts{Unknown: 1, Done: 299}},
	} {
		t.Run(name, func(t *testing.T) {
			withEachJournal(t, func(t *testing.T, r *rig) {
				r.run(300, bulk.Counts{Done: 300}, nil)
				r.job.Restart, r.job.Workers = true, 1
				for range 2 { // The second restart finds the first one's remains.
					r.useClient(fake.KeyID, harborkit.WithBaseURL(r.client.BaseURL()))
					r.server.Inject(c.fault)
					crash(t, time.Second, upTo(300), &r.job)
				}
				r.job.Restart, r.job.DryRun = false, true
				r.run(300, c.dry, nil)
				r.job.DryRun = false
				if report, err := bulk.Run(t.Context(), upTo(300), r.job); report.Counts != c.resumed {
					t.Errorf("the next run: %v, %v; want %+v", report, err, c.resumed)
				}
				if meta := readJobs(t, r.job)["harborkit-bulk"]; len(meta) != 2 {
					t.Errorf("the restart has left %v", meta)
				}
			})
		})
	}
}

func TestRestartWithoutAClientNeedsNoKey(t *testing.T) {
	job := bulk.Job[int]{Describe: describe(bulk.Item{}), Do: succeed, Journal: journalPath(t)}
	runJob(t, upTo(1), job, bulk.Counts{Done: 1}, nil)
	failing := job
	failing.Restart, failing.Do = true, func(context.Context, int) error { return errBroken }
	runJob(t, upTo(1), failing, bulk.Counts{Failed: 1}, bulk.ErrIncomplete)
	runJob(t, upTo(1), job, bulk.Counts{Done: 1}, nil)
}
