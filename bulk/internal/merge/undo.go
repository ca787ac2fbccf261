package merge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// A reversal is all that the chosen syncs did to one record, and that has not been undone.
type reversal struct {
	id     string   // the record's latest
	writes []*Write // oldest first
	// mayBeBack means that an earlier undo may have made the record again, though no listing has shown it.
	mayBeBack bool
}

// A PastUndo is an earlier run of an undo.
type PastUndo struct {
	Syncs  []string
	Writes []*Write
	// Todo has the [Subject] of each record that it found work for. It is nil if that is not known.
	Todo     []string
	Complete bool // it left nothing to do
}

// Reverse turns the collection into the undoing of some syncs' writes, which are in order
// and settled. It leaves out what earlier undos have dealt with.
func (c *Collection) Reverse(writes []*Write, undos []PastUndo) {
	c.isUndo = true
	for _, w := range writes {
		if w.Path == c.Path && w.Action == Create && w.State == Unclear && w.Record == nil {
			c.untraced = append(c.untraced, w.Key)
		}
	}
	writes = slices.DeleteFunc(slices.Clone(writes), func(w *Write) bool { return c.recordOf(w) == "" })
	latest := c.followRestores(writes, undos)
	var finished []func(sync, id string) bool
	for _, undo := range undos {
		finished = append(finished, c.finishedBy(undo, latest))
	}

	byID := map[string]*reversal{}
	for _, w := range writes {
		id := latest(c.recordOf(w))
		if slices.ContainsFunc(finished, func(isFinished func(sync, id string) bool) bool { return isFinished(w.Sync, id) }) {
			continue
		}
		if byID[id] == nil {
			byID[id] = &reversal{id: id}
			c.reversals = append(c.reversals, byID[id])
		}
		byID[id].writes = append(byID[id].writes, w)
	}
	for _, undo := range undos {
		for _, w := range undo.Writes {
			if r := byID[w.Reverses]; r != nil && w.Path == c.Path && w.Action == Create && w.State == Unclear {
				r.mayBeBack = true
			}
		}
	}
}

// recordOf returns the id of the record that a write in this collection may have changed, or "".
func (c *Collection) recordOf(w *Write) string {
	switch {
	case w.Path != c.Path, w.State != Applied && (w.State != Unclear || w.Record == nil):
		return ""
	case w.Action != Create:
		return c.idOf(w.Old)
	case w.Record != nil:
		return c.idOf(w.Record)
	}
	return ""
}

// followRestores returns a function that gives a record's latest id, as each undo of a delete makes a new one.
func (c *Collection) followRestores(writes []*Write, undos []PastUndo) func(id string) string {
	deletedKeys := map[string]string{}
	for _, w := range writes {
		if w.Action == Delete {
			deletedKeys[w.Key] = c.recordOf(w)
		}
	}
	next := map[string]string{}
	for _, undo := range undos {
		for _, w := range undo.Writes {
			if id := c.recordOf(w); id != "" && w.Action == Create && w.State == Applied {
				next[cmp.Or(w.Reverses, deletedKeys[w.Key])] = id // A history of format 1 has only the key.
			}
		}
	}
	return func(id string) string {
		for range len(next) { // An id that is the key leads to itself.
			if next[id] == "" {
				break
			}
			id = next[id]
		}
		return id
	}
}

// finishedBy returns a test of whether an undo has dealt with what a sync did to a record.
func (c *Collection) finishedBy(undo PastUndo, latest func(string) string) func(sync, id string) bool {
	todo, done := map[string]bool{}, map[string]bool{}
	for _, subject := range undo.Todo {
		if id, ok := c.idIn(subject); ok {
			todo[latest(id)] = true
		}
	}
	for _, w := range undo.Writes {
		if id := c.recordOf(w); id != "" && w.State == Applied && !w.Partial {
			done[latest(id)] = true
		}
	}
	return func(sync, id string) bool {
		return slices.Contains(undo.Syncs, sync) && (undo.Complete || done[id] || undo.Todo != nil && !todo[id])
	}
}

