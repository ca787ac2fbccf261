package merge

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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
	Ended    bool // it was not killed or stopped
	Complete bool // it left nothing to do
}

// Reverse turns the collection into the undoing of some syncs' writes, which are in order
// and settled. It leaves out what earlier undos have dealt with.
func Reverse(c *Collection, writes []*Write, undos []PastUndo) {
	c.isUndo = true
	c.wasUndone = allWereUndone(writes, undos)
	for _, w := range writes {
		if w.Path == c.Path && w.Action == Create && w.State == Unclear && w.Record == nil {
			c.untraced = append(c.untraced, w.Key)
		}
	}
	writes = slices.DeleteFunc(slices.Clone(writes), func(w *Write) bool { return recordOf(c, w) == "" })
	latest := followRestores(c, writes, undos)
	for _, undo := range undos {
		writes = leftBy(c, undo, writes, latest)
	}

	byID := map[string]*reversal{}
	for _, w := range writes {
		revealAsStored(w)
		id := latest(recordOf(c, w))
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

// allWereUndone reports whether the sync of each write has had an undo that reached its end.
func allWereUndone(writes []*Write, undos []PastUndo) bool {
	for _, w := range writes {
		covers := func(undo PastUndo) bool { return undo.Ended && slices.Contains(undo.Syncs, w.Sync) }
		if !slices.ContainsFunc(undos, covers) {
			return false
		}
	}
	return true
}

// recordOf returns the id of the record that a write in this collection may have changed, or "".
func recordOf(c *Collection, w *Write) string {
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
func followRestores(c *Collection, writes []*Write, undos []PastUndo) func(id string) string {
	deletedKeys := map[string]string{}
	for _, w := range writes {
		if w.Action == Delete {
			deletedKeys[w.Key] = recordOf(c, w)
		}
	}
	next := map[string]string{}
	for _, undo := range undos {
		for _, w := range undo.Writes {
			if id := recordOf(c, w); id != "" && w.Action == Create && w.State == Applied {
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
func leftBy(c *Collection, undo PastUndo, writes []*Write, latest func(string) string) (left []*Write) {
	todo := map[string]bool{}
	done := map[string]*Write{}
	for _, subject := range undo.Todo {
		if id, ok := strings.CutPrefix(subject, Subject(c.Path, "")); ok {
			todo[latest(id)] = true
		}
	}
	for _, w := range undo.Writes {
		if id := recordOf(c, w); id != "" && w.State == Applied && !w.Partial {
			done[latest(id)] = w
		}
	}
	for _, w := range writes {
		if !slices.Contains(undo.Syncs, w.Sync) {
			left = append(left, w)
			continue
		}
		id := latest(recordOf(c, w))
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

func planUndo(c *Collection, p *Plan) {
	start := len(p.Changes)
	for _, r := range c.reversals {
		planReversal(c, p, r)
	}
	for _, key := range c.untraced {
		planRemnant(c, p, key, "create "+key, errUntraced)
	}
	byKey := recordsByKey(c.records())
	changes := slices.DeleteFunc(p.Changes[start:], func(ch *Change) bool { return ch.isRestoredByOthers(byKey[ch.Key], c.reversals) })
	p.Changes = p.Changes[:start+len(changes)]
	orderByKeys(c, changes, byKey)
}

func planReversal(c *Collection, p *Plan, r *reversal) {
	newest := r.writes[len(r.writes)-1]
	if mustFetch(c, r) {
		known := record.Parse(newest.latestCopy())
		if c.idOf(record.Encode(known)) != r.id { // An undo has made it again.
			known[c.IDField] = record.Encode(r.id)
		}
		p.read(c, r.id, record.Encode(known))
		return
	}

	ch := &Change{Collection: c, Key: newest.Key, Record: c.Record(r.id), reversal: r}
	back := newRewind(c, r)
	back.describe(ch)
	if r.mayBeBack {
		back.conflict(errNeverShown)
	}
	if secrets := secretsOf(c, r); ch.Action == Update && c.UpdatesReplace && secrets != nil {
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
	if len(back.secrets) > 0 && back.state != nil && ch.Action != Conflict {
		planRemnant(c, p, ch.Key, "secrets "+r.id, errSecretsNotBack(slices.Sorted(maps.Keys(back.secrets))))
	}
}

// planRemnant reports something that no undo can reverse. It is a conflict, so that the undo
// does not succeed, unless that is forced or an earlier one has already said so.
func planRemnant(c *Collection, p *Plan, key, name string, why error) {
	ch := &Change{Action: Conflict, Collection: c, Key: key, Why: why, remnant: name}
	if c.forced() || c.wasUndone {
		ch.Action = Note
	}
	p.add(ch)
}

// mustFetch reports whether only a read by id can show all of a record that a reversal is about.
func mustFetch(c *Collection, r *reversal) bool {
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
func secretsOf(c *Collection, r *reversal) []string {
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
