package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/untidy"
)

const links = "/demo/links"

// A rig is an untidy server on a fake, and a file with a base that is synced to it by slug.
type rig struct {
	*testing.T
	harbor *fake.LinkHarbor
	server *untidy.Server
	client *harborkit.LinkHarbor
	file   string
	opts   sheet.Options
}

// scene runs a subtest in virtual time.
func scene(t *testing.T, name string, test func(*rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(newRig(t)) })
	})
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, harbor: fake.NewLinkHarbor(fake.LinkHarborConfig{}), server: new(untidy.Server), file: filepath.Join(t.TempDir(), "links.jsonl")}
	r.harbor.Handle("/demo/", r.server)
	r.client = harbortest.LinkHarborFor(t, r.harbor)
	r.opts = sheet.Options{Path: links, Key: "slug", Base: r.file + ".base"}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// seed adds records that have been there for a while.
func (r *rig) seed(records ...string) {
	for _, text := range records {
		r.server.Add(links, untidy.Parse(text))
	}
	time.Sleep(time.Minute)
}

// colleague changes a record by a merge patch, a while before the next sync.
func (r *rig) colleague(id, patch string) {
	time.Sleep(time.Minute)
	r.server.Edit(id, patch)
	time.Sleep(time.Minute)
}

// has checks the server's records, less their ids.
func (r *rig) has(want ...string) {
	r.Helper()
	r.hasAt(links, want...)
}