func (c *Collection) planUndo(p *Plan) {
	start := len(p.Changes)
	for _, r := range c.reversals {
		c.planReversal(p, r)
	}
	for _, key := range c.untraced {
		p.add(&Change{Action: Note, Collection: c, Key: key, Why: errUntraced})
	}
	byKey := recordsByKey(c.records())
	changes := slices.DeleteFunc(p.Changes[start:], func(ch *Change) bool { return ch.isRestoredByOthers(byKey[ch.Key], c.reversals) })
	p.Changes = p.Changes[:start+len(changes)]
	c.orderByKeys(changes, byKey)
}

// isRestoredByOthers reports whether somebody has already made a deleted record again, with the same columns.
func (ch *Change) isRestoredByOthers(holders []*Record, reversals []*reversal) bool {
	if ch.Action != Create || len(holders) == 0 || slices.ContainsFunc(reversals, func(r *reversal) bool { return r.id == holders[0].ID }) {
		return false
	}
	stored := record.Parse(holders[0].JSON)
	return !slices.ContainsFunc(ch.Fields, func(f Field) bool {
		return ch.Collection.shapeAt(f.Path) != nil && !record.Equal(f.New, stored.At(f.Path))
	})
}

// A rewind takes a copy of a record back through the writes of a reversal, newest first.
type rewind struct {
	*Collection
	rec       *Record       // as it is on the server, or nil
	state     record.Fields // as it was before the writes so far, or nil if it did not exist
	why       error         // of the first conflict
	conflicts []Field
	secrets   []string // the write-only fields that were set, and whose old values nobody knows
}

func (c *Collection) planReversal(p *Plan, r *reversal) {
	newest := r.writes[len(r.writes)-1]
	rec := c.Record(r.id)
	isPartial := rec != nil && !rec.Fetched && c.Detail == DetailPartial
	if isPartial || newest.Action != Delete && c.isUnread(r.id) {
		known := record.Parse(newest.latestCopy())
		if c.idOf(record.Encode(known)) != r.id {
			known[c.IDField] = record.Encode(r.id)
		}
		p.read(c, r.id, record.Encode(known))
		return
	}

	back := &rewind{Collection: c, rec: rec}
	if rec != nil {
		back.state = record.Parse(rec.JSON)
	}
	for _, w := range slices.Backward(r.writes) {
		back.step(w)
	}

	if r.mayBeBack {
		back.conflict(errNeverShown)
	}

	ch := &Change{Collection: c, Key: newest.Key, Record: rec, reversal: r}
	back.describe(ch)
	switch {
	case ch.Action == "":
		p.Unchanged++
	case back.why != nil && !c.forced():
		ch.becomeConflict(back.why, back.conflicts)
		p.add(ch)
	default:
		p.add(ch)
	}
	if back.secrets != nil && back.state != nil {
		why := fmt.Errorf("the old value of %s is not known, as it is write-only", plain.QuoteAll(slices.Compact(slices.Sorted(slices.Values(back.secrets)))))
		p.add(&Change{Action: Note, Collection: c, Key: ch.Key, Why: why, reversal: r})
	}
}

func (b *rewind) step(w *Write) {
	switch {
	case w.Action == Delete && b.state == nil:
		b.state = record.Parse(w.Old)
		if w.Base != nil {
			b.secrets = slices.AppendSeq(b.secrets, maps.Keys(w.Base.Secrets))
		}
	case w.Action == Update:
		b.undoUpdate(w)
	case w.Action == Create && b.state != nil:
		b.undoCreate(w)
	}
}

func (b *rewind) conflict(why error, fields ...Field) {
	b.why = cmp.Or(b.why, why)
	b.conflicts = append(b.conflicts, fields...)
}

func (b *rewind) undoUpdate(w *Write) {
	if b.state == nil {
		b.conflict(errDeletedSince)
		b.state = record.Parse(w.latestCopy())
	}
	b.secrets = slices.AppendSeq(b.secrets, maps.Keys(w.Secrets))
	edits := w.Changes()
	for _, f := range differences(nil, record.Parse(w.Old), record.Parse(w.Record)) {
		if !touches(edits, f.Path) || !b.compares(f.Path[0]) {
			continue
		}
		before, after, now := f.Base, f.Old, b.state.At(f.Path)
		if !record.Equal(now, before) && !record.Equal(now, after) {
			b.conflict(errChangedSince, Field{Path: f.Path, Base: after, Old: now, New: before})
		}
		b.state.Set(f.Path, before)
	}
}

