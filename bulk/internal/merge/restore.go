package merge

import (
	"slices"

	"github.com/harborkit/harborkit/internal/record"
)

// An undo gives each record that it puts back the base that it had. The file's changes to
// it then count as not yet synced.

// restoredEntry returns the entry that a record had before a reversal's writes, or nil.
func restoredEntry(c *Collection, r *reversal) *Entry {
	e := c.entries[r.id]
	for _, w := range slices.Backward(r.writes) {
		before := c.identified(w.Base)
		if w.Action == Update && e != nil && before != nil {
			e = revert(c, e, before, w.Changes())
		} else {
			e = before
		}
	}
	if e != nil && c.UpdatesReplace { // An undo has no write-only value to send, so the next sync must.
		e = e.with(func(e *Entry) { e.Secrets = nil })
	}
	return e
}

// revert returns an entry with the edited fields as an earlier one has them.
func revert(c *Collection, e, before *Entry, edits []Edit) *Entry {
	had, was := before.values()
	var agreements []agreement
	for _, edit := range edits {
		agreements = append(agreements, agreement{edit.Path, had.At(edit.Path), was.At(edit.Path)})
	}
	isEdited := func(h Hold) bool { return h.Path != nil && touches(edits, h.Path) }
	holds := slices.DeleteFunc(slices.Clone(e.Holds), isEdited)
	for _, h := range before.Holds {
		if isEdited(h) {
			holds = append(holds, h)
		}
	}
	return c.agree(e, agreements).withHolds(holds)
}

// movedTo returns the entry, which may be nil, under the id of a record.
func movedTo(c *Collection, e *Entry, rec *Record) *Entry {
	if e == nil {
		return nil
	}
	had, was := e.values()
	was.Set(record.Path{c.IDField}, record.Parse(rec.JSON)[c.IDField])
	return c.withValues(e, had, was)
}

// recreated returns the entry, which may be nil, for the record that an undo's create has made.
// A field that others had changed before the delete keeps its old base, and so stays their change.
func recreated(c *Collection, e *Entry, w *Write) *Entry {
	if e == nil {
		return nil
	}
	had, was := e.values()
	stored := record.Parse(w.Record)
	for _, name := range record.Names(was, stored) {
		if w.Sent[name] == nil || record.Equal(was[name], w.Sent[name]) {
			was.Set(record.Path{name}, stored[name])
		}
	}
	return c.withValues(e, had, was).with(func(e *Entry) {
		e.Gone = false
		e.Secrets = nil // The new record has none.
	})
}
