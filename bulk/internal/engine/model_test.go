package engine_test

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
	"github.com/harborkit/harborkit/internal/testing/untidy"
	"github.com/harborkit/harborkit/store"
)

// The model test plays seeded histories of a user, a colleague and an untidy server, with faults
// and kills. This file has the world and its steps. model_oracle_test.go has the five promises.

var modelSeeds = flag.Uint64("model-seeds", 0, "how many histories the model test plays, if not its usual few")

func TestThePromisesHoldWithFiles(t *testing.T) {
	playModel(t, 24, func(r *rig) store.State { return filestate.For(r.client, "") }, func(store.Turn) {})
}

func TestThePromisesHoldWithPostgreSQL(t *testing.T) {
	bridge := pgtest.Start(t).Bridge(t)
	playModel(t, 4, func(*rig) store.State { return bridge.NewState() }, pgtest.Kill)
}

func playModel(t *testing.T, seeds uint64, newState func(*rig) store.State, abandon func(store.Turn)) {
	for seed := range cmp.Or(*modelSeeds, seeds) {
		scene(t, fmt.Sprint(seed), func(r *rig) {
			m := newModel(r, seed, newState(r), abandon)
			steps := []func(){
				m.editFile, m.editFile, m.editFile, m.editFile, m.editFile, m.editServer, m.editServer,
				m.sync, m.sync, m.kill, m.kill, m.check, m.force, m.outage, m.export, m.syncAndUndo, m.copyAndReturn,
				m.loseBase, m.fillEmptyCells,
			}
			for range 20 {
				steps[m.random.IntN(len(steps))]()
			}
			m.sync()
			m.check()
		})
	}
}

// A row has a tag, which nobody changes and which tells whose record it is. Each other text is used once.
type row = untidy.Record

type model struct {
	*rig
	oracle
	state   store.State
	abandon func(store.Turn)
	rows    []row
	values  int
	cuts    bool // the server cuts long titles
	shifts  bool // it moves a record aside when another takes its position

	mu     sync.Mutex
	random *rand.Rand
	faults bool
	life   *life // of the run that is to be killed
}

func newModel(r *rig, seed uint64, state store.State, abandon func(store.Turn)) *model {
	m := &model{rig: r, state: state, abandon: abandon, random: rand.New(rand.NewPCG(seed, 0))}
	m.oracle = newOracle()
	one := func(n int) bool { return m.random.IntN(n) == 0 }
	h := &r.server.Habits
	h.MergesObjects, h.HidesInvisible, h.Terse = one(2), one(2), one(4)
	h.NoReadByID = !h.HidesInvisible && one(3)
	h.Lag = []time.Duration{0, 100 * time.Millisecond, 3 * time.Second}[m.random.IntN(3)]
	m.cuts, m.shifts = one(2), one(5)
	h.Store, h.AfterWrite = m.store, m.afterWrite

	r.opts.Paging = harborkit.Unpaged()
	switch m.random.IntN(3) {
	case 0:
		h.PageSize, h.PageBy, r.opts.Paging = 2, "cursor", harborkit.ByCursor("next_cursor", "cursor")
	case 1:
		h.PageSize, h.PageBy, r.opts.Paging = 4, "page", harborkit.ByPage("page")
	}
	if one(3) {
		r.opts.UpdateMethod = http.MethodPut
	}
	r.opts.Workers, r.opts.Delete, r.opts.MaxDeletes, r.opts.State = 1, true, 100, state
	r.client = harbortest.LinkHarborFor(r, m)
	m.Logf("%+v, cuts %v, shifts %v, %s", *h, m.cuts, m.shifts, r.opts.UpdateMethod)

	for range 5 {
		m.addRow()
	}
	m.sync()
	if seed%2 == 0 {
		m.export()
	}
	return m
}

func (m *model) fresh() string {
	m.values++
	return fmt.Sprint("V", m.values, "x")
}

const maxTitle = 12

