package merge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	for _, undo := range undos {
		writes = c.leftBy(undo, writes, latest)
	}

	byID := map[string]*reversal{}
	for _, w := range writes {
		id := latest(c.recordOf(w))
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

// leftBy returns the writes that are still to be reversed after an earlier undo.
func (c *Collection) leftBy(undo PastUndo, writes []*Write, latest func(string) string) (left []*Write) {
	todo, done := map[string]bool{}, map[string]*Write{}
	for _, subject := range undo.Todo {
		if id, ok := strings.CutPrefix(subject, Subject(c.Path, "")); ok {
			todo[latest(id)] = true
		}
	}
	for _, w := range undo.Writes {
		if id := c.recordOf(w); id != "" && w.State == Applied && !w.Partial {
			done[latest(id)] = w
		}
	}
	for _, w := range writes {
		if !slices.Contains(undo.Syncs, w.Sync) {
			left = append(left, w)
			continue
		}
		id := latest(c.recordOf(w))
		foundNoWork := undo.Todo != nil && !todo[id]
		switch {
		case done[id] != nil && done[id].LeftOut != nil:
			left = append(left, done[id].remainder(w.Sync))
		case done[id] == nil && !foundNoWork && !undo.Complete:
			left = append(left, w)
		}
	}
	return left
}

// remainder returns what is left of a sync's delete once this create has restored part of
// the record. That is as if the sync had only emptied the fields which the create left out.
func (w *Write) remainder(sync string) *Write {
	whole := record.Parse(w.Record)
	emptied := record.Fields{}
	for name, value := range w.LeftOut {
		whole[name] = value
		emptied[name] = record.Null
	}
	return &Write{
		Action: Update, Path: w.Path, Key: w.Key, Sync: sync,
		Old: record.Encode(whole), Base: w.Restores, Sent: emptied,
		Result: Result{State: Applied, Record: w.Record},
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

func (c *Collection) planReversal(p *Plan, r *reversal) {
	newest := r.writes[len(r.writes)-1]
	if c.mustFetch(r) {
		known := record.Parse(newest.latestCopy())
		if c.idOf(record.Encode(known)) != r.id { // An undo has made it again.
			known[c.IDField] = record.Encode(r.id)
		}
		p.read(c, r.id, record.Encode(known))
		return
	}

	ch := &Change{Collection: c, Key: newest.Key, Record: c.Record(r.id), reversal: r}
	back := c.rewind(r)
	back.describe(ch)
	if r.mayBeBack {
		back.conflict(errNeverShown)
	}
	if secrets := c.secretsOf(r); ch.Action == Update && c.UpdatesReplace && secrets != nil {
		back.conflict(errWouldClear(secrets))
	}
	switch {
	case ch.Action == "":
		p.Unchanged++
	case back.why != nil && !c.forced():
		ch.becomeConflict(back.why, back.conflicts)
		p.add(ch)
	default:
		p.add(ch)
	}
	if len(back.secrets) > 0 && back.state != nil {
		why := fmt.Errorf("the old value of %s is not known, as it is write-only", plain.QuoteAll(slices.Sorted(maps.Keys(back.secrets))))
		p.add(&Change{Action: Note, Collection: c, Key: ch.Key, Why: why, reversal: r})
	}
}

// mustFetch reports whether only a read by id can show all of a record that a reversal is about.
func (c *Collection) mustFetch(r *reversal) bool {
	rec := c.Record(r.id)
	switch {
	case rec == nil:
		return r.writes[len(r.writes)-1].Action != Delete && c.isUnread(r.id)
	case rec.Fetched, c.NoReadByID:
		return false
	case c.Detail == DetailPartial:
		return true
	}
	for _, w := range r.writes {
		for name := range w.Sent {
			if c.isUnlisted(rec, name) {
				return true
			}
		}
	}
	return false
}

// secretsOf returns the write-only fields that a sync is known to have set in a reversal's record.
func (c *Collection) secretsOf(r *reversal) []string {
	hashes := map[string]string{}
	if e := c.entries[r.id]; e != nil {
		maps.Copy(hashes, e.Secrets)
	}
	for _, w := range r.writes {
		maps.Copy(hashes, w.Secrets)
		if w.Base != nil {
			maps.Copy(hashes, w.Base.Secrets)
		}
	}
	return slices.Sorted(maps.Keys(hashes))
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

// OnlyColumns returns an undo's create without the fields outside the file's columns, for
// a server that has refused the whole record. It returns nil if there are none to leave out.
func (ch *Change) OnlyColumns() *Change {
	if ch.reversal == nil || ch.Action != Create {
		return nil
	}
	reduced := *ch
	reduced.Fields = nil
	reduced.leftOut = record.Fields{}
	for _, f := range ch.Fields {
		if ch.Collection.shapeAt(f.Path) != nil {
			reduced.Fields = append(reduced.Fields, f)
		} else {
			reduced.leftOut[f.Path[0]] = f.New
		}
	}
	if len(reduced.leftOut) == 0 {
		return nil
	}
	return &reduced
}

// NotBack returns an error that names the fields which [Change.OnlyColumns] left out, or nil.
func (ch *Change) NotBack() error {
	if ch.leftOut == nil {
		return nil
	}
	return plain.Errorf("the server refused the whole record, so it is back without %s; to put those back, undo again, and name each that is read-only with %s",
		plain.QuoteAll(record.Names(ch.leftOut)), optionIgnore)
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
