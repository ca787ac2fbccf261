package bulk_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

const route = "/example/records"

var errBroken = errors.New("broken on purpose")

type numbered struct {
	N int `json:"n"`
}

// A rig is a fake workspace, and a job with a journal that creates one record
// for each number. A test changes the job as it needs.
type rig struct {
	t       *testing.T
	client  *harborkit.LinkHarbor
	server  *fake.LinkHarbor
	records *fake.Collection
	job     bulk.Job[int]
}

// withRig runs test in virtual time, from the start of a minute.
func withRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.client, r.server = harbortest.LinkHarbor(t, harborkit.WithJitter(0))
		r.records = r.server.Collection(route)
		r.job = bulk.Job[int]{Client: r.client, Describe: describe(bulk.Item{}), Do: r.create, Journal: journalPath(t)}
		test(t, r)
	})
}

// describe gives each number the item like, with the number as its key.
func describe(like bulk.Item) func(int) bulk.Item {
	return func(n int) bulk.Item {
		like.Key = strconv.Itoa(n)
		return like
	}
}

func (r *rig) create(ctx context.Context, n int) error {
	return r.client.Do(ctx, http.MethodPost, route, numbered{n}, nil)
}

// createRepeatably is create by the client's default rule, which resends after a 5xx.
func (r *rig) createRepeatably(ctx context.Context, n int) error {
	return r.client.Do(ctx, http.MethodPost, route, numbered{n}, nil, harborkit.Repeatable())
}

// run runs the job on 1 to n, and checks how it ends.
func (r *rig) run(n int, want bulk.Counts, wantErr error) bulk.Report {
	r.t.Helper()
	return runJob(r.t, upTo(n), r.job, want, wantErr)
}

// stored returns the numbers on the server, in order of arrival.
func (r *rig) stored() (numbers []int) {
	for _, data := range r.records.Records() {
		var record numbered
		if err := json.Unmarshal(data, &record); err != nil {
			r.t.Fatal(err)
		}
		numbers = append(numbers, record.N)
	}
	return numbers
}

// wantStored checks the numbers on the server, whatever their order.
func (r *rig) wantStored(want ...int) {
	r.t.Helper()
	if got := slices.Sorted(slices.Values(r.stored())); !slices.Equal(got, want) {
		r.t.Errorf("the server has %v, want %v", got, want)
	}
}

// spendBudget leaves the client knowing that nothing is left of this minute.
func (r *rig) spendBudget() {
	r.t.Helper()
	r.server.Spend(599)
	r.warmUp()
}

// warmUp lets the client learn its budget, so that it sends several calls at once.
func (r *rig) warmUp() {
	r.t.Helper()
	if _, err := r.client.Pages.List(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

// start runs a job in the background, and returns when all of it is waiting.
func start[T any](ctx context.Context, items iter.Seq2[T, error], job bulk.Job[T]) (wait func() (bulk.Report, error)) {
	var report bulk.Report
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		report, err = bulk.Run(ctx, items, job)
	}()
	synctest.Wait()
	return func() (bulk.Report, error) {
		<-done
		return report, err
	}
}

func runJob[T any](t *testing.T, items iter.Seq2[T, error], job bulk.Job[T], want bulk.Counts, wantErr error) bulk.Report {
	t.Helper()
	return wantEnd(t, func() (bulk.Report, error) { return bulk.Run(t.Context(), items, job) }, want, wantErr)
}

func wantEnd(t *testing.T, end func() (bulk.Report, error), want bulk.Counts, wantErr error) bulk.Report {
	t.Helper()
	report, err := end()
	if report.Counts != want || !errors.Is(err, wantErr) {
		t.Fatalf("got %+v, %v\nwant %+v, %v", report.Counts, err, want, wantErr)
	}
	return report
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from %q", part, got)
		}
	}
}

// upTo yields 1 to n.
func upTo(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := 1; i <= n && yield(i, nil); {
			i++
		}
	}
}

// failAfter yields the items, and then an error.
func failAfter[T any](items ...T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
		yield(*new(T), errBroken)
	}
}

func succeed(context.Context, int) error { return nil }

func journalPath(t testing.TB) string { return filepath.Join(t.TempDir(), "job.journal") }

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// newJournal returns the path of a new file that holds data.
func newJournal(t *testing.T, data []byte) string {
	t.Helper()
	path := journalPath(t)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// unlimited stands in for a client, with a fixed identity.
type unlimited struct{}

func (unlimited) AwaitPermit(ctx context.Context) (context.Context, func(), error) {
	return ctx, func() {}, nil
}
func (unlimited) Identity() string                            { return "unlimited" }
func (unlimited) Estimate(context.Context, int) time.Duration { return 0 }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