// store is what the server makes of a record.
func (m *model) store(record, _ untidy.Record) error {
	for _, name := range []string{"slug", "title", "note"} {
		if text, ok := record[name].(string); ok {
			record[name] = strings.ToLower(text)
		}
	}
	if title, ok := record["title"].(string); ok && m.cuts {
		record["title"] = title[:min(len(title), maxTitle)]
	}
	if tags, ok := record["tags"].([]any); ok {
		slices.SortFunc(tags, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	record["updated_at"] = time.Now().UTC().Format("2006-01-02 15:04:05.000Z")
	return nil
}

func (m *model) afterWrite(old, record untidy.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Logf("write: %s -> %s", untidy.Text(old), untidy.Text(record))
	m.judgeWrite(old, record)
	if !m.shifts || record["position"] == nil || old["position"] == record["position"] {
		return
	}
	for _, other := range m.server.Records(links) {
		if other["id"] != record["id"] && untidy.Text(other["position"]) == untidy.Text(record["position"]) {
			position := fmt.Sprint(1 + m.random.IntN(9))
			m.server.Edit(fmt.Sprint(other["id"]), `{"position":`+position+`}`)
			m.noteValue(spot{tagOf(other), "position"}, position)
			m.contested[tagOf(other)] = true
		}
	}
}

// ServeHTTP spoils some responses, and after a kill lets no request through.
func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		m.harbor.ServeHTTP(w, r)
		return
	}
	if !m.life.step() {
		panic(http.ErrAbortHandler)
	}
	faults := []fake.Fault{{Status: 503}, {Drop: true}, {At: fake.AfterWrite, Status: 500}, {At: fake.AfterWrite, Drop: true}}
	if r.Method == http.MethodPost {
		faults = append(faults, fake.Fault{Status: 504, Late: 10 * time.Second})
	}
	m.mu.Lock()
	if m.faults && m.random.IntN(10) == 0 {
		m.harbor.Inject(faults[m.random.IntN(len(faults))])
	}
	m.mu.Unlock()
	m.harbor.ServeHTTP(w, r)
}

// A life is a State through which a run takes a number of steps, requests included, before it is killed.
type life struct {
	store.State
	die func()

	mu    sync.Mutex
	steps int
	turns []store.Turn
}

// step reports whether the run is still alive. A nil life is endless.
func (l *life) step() bool {
	if l == nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.steps--
	if l.steps == -1 {
		l.die()
	}
	return l.steps >= 0
}

func (l *life) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	turn, err := l.State.Lock(ctx, name, scope)
	if err != nil {
		return nil, err
	}
	l.turns = append(l.turns, turn)
	return mortalTurn{turn, l}, nil
}

type mortalTurn struct {
	store.Turn
	life *life
}

func (t mortalTurn) Append(ctx context.Context, name string, data []byte) (int64, error) {
	if !t.life.step() {
		return 0, store.ErrTurnLost
	}
	return t.Turn.Append(ctx, name, data)
}

func (t mortalTurn) Swap(ctx context.Context, name string, old, data []byte) (bool, error) {
	if !t.life.step() {
		return false, store.ErrTurnLost
	}
	return t.Turn.Swap(ctx, name, old, data)
}

// csv returns the file.
func (m *model) csv() string {
	header := []string{"id", "tag", "slug", "title", "note", "visible:bool", "position:number", "labels:json", "tags:json"}
	lines := [][]string{header}
	for _, r := range m.rows {
		var line []string
		for _, column := range header {
			name, _, _ := strings.Cut(column, ":")
			text, isText := r[name].(string)
			if !isText && r[name] != nil {
				text = untidy.Text(r[name])
			}
			line = append(line, text)
		}
		lines = append(lines, line)
	}
	var b strings.Builder
	m.must(csv.NewWriter(&b).WriteAll(lines))
	return b.String()
}

func (m *model) addRow() {
	r := row{"tag": strings.ToLower(m.fresh()), "slug": m.fresh(), "title": m.fresh(), "visible": true, "labels": row{"a": m.fresh()}}
	if m.random.IntN(2) == 0 {
		r["note"] = m.fresh()
	}
	m.rows = append(m.rows, r)
	m.userChanged(nil, r)
}