func (b *rewind) undoCreate(w *Write) {
	created := record.Parse(w.Record)
	created.Set(record.Path{b.IDField}, b.state[b.IDField])
	isColumn := func(f Field) bool {
		isServersTime := w.Sent[f.Path[0]] == nil && record.IsTime(f.Base)
		return b.shapeAt(f.Path) != nil && b.compares(f.Path[0]) && !isServersTime
	}
	rewound := &Record{JSON: record.Encode(b.state), Fetched: b.rec == nil || b.rec.Fetched}
	if changed := b.othersWork(created, rewound, isColumn); len(changed) > 0 {
		b.conflict(errChangedSince, changed...)
	}
	if w.State == Unclear {
		b.conflict(errMayBeOthers)
	}
	b.state = nil
}

// describe gives a change the write that turns the record into the rewound one, if they differ.
func (b *rewind) describe(ch *Change) {
	if b.state != nil {
		ch.Key = record.Key(b.state[b.Key])
	}
	switch {
	case b.rec == nil && b.state == nil:
	case b.rec == nil:
		b.describeRestore(ch)
	case b.state == nil:
		ch.Action, ch.Key = Delete, b.rec.Key
		ch.forced = b.why != nil
	default:
		for _, f := range differences(nil, record.Parse(b.rec.JSON), b.state) {
			if b.shapeAt(f.Path) != nil {
				ch.Action = Update
				ch.Fields = append(ch.Fields, Field{Path: f.Path, Old: f.Base, New: f.Old, row: f.Old, forced: b.why != nil})
			}
		}
	}
}

// describeRestore makes a deleted record again: whole, less its id and the times outside the file's columns.
func (b *rewind) describeRestore(ch *Change) {
	ch.Action = Create
	var times []string
	for _, name := range record.Names(b.state) {
		value, path := b.state[name], record.Path{name}
		switch {
		case name != b.Key && (name == b.IDField || record.IsNull(value) || slices.Contains(b.Unsent, name)):
		case record.IsTime(value) && b.shapeAt(path) == nil:
			times = append(times, name)
		default:
			ch.Fields = append(ch.Fields, Field{Path: path, New: value, row: value})
		}
	}
	if times != nil {
		ch.Why = fmt.Errorf("without the old %s, which the server sets", plain.QuoteAll(times))
	}
}

// OnlyColumns returns an undo's create without the fields outside the file's columns, for
// a server that has refused the whole record. It returns nil if there are none to leave out.
func (ch *Change) OnlyColumns() *Change {
	if ch.reversal == nil || ch.Action != Create {
		return nil
	}
	reduced := *ch
	reduced.Fields = nil
	for _, f := range ch.Fields {
		if ch.Collection.shapeAt(f.Path) != nil {
			reduced.Fields = append(reduced.Fields, f)
		} else {
			reduced.notBack = append(reduced.notBack, f.Path.String())
		}
	}
	if len(reduced.Fields) == len(ch.Fields) {
		return nil
	}
	return &reduced
}

// NotBack returns an error that names the fields which [Change.OnlyColumns] left out, or nil.
func (ch *Change) NotBack() error {
	if ch.notBack == nil {
		return nil
	}
	return fmt.Errorf("the server refused the whole record, so it is back without %s; the history has the old values", plain.QuoteAll(ch.notBack))
}

// AddColumns gives the rules of an undo, whose Shape is [record.Columns], the columns that the file had at a write.
func (r *Rules) AddColumns(columns []string, w *Write) {
	if len(columns) == 0 && w.Base != nil { // There were no rows left to name them.
		had, _ := w.Base.values()
		delete(had, r.IDField)
		columns = record.Names(had)
	}
	shape, _ := r.Shape.(record.Columns)
	for _, name := range slices.Concat(columns, record.Names(w.Sent), []string{r.Key}) {
		shape[name] = record.Cell
	}
}