func (r *rig) hasAt(path string, want ...string) {
	r.Helper()
	var got []string
	for _, record := range r.server.Records(path) {
		delete(record, "id")
		got = append(got, untidy.Text(record))
	}
	for i := range want {
		want[i] = untidy.Text(untidy.Parse(want[i]))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s has\n%s\nwant\n%s", path, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// An ending is all that a user gets to see of a run.
type ending struct {
	*rig
	report bulk.Report
	err    error
	text   string // the plan, the results, the notes and the error
	calls  []string
}

// is checks the report. A run that is not all done must have an error, and any other none.
func (e ending) is(report string) ending {
	e.Helper()
	isDone := strings.HasSuffix(report, " done") && !strings.Contains(report, ",")
	if e.report.String() != report || (e.err == nil) != isDone {
		e.Errorf("got %v, want %s:\n%s", e.report, report, e.text)
	}
	return e
}

func (e ending) fails(target error) ending {
	e.Helper()
	if !errors.Is(e.err, target) {
		e.Errorf("got %v, want %v:\n%s", e.err, target, e.text)
	}
	return e
}

func (e ending) says(parts ...string) ending {
	e.Helper()
	for _, part := range parts {
		if !strings.Contains(e.text, part) {
			e.Errorf("no %q in:\n%s", part, e.text)
		}
	}
	return e
}

func (e ending) hides(part string) ending {
	e.Helper()
	if strings.Contains(e.text, part) {
		e.Errorf("%q is in:\n%s", part, e.text)
	}
	return e
}

// costs checks the methods of the run's requests.
func (e ending) costs(methods string) ending {
	e.Helper()
	if got := strings.Join(e.calls, " "); got != methods {
		e.Errorf("the requests were %s, want %s", got, methods)
	}
	return e
}

// run makes a plan and applies it.
func (r *rig) run(makePlan func() (*bulk.Merge, error)) ending {
	e := ending{rig: r}
	before := len(r.harbor.Calls())
	plan, err := makePlan()
	if err == nil {
		e.text = plan.String()
		e.report, err = plan.Apply(r.Context())
		for failure := range e.report.Failures() {
			e.text += fmt.Sprint("\n", failure)
		}
		for difference := range plan.Differences() {
			e.text += fmt.Sprint("\n", difference)
		}
	}
	e.err = err
	e.text += fmt.Sprint("\n", err)
	for _, call := range r.harbor.Calls()[before:] {
		if strings.HasPrefix(call.Path, "/demo/") {
			e.calls = append(e.calls, call.Method)
		}
	}
	return e
}

func (r *rig) plan(file string, opts sheet.Options) (*bulk.Merge, error) {
	table, err := sheet.Read(strings.NewReader(file), opts)
	if err != nil {
		return nil, err
	}
	plan, err := table.Plan(r.Context(), r.client)
	if plan == nil {
		return nil, err
	}
	return plan.Merge, err
}

// An option changes the options of one run.
type option func(*sheet.Options)

func deleting(o *sheet.Options)    { o.Delete, o.MaxDeletes = true, 10000 }
func forcing(o *sheet.Options)     { o.ForceConflicts = true }
func overwriting(o *sheet.Options) { o.Overwrite = true }

func (r *rig) options(options []option) sheet.Options {
	opts := r.opts
	for _, option := range options {
		option(&opts)
	}
	return opts
}

func (r *rig) sync(file string, options ...option) ending {
	return r.run(func() (*bulk.Merge, error) { return r.plan(file, r.options(options)) })
}

// agrees reports whether a check of a file passes.
func (r *rig) agrees(file string) bool {
	r.Helper()
	opts := r.opts
	opts.Check = true
	plan, err := r.plan(file, opts)
	r.must(err)
	return plan.Requests+len(slices.Collect(plan.Conflicts()))+len(slices.Collect(plan.Differences())) == 0
}

func (r *rig) wantCheck(file string, passes bool) {
	r.Helper()
	if got := r.agrees(file); got != passes {
		r.Errorf("the check passes: %v, want %v", got, passes)
	}
}

func (r *rig) reconciler(options []option) bulk.Reconciler {
	o := r.options(options)
	return bulk.Reconciler{
		Base: o.Base, State: o.State, Delete: o.Delete, MaxDeletes: o.MaxDeletes, ForceConflicts: o.ForceConflicts, Overwrite: o.Overwrite,
		Ignore: o.Ignore, WriteOnly: o.WriteOnly, AcceptStored: o.AcceptStored, Workers: o.Workers, Stop: o.Stop, OnResult: o.OnResult,
	}
}

func reconcile[T any](r *rig, wanted []T, options ...option) ending {
	c := harborkit.NewCollection[T](r.client, harborkit.Routes{Path: r.opts.Path, Key: "slug", Paging: r.opts.Paging, UpdateMethod: r.opts.UpdateMethod})
	return r.run(func() (*bulk.Merge, error) { return bulk.Reconcile(r.Context(), c, wanted, r.reconciler(options)) })
}

func (r *rig) undo(options ...option) ending {
	return r.run(func() (*bulk.Merge, error) { return bulk.Undo(r.Context(), r.client, r.reconciler(options)) })
}

func (r *rig) undoTo(id string) ending {
	return r.run(func() (*bulk.Merge, error) { return bulk.UndoTo(r.Context(), r.client, id, r.reconciler(nil)) })
}

func (r *rig) history() []bulk.PastSync {
	r.Helper()
	syncs, err := bulk.History(r.Context(), r.reconciler(nil))
	r.must(err)
	return syncs
}

func (r *rig) tryExport(overwrite bool) error {
	records, err := harborkit.NewCollection[json.RawMessage](r.client, harborkit.Routes{Path: links, Paging: r.opts.Paging}).List(r.Context())
	r.must(err)
	return sheet.Export{File: r.file, Path: links, Base: r.opts.Base, State: r.opts.State, Overwrite: overwrite}.Save(r.client, records)
}

// export replaces the file, and returns it.
func (r *rig) export() string {
	r.Helper()
	r.must(r.tryExport(true))
	return r.read(r.file)
}

func (r *rig) read(name string) string {
	r.Helper()
	data, err := os.ReadFile(name)
	r.must(err)
	return string(data)
}

func (r *rig) write(name, text string) { r.must(os.WriteFile(name, []byte(text), 0o600)) }

// edited returns a file with each old text replaced by the one that follows it.
func (r *rig) edited(file string, pairs ...string) string {
	r.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(file, pairs[i]) {
			r.Fatalf("no %q in %s", pairs[i], file)
		}
		file = strings.Replace(file, pairs[i], pairs[i+1], 1)
	}
	return file
}

// stopAfter returns an option that stops a run gently at its nth write.
func (r *rig) stopAfter(n int) option {
	stop := make(chan struct{})
	var writes atomic.Int64 // Later runs have several workers.
	r.server.AfterWrite = func(_, _ untidy.Record) {
		count := writes.Add(1)
		if count == int64(n) {
			close(stop)
		}
	}
	return func(o *sheet.Options) { o.Stop, o.Workers = stop, 1 }
}

// syncAndDie leaves the base and the history as a kill does, just after the server has applied the sync's only write.
func (r *rig) syncAndDie(file string) {
	history := r.opts.Base + ".history"
	var baseThen, historyThen string
	r.server.AfterWrite = func(_, _ untidy.Record) {
		baseThen = r.read(r.opts.Base)
		historyThen = r.read(history)
	}
	r.sync(file)
	r.server.AfterWrite = nil
	r.write(r.opts.Base, baseThen)
	r.write(history, historyThen)
}

// wantNoPasswordStored checks that neither the base nor the history has one of the tests' passwords.
func (r *rig) wantNoPasswordStored() {
	r.Helper()
	for _, name := range []string{r.opts.Base, r.opts.Base + ".history"} {
		if stored := r.read(name); strings.Contains(stored, "hunter") {
			r.Errorf("a password is in %s:\n%s", filepath.Base(name), stored)
		}
	}
}

// numbered returns a CSV of the rows k0 to k(n-1), each with a title.
func numbered(n int, title string) string {
	var b strings.Builder
	b.WriteString("slug,title\n")
	for i := range n {
		fmt.Fprintf(&b, "k%d,%s\n", i, title)
	}
	return b.String()
}

// seedNumbered gives the server the records of numbered(n, "old") in pages of 50, and the file a base.
func (r *rig) seedNumbered(n int) {
	r.server.PageSize, r.server.PageBy = 50, "cursor"
	r.opts.Paging = harborkit.ByCursor("next_cursor", "cursor")
	for i := range n {
		r.server.Add(links, untidy.Record{"slug": fmt.Sprint("k", i), "title": "old"})
	}
	r.sync(numbered(n, "old")).is("0 done")
	time.Sleep(2 * time.Minute)
}

// slowly gives every request a round trip of 80 ms.
func (r *rig) slowly(opts ...harborkit.Option) {
	r.client = harbortest.LinkHarborFor(r, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		time.Sleep(80 * time.Millisecond)
		r.harbor.ServeHTTP(w, req)
	}), opts...)
}