// editRow makes one edit. A row is not hidden until its record is known, as a hidden record can be found only by its id.
func (m *model) editRow(r row) {
	before := untidy.Clone(r)
	labels, _ := r["labels"].(row)
	label := []string{"a", "b", "c"}[m.random.IntN(3)]
	switch n := m.random.IntN(10); {
	case n == 0 && r["id"] != nil:
		r["slug"] = m.fresh()
	case n == 1:
		r["title"] = m.fresh() + " and a long tail"
	case n == 2:
		delete(r, "note")
	case n == 3:
		r["note"] = m.fresh()
	case n == 4 && labels != nil:
		labels[label] = m.fresh()
	case n == 5 && labels != nil:
		delete(labels, label)
	case n == 6 && m.settled[tagOf(r)]:
		r["visible"] = r["visible"] == false
	case n == 7:
		r["tags"] = []any{"z" + m.fresh(), "a" + m.fresh()}
	case n == 8:
		r["position"] = 1 + m.random.IntN(3)
	default:
		r["title"] = m.fresh()
	}
	m.userChanged(before, r)
}

func (m *model) editFile() {
	i := m.random.IntN(len(m.rows))
	switch n := m.random.IntN(7); {
	case n == 0:
		m.addRow()
	case n == 1 && len(m.rows) > 2:
		m.userChanged(m.rows[i], nil)
		m.rows = slices.Delete(m.rows, i, i+1)
	default:
		m.editRow(m.rows[i])
	}
	m.Logf("file:\n%s", m.csv())
}

// editServer is a colleague's change, well before the next run.
func (m *model) editServer() {
	time.Sleep(time.Minute)
	m.noteArrivals()
	m.colleagueActs()
	time.Sleep(2 * time.Minute)
}

// colleagueSets gives a field a new value in about half of the records.
func (m *model) colleagueSets(field string) {
	time.Sleep(time.Minute)
	m.noteArrivals()
	for _, before := range m.server.Records(links) {
		if m.settled[tagOf(before)] && m.random.IntN(2) == 0 {
			id := fmt.Sprint(before["id"])
			m.server.Edit(id, fmt.Sprintf(`{%q:%q}`, field, strings.ToLower(m.fresh())))
			m.colleagueChanged(before, m.server.Get(id))
		}
	}
	time.Sleep(2 * time.Minute)
}

// colleagueActs leaves alone a record whose create no sync has confirmed, as nothing could tell that from another.
func (m *model) colleagueActs() {
	records := slices.DeleteFunc(m.server.Records(links), func(r untidy.Record) bool { return !m.settled[tagOf(r)] })
	value := strings.ToLower(m.fresh())
	n := m.random.IntN(8)
	if n == 0 || len(records) == 0 {
		id := m.server.Add(links, row{"tag": value, "slug": value, "title": "t" + value, "visible": true, "labels": row{}})
		m.colleagueChanged(nil, m.server.Get(id))
		return
	}
	before := records[m.random.IntN(len(records))]
	id := fmt.Sprint(before["id"])
	switch n {
	case 1:
		m.server.Put(id, nil)
	case 2:
		m.server.Edit(id, `{"visible":false}`)
	case 3:
		m.server.Edit(id, fmt.Sprintf(`{"labels":{%q:%q}}`, []string{"a", "b", "c"}[m.random.IntN(3)], value))
	default:
		m.server.Edit(id, fmt.Sprintf(`{%q:%q}`, []string{"title", "note", "description", "title"}[n-4], value))
	}
	m.colleagueChanged(before, m.server.Get(id))
	m.Logf("colleague: %s -> %s", untidy.Text(before), untidy.Text(m.server.Get(id)))
}

// A result is how a run has ended.
type result struct {
	err     error
	notDone map[string]bool // the tags of its conflicts and failures
	writes  int
}

// A planner makes the plan of a sync or an undo.
type planner func(context.Context, sheet.Options) (*bulk.Merge, error)

func (m *model) planSync(ctx context.Context, opts sheet.Options) (*bulk.Merge, error) {
	table, err := sheet.Read(strings.NewReader(m.csv()), opts)
	m.must(err)
	plan, err := table.Plan(ctx, m.client)
	if err != nil {
		return nil, err
	}
	return plan.Merge, nil
}

func (m *model) planUndo(to string) planner {
	return func(ctx context.Context, opts sheet.Options) (*bulk.Merge, error) {
		r := bulk.Reconciler{Base: opts.Base, State: opts.State, Workers: 1, OnResult: opts.OnResult}
		if to == "" {
			return bulk.Undo(ctx, m.client, r)
		}
		return bulk.UndoTo(ctx, m.client, to, r)
	}
}

