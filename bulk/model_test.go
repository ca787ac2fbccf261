package bulk_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

var modelSeeds = flag.Uint64("model-seeds", 40, "how many histories the sync's model test plays")

// A page is a row or a record. Its tag never changes, and every other value is used once.
type page map[string]string

// A spot is a field of the page with a tag or, with no field, its being there.
type spot struct{ tag, field string }

// A model is a file and a server that are both edited, and what a sync owes to each.
type model struct {
	*testing.T
	random  *rand.Rand
	server  *fake.LinkHarbor
	records *fake.Collection
	options bulk.Reconciler
	values  int

	rows      []page
	ours      map[spot]string // the file's edits that have not reached the server
	theirs    map[spot]string // the server's edits that the file has not taken over
	contested map[string]bool // the tags that others have ever changed
	settled   map[string]bool // the tags whose records a whole sync has seen

	mu       sync.Mutex
	faults   bool
	killIn   int // requests, if not negative
	onKill   func()
	requests int // that write
}

// stored is what the server makes of a value.
func stored(field, value string) string {
	if field == "url" {
		return strings.TrimSuffix(value, "/") + "/"
	}
	return strings.ToLower(value)
}

func (m *model) fresh() string {
	m.values++
	return fmt.Sprint("V", m.values, "x")
}

func (m *model) newPage() page {
	return page{"tag": strings.ToLower(m.fresh()), "slug": m.fresh(), "title": m.fresh(), "url": m.fresh()}
}

// ServeHTTP spoils some responses, and after a kill lets no request through.
func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.URL.Path == "/v1/token" {
		m.server.ServeHTTP(w, r)
		return
	}
	if r.Method != http.MethodGet {
		m.requests++
	}
	if m.killIn == 0 {
		if m.onKill != nil && m.random.IntN(2) == 0 {
			m.server.ServeHTTP(httptest.NewRecorder(), r)
		}
		if m.onKill != nil {
			m.onKill()
			m.onKill = nil
		}
		panic(http.ErrAbortHandler)
	}
	faults := []fake.Fault{{Status: 503}, {Drop: true}, {At: fake.AfterWrite, Status: 500}, {At: fake.AfterWrite, Drop: true}}
	if r.Method == http.MethodPost {
		faults = append(faults, fake.Fault{Status: 504, Late: 10 * time.Second})
	}
	if m.killIn--; m.faults && m.random.IntN(8) == 0 {
		m.server.Inject(faults[m.random.IntN(len(faults))])
	}
	m.server.ServeHTTP(w, r)
}

// listing returns the records by their tags, none of which may come twice.
func (m *model) listing() map[string]page {
	byTag := map[string]page{}
	for _, data := range m.records.Records() {
		var p page
		if err := json.Unmarshal(data, &p); err != nil || byTag[p["tag"]] != nil {
			m.Fatalf("%s is there twice, or %v", data, err)
		}
		byTag[p["tag"]] = p
	}
	return byTag
}

func (m *model) editFile() {
	i, field := m.random.IntN(len(m.rows)), []string{"title", "url", "slug"}[m.random.IntN(3)]
	switch row, n := m.rows[i], m.random.IntN(6); {
	case n == 0:
		row = m.newPage()
		m.rows, m.ours[spot{row["tag"], ""}] = append(m.rows, row), row["tag"]
	case n == 1 && len(m.rows) > 2:
		maps.DeleteFunc(m.ours, func(s spot, _ string) bool { return s.tag == row["tag"] })
		m.rows, m.ours[spot{row["tag"], ""}] = slices.Delete(m.rows, i, i+1), ""
	case field != "slug" || row["id"] != "":
		row[field] = m.fresh()
		m.ours[spot{row["tag"], field}] = stored(field, row[field])
	}
	m.Logf("file: %v", m.rows)
}

func (m *model) editServer() {
	listing := m.listing()
	tags := append(slices.Sorted(maps.Keys(listing)), "")
	tag, field := tags[m.random.IntN(len(tags))], []string{"title", "url"}[m.random.IntN(2)]
	switch {
	case tag == "":
		p := m.newPage()
		for field, value := range p {
			p[field] = stored(field, value)
		}
		tag, m.theirs[spot{p["tag"], ""}] = p["tag"], p["tag"]
		must(m.T, m.records.Seed(p))
	case m.random.IntN(5) == 0 && m.settled[tag]: // Of a create that was killed, a delete leaves no trace.
		maps.DeleteFunc(m.theirs, func(s spot, _ string) bool { return s.tag == tag })
		m.theirs[spot{tag, ""}] = ""
		must(m.T, m.records.Remove(listing[tag]["id"]))
	default:
		m.theirs[spot{tag, field}] = stored(field, m.fresh())
		must(m.T, m.records.Edit(listing[tag]["id"], fake.Record{field: m.theirs[spot{tag, field}]}))
	}
	m.contested[tag] = true
	m.Logf("server: %s", m.records.Records())
}