func (m *model) apply(ctx context.Context, plan planner, opts sheet.Options) result {
	res := result{notDone: map[string]bool{}}
	before := m.writes
	opts.OnResult = func(e bulk.Edit, r bulk.Result) {
		m.Logf("%v: %v %v", e, r.Outcome, r.Err)
		if r.Err != nil && r.Outcome != bulk.Blocked {
			res.notDone[m.tagsByKey[strings.ToLower(e.Key)]] = true
		}
	}
	merge, err := plan(ctx, opts)
	if err == nil {
		_, err = merge.Apply(ctx)
	}
	res.err, res.writes = err, m.writes-before
	m.Logf("run: %d writes, %v", res.writes, err)
	return res
}

// finish runs to the end: first through faults and then, if those were too many, without.
func (m *model) finish(plan planner) result {
	m.faults = true
	res := m.apply(m.Context(), plan, m.opts)
	m.faults = false
	if res.err != nil {
		m.judgeDoubles()
		res = m.apply(m.Context(), plan, m.opts)
	}
	if res.err != nil && !errors.Is(res.err, bulk.ErrIncomplete) {
		m.Fatal(res.err)
	}
	m.judgeDoubles()
	return res
}

// cutShort kills a run at one of its first requests or writes to its state.
func (m *model) cutShort(plan planner) {
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	l := &life{State: m.state, steps: m.random.IntN(24)}
	l.die = func() {
		cancel()
		for _, turn := range l.turns {
			m.abandon(turn)
		}
	}
	opts := m.opts
	opts.State = l
	m.life, m.faults = l, true
	m.Logf("to be killed after %d steps", l.steps)
	m.apply(ctx, plan, opts)
	synctest.Wait()
	m.life, m.faults = nil, false
	m.noteArrivals()
	m.judgeDoubles()
}

func (m *model) kill() {
	m.cutShort(m.planSync)
	time.Sleep(time.Duration(m.random.IntN(2)) * time.Minute)
	m.noteArrivals()
}

func (m *model) sync() {
	m.judgeSync(m.finish(m.planSync))
	again := m.apply(m.Context(), m.planSync, m.opts)
	if again.writes > 0 && again.err != nil { // Deletes that a failure withheld go in the next run.
		again = m.apply(m.Context(), m.planSync, m.opts)
	}
	if again.writes > 0 {
		m.Fatalf("the sync does not settle: the next made %d writes", again.writes)
	}
	m.judgeSync(again)
}

func (m *model) check() {
	m.judgeCheck(m.agrees(m.csv()))
}

// force lets the user win the conflicts that a run has shown.
func (m *model) force() {
	res := m.finish(m.planSync)
	m.judgeSync(res)
	if m.hasUnlistedCreate(res) {
		return
	}
	m.forced = res.notDone
	m.opts.ForceConflicts = true
	res = m.apply(m.Context(), m.planSync, m.opts)
	m.opts.ForceConflicts = false
	m.forced = nil
	m.judgeSync(res)
}

// hasUnlistedCreate is the user's look at the server, which a conflict asks for before a create is forced.
func (m *model) hasUnlistedCreate(res result) bool {
	records := m.byTag()
	for tag := range res.notDone {
		if m.createdHidden[tag] && records[tag] != nil {
			return true
		}
	}
	return false
}

// outage holds up a sync's first update or delete for minutes, while a colleague goes on working.
func (m *model) outage() {
	m.sync()
	m.editFile()
	m.editFile()
	for _, method := range []string{http.MethodPatch, http.MethodPut, http.MethodDelete} {
		m.harbor.Inject(fake.Fault{Method: method, Status: 503, RetryAfter: 3 * time.Minute})
	}
	colleague := time.AfterFunc(time.Minute, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.noteArrivals()
		for range 4 {
			m.colleagueActs()
		}
	})
	res := m.apply(m.Context(), m.planSync, m.opts)
	colleague.Stop()
	m.harbor.ClearFaults()
	m.judgeDoubles()
	m.judgeSync(res)
}