// run makes a sync or an undo with a new client, and returns the tags in conflict.
func (m *model) run(ctx context.Context, undo bool) (conflicts map[string]bool, err error) {
	client, options := harbortest.LinkHarborFor(m, m), m.options
	conflicts, before := map[string]bool{}, m.listing()
	options.OnResult = func(e bulk.Edit, r bulk.Result) {
		m.Logf("%v: %v %v", e, r.Outcome, r.Err)
		for _, p := range slices.AppendSeq(slices.Clone(m.rows), maps.Values(before)) {
			if r.Outcome == bulk.Conflict && strings.EqualFold(p["slug"], e.Key) {
				conflicts[p["tag"]] = true
			}
		}
	}
	var plan *bulk.Merge
	if undo {
		plan, err = bulk.Undo(ctx, client, options)
	} else {
		plan, err = bulk.Reconcile(ctx, harborkit.NewCollection[page](client, harborkit.Routes{Path: route, Key: "slug"}), m.rows, options)
	}
	if err != nil {
		return nil, err
	}
	report, err := plan.Apply(ctx)
	if errors.Is(err, bulk.ErrIncomplete) && report.NotDone() == report.Conflict {
		err = nil
	}
	return conflicts, err
}

// kill runs a sync, and puts its files back as they were at one of its requests.
func (m *model) kill() {
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	files := map[string][]byte{}
	m.faults, m.killIn, m.onKill = true, m.random.IntN(7), func() {
		for _, name := range []string{m.options.Base + ".history", m.options.Base} {
			files[name], _ = os.ReadFile(name)
		}
		cancel()
	}
	_, err := m.run(ctx, false)
	m.Logf("killed: %v", err)
	time.Sleep(time.Duration(m.random.IntN(2)) * time.Minute)
	synctest.Wait()
	for name, data := range files {
		must(m.T, os.WriteFile(name, data, 0o600))
	}
	m.faults, m.killIn = false, -1
	m.check()
}

// check fails if an edit of the server's is gone, and forgets those of the file that have arrived.
func (m *model) check() {
	listing := m.listing()
	value := func(s spot) string {
		if s.field == "" {
			return listing[s.tag]["tag"]
		}
		return listing[s.tag][s.field]
	}
	for s, want := range m.theirs {
		if value(s) != want {
			m.Fatalf("their %v was %q, and is now %q", s, want, value(s))
		}
	}
	maps.DeleteFunc(m.ours, func(s spot, want string) bool { return value(s) == want })
}

// sync runs to the end, through faults. Only a conflict may then keep an edit from the server.
func (m *model) sync() {
	m.faults = true
	conflicts, err := m.run(m.Context(), false)
	if m.faults = false; err != nil {
		m.Logf("once more, after: %v", err)
		for _, row := range m.rows { // Others have edited a killed create, so only the user can tell that it is the row's.
			if m.contested[row["tag"]] && !m.settled[row["tag"]] && errors.Is(err, bulk.ErrInvalid) {
				row["slug"] = stored("slug", row["slug"])
			}
		}
		conflicts, err = m.run(m.Context(), false)
	}
	must(m.T, err)
	m.check()
	for s, want := range m.ours {
		if !conflicts[s.tag] {
			m.Fatalf("our %v is not %q, and is no conflict: %s", s, want, m.records.Records())
		}
	}
	for tag := range conflicts {
		if !m.contested[tag] {
			m.Fatalf("%s is in conflict, though only the file has changed it", tag)
		}
	}
	m.requests = 0
	if _, err := m.run(m.Context(), false); err != nil || m.requests > 0 {
		m.Fatalf("a second sync made %d writes, and gave %v", m.requests, err)
	}
	for tag := range m.listing() {
		m.settled[tag] = true
	}
}

// syncAndUndo checks that an undo restores the columns, and that the next sync makes its changes again.
func (m *model) syncAndUndo() {
	columns := func() string {
		listing := m.listing()
		for _, p := range listing {
			delete(p, "id")
		}
		return fmt.Sprint(listing)
	}
	m.sync()
	for range 3 {
		m.editFile()
	}
	before := columns()
	m.sync()
	after := columns()
	if after == before {
		return
	}
	m.Log("undo")
	if conflicts, err := m.run(m.Context(), true); err != nil || len(conflicts) > 0 || columns() != before {
		m.Fatalf("undo gave %v, %v and\n%s\nwant\n%s", conflicts, err, columns(), before)
	}
	if m.sync(); columns() != after {
		m.Fatalf("a sync after undo gave\n%s\nwant\n%s", columns(), after)
	}
}

func TestNoEditIsLostOrDoubledWhateverHappens(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { playModel(t, seed) })
		})
	}
}

func playModel(t *testing.T, seed uint64) {
	dir := t.TempDir()
	m := &model{
		T: t, random: rand.New(rand.NewPCG(seed, 0)), server: fake.NewLinkHarbor(fake.LinkHarborConfig{}), killIn: -1,
		ours: map[spot]string{}, theirs: map[spot]string{}, contested: map[string]bool{}, settled: map[string]bool{},
		options: bulk.Reconciler{Base: filepath.Join(dir, "base"), LockDir: dir, Delete: true, MaxDeletes: 100, Workers: 1},
	}
	m.records = m.server.Collection(route)
	m.records.SetRules(fake.Rules{Check: func(record, _ fake.Record) error {
		for _, field := range []string{"slug", "title", "url"} {
			record[field] = stored(field, fmt.Sprint(record[field]))
		}
		return nil
	}})
	for range 6 {
		m.rows = append(m.rows, m.newPage())
	}
	if m.sync(); seed%2 == 0 { // The file becomes an export.
		for i, row := range m.rows {
			m.rows[i] = m.listing()[row["tag"]]
		}
		m.sync()
	}
	steps := []func(){m.editFile, m.editFile, m.editFile, m.editFile, m.editServer, m.kill, m.kill, m.sync, m.syncAndUndo}
	for range 25 {
		steps[m.random.IntN(len(steps))]()
	}
	m.sync()
}