func (m *model) export() {
	time.Sleep(time.Minute)
	m.noteArrivals()
	m.write(m.file, m.csv())
	err := m.tryExport(false)
	m.Logf("export: %v", err)
	if errors.Is(err, bulk.ErrInvalid) {
		m.judgeRefusedExport()
		return
	}
	m.must(err)
	var exported []row
	for line := range strings.Lines(m.read(m.file)) {
		exported = append(exported, untidy.Parse(line))
	}
	m.judgeExport(exported)
	m.rows = exported
	for len(m.rows) < 2 {
		m.addRow()
	}
}

// loseBase gives the file a new name. Nothing could then find a hidden record, so the server first shows them all.
func (m *model) loseBase() {
	time.Sleep(time.Minute)
	m.noteArrivals()
	for _, before := range m.server.Records(links) {
		if id := fmt.Sprint(before["id"]); before["visible"] == false {
			m.server.Edit(id, `{"visible":true}`)
			m.colleagueChanged(before, m.server.Get(id))
		}
	}
	time.Sleep(time.Minute)
	m.opts.Base += "x"
	for _, r := range m.rows {
		if m.random.IntN(4) > 0 { // Or else its key is only near its record's.
			r["slug"] = strings.ToLower(fmt.Sprint(r["slug"]))
		}
	}
	m.Log("the base is lost")
	m.baseLost()
	m.sync()
}

// fillEmptyCells writes notes into a renamed file, whose new base has a colleague's notes that the file never had.
func (m *model) fillEmptyCells() {
	m.colleagueSets("note")
	m.loseBase()
	for _, r := range m.rows {
		if r["note"] == nil {
			before := untidy.Clone(r)
			r["note"] = m.fresh()
			m.userChanged(before, r)
		}
	}
	m.sync()
}

// copyAndReturn syncs edits to an export, and then an older copy of it with another edit.
func (m *model) copyAndReturn() {
	m.sync()
	m.export()
	if !m.isFreshExport {
		return
	}
	var copied []row
	for _, r := range m.rows {
		copied = append(copied, untidy.Clone(r))
	}
	for range 1 + m.random.IntN(3) {
		m.editFile()
		m.editFile()
		m.sync()
	}
	latest, later := m.rows, m.byTag()
	ours := maps.Clone(m.ours)

	m.Log("an older copy")
	m.rows = copied
	m.addRow()
	m.finish(m.planSync)
	m.finish(m.planSync)
	m.judgeNothingTakenBack(later)

	added := m.rows[len(m.rows)-1:]
	m.rows = slices.Concat(latest, added)
	m.ours = ours
	m.sync()
}

// syncAndUndo makes one sync or more, and reverses them.
func (m *model) syncAndUndo() {
	m.sync()
	before, known := m.byTag(), len(m.history())
	m.beginUndoable()
	count := 1 + m.random.IntN(3)
	for range count {
		m.addRow() // So that no two of the syncs have the same rows.
		m.editFile()
		m.editFile()
		if m.random.IntN(2) == 0 {
			m.cutShort(m.planSync)
		}
		m.sync()
	}
	syncs := m.history()[known:]
	m.endUndoable()
	if len(syncs) > count {
		m.Fatalf("the history has %d syncs for %d sets of rows", len(syncs), count)
	}
	if len(syncs) == 0 {
		m.undone()
		return
	}
	switch m.random.IntN(4) {
	case 0, 1:
		m.editServer()
	case 2:
		m.colleagueSets("title")
	}

	undo := m.planUndo("")
	if len(syncs) > 1 {
		if m.random.IntN(2) == 0 {
			m.finish(undo)
		}
		undo = m.planUndo(syncs[0].ID)
	}
	m.Logf("undo of %d", len(syncs))
	if m.random.IntN(2) == 0 {
		m.cutShort(undo)
	}
	m.finish(undo)
	m.judgeUndo(before, m.finish(undo)) // Deletes that a failure withheld go in the next run.

	m.redoByHand()
	if again := m.apply(m.Context(), m.planUndo(""), m.opts); again.writes > 0 {
		m.Fatalf("a second undo made %d writes", again.writes)
	}
	m.undone()
	m.sync()
}
