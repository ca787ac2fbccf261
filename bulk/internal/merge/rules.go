package merge

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/record"
)

// Rules are what all the collections of one route share.
type Rules struct {
	Table
	IDField string

	// These are as in bulk.Reconciler.
	ClearEmpty, Delete, ForceConflicts, Overwrite, SkipDuplicates, Check bool
	// NoBase means that none is named, so rows without ids win.
	NoBase bool
	// UpdatesReplace tells an undo that an update replaces the whole record, as a PUT does.
	UpdatesReplace bool

	// What the engine has found out about the route:
	Detail     Detail
	NoReadByID bool
	// KnownElsewhere reports whether the base has a row with this id in any of the route's collections.
	KnownElsewhere func(id string) bool

	samples     int      // records that were read by id, and found to be listed whole
	neverListed []string // see [Collection.NoteUnlisted]
}

func (r *Rules) forced() bool { return r.ForceConflicts || r.Overwrite }

// compares reports whether an update minds a top-level field.
func (r *Rules) compares(name string) bool {
	return name == r.Key || !slices.Contains(r.Unsent, name) && !slices.Contains(r.Omit, name)
}

func (r *Rules) isKey(path record.Path) bool { return len(path) == 1 && path[0] == r.Key }

// acceptsStored reports whether AcceptStored names a field, or an object that it is in.
func (r *Rules) acceptsStored(path record.Path) bool {
	return slices.ContainsFunc(r.AcceptStored, func(name string) bool { return strings.HasPrefix(path.String()+".", name+".") })
}

// shapeAt returns what a row can hold at a path, or nil.
func (r *Rules) shapeAt(path record.Path) record.Shape {
	shape := r.Shape
	for _, name := range path {
		if shape == nil {
			break
		}
		shape = shape.Field(name)
	}
	return shape
}

// agrees reports whether a row's value stands for the server's.
func (r *Rules) agrees(path record.Path, wanted, stored json.RawMessage) bool {
	switch {
	case record.Equal(wanted, stored), record.IsBlank(wanted) && record.IsBlank(stored):
		return true
	case r.isKey(path):
		return record.Key(wanted) == record.Key(stored)
	}
	shape := r.shapeAt(path)
	return shape != nil && record.Equal(wanted, shape.Read(stored))
}

// stillApplies reports whether a row has the value that one of its cells was held with.
func (r *Rules) stillApplies(h Hold, wanted record.Fields) bool {
	if h.Path == nil || r.shapeAt(h.Path) == nil {
		return false
	}
	value := wanted.At(h.Path)
	omitted, _ := r.shapeAt(h.Path).Omitted()
	return hashMatches(h.Cell, value) || value == nil && hashMatches(h.Cell, omitted)
}

// describe returns a record with its id and key, and without its write-only fields.
func (r *Rules) describe(data json.RawMessage) (*Record, record.Fields) {
	fields := record.Parse(data)
	for _, name := range r.WriteOnly {
		if fields[name] != nil {
			delete(fields, name)
			data = record.Encode(fields)
		}
	}
	rec := &Record{ID: record.Plain(fields[r.IDField]), Key: record.Key(fields[r.Key]), JSON: data}
	if rec.ID == "" {
		rec.ID = noID + rec.Key
	}
	return rec, fields
}

func (r *Rules) idOf(data json.RawMessage) string {
	rec, _ := r.describe(data)
	return rec.ID
}

// RecordIn returns the record that a response is or wraps, or nil for something like {"ok": true}.
// Old is an earlier copy of it. For a create there is none, and the record may be only an id or a key.
func (r *Rules) RecordIn(response, old json.RawMessage, sent record.Fields) json.RawMessage {
	was := record.Parse(old)
	rec, fields := r.describe(record.In(response, r.IDField, r.Key, was.Text(r.IDField), sent))
	switch {
	case fields[r.Key] == nil && (old != nil || fields[r.IDField] == nil):
		return nil
	case fields[r.IDField] == nil && was[r.IDField] != nil:
		fields[r.IDField] = was[r.IDField]
		return record.Encode(fields)
	}
	return rec.JSON
}

// NewListing indexes the records of a listing that began at a time.
func (r *Rules) NewListing(items []json.RawMessage, at time.Time) *Listing {
	l := &Listing{At: at, byID: make(map[string]*Record, len(items)), fields: map[string]int{}}
	for _, data := range items {
		rec, fields := r.describe(data)
		rec.At = at
		l.add(rec)
		for name := range fields {
			l.fields[name]++
		}
	}
	l.byFold = sync.OnceValue(l.indexByFold)
	l.values = sync.OnceValue(l.countValues)
	return l
}

// Shared returns how many of a section's records are listed, with the same id and key.
func (r *Rules) Shared(l *Listing, s *Section) (n int) {
	for _, e := range s.Entries {
		old, _ := r.describe(e.Record)
		if listed := l.byID[old.ID]; listed != nil && listed.Key == old.Key {
			n++
		}
	}
	return n
}

// identify works out what an entry does not store.
func (r *Rules) identify(e *Entry, had, was record.Fields) {
	e.id = record.Plain(was[r.IDField])
	if e.id == "" {
		e.id = noID + record.Key(was[r.Key])
	}
	e.key = record.Key(was[r.Key])
	if had[r.Key] != nil {
		e.key = record.Key(had[r.Key])
	}
}

// identified returns a stored entry, ready for use.
func (r *Rules) identified(e *Entry) *Entry {
	if e == nil {
		return nil
	}
	return e.with(func(e *Entry) { r.identify(e, e.Row, record.Parse(e.Record)) })
}

// identifiedBy is identified, given a reading that has the same bytes as the entry's record, or
// nil. Most records are unchanged, and so need not be parsed again or held twice.
func (r *Rules) identifiedBy(e *Entry, same *Record) *Entry {
	if same == nil || e.Row[r.Key] != nil {
		return r.identified(e)
	}
	return e.with(func(e *Entry) {
		e.Record = same.JSON
		e.id = same.ID
		e.key = same.Key
	})
}

// newEntry returns the entry of a record whose row has these values.
func (r *Rules) newEntry(data json.RawMessage, rowID string, had record.Fields) *Entry {
	e := &Entry{Record: data}
	was := record.Parse(data)
	e.setRow(had, was)
	r.identify(e, had, was)
	return e.withRowID(rowID)
}

// withValues returns the entry with other values of the row and of the record.
func (r *Rules) withValues(e *Entry, had, was record.Fields) *Entry {
	rowID := e.rowID()
	altered := e.with(func(e *Entry) {
		if !maps.EqualFunc(was, record.Parse(e.Record), func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			e.Record = record.Encode(was)
		}
		e.setRow(had, was)
		r.identify(e, had, was)
	})
	return altered.withRowID(rowID)
}

// agree returns the entry with the agreements entered, and without the holds that they end.
// Of a secret that the server hides it keeps only a hash.
func (r *Rules) agree(e *Entry, agreements []agreement) *Entry {
	if len(agreements) == 0 {
		return e
	}
	had, was := e.values()
	holds := slices.Clone(e.Holds)
	hashes := map[string]string{}
	for _, a := range agreements {
		switch {
		case looksSecret(r, a.path, a.row) && !isShown(a.stored):
			hashes[a.path[0]] = saltedHash(a.row)
			a.row = placeholder
		case e.Secrets[a.path[0]] != "" && !record.IsMask(a.row): // The hash is of an earlier value.
			hashes[a.path[0]] = ""
		}
		had.Set(a.path, a.row)
		was.Set(a.path, a.stored)
		holds = slices.DeleteFunc(holds, func(h Hold) bool { return slices.Equal(h.Path, a.path) })
	}
	return r.withValues(e, had, was).withHolds(holds).withSecrets(hashes)
}

// hideSecrets replaces by a hash each value that was stored before its field became write-only.
func (r *Rules) hideSecrets(e *Entry) *Entry {
	if r.WriteOnly == nil {
		return e
	}
	had, was := e.values()
	hashes := map[string]string{}
	found := false
	for _, name := range r.WriteOnly {
		found = found || had[name] != nil || was[name] != nil
		if !record.IsEmpty(had[name]) && !record.IsMask(had[name]) {
			hashes[name] = saltedHash(had[name])
		}
		delete(had, name)
		delete(was, name)
	}
	if !found {
		return e
	}
	return r.withValues(e, had, was).withSecrets(hashes)
}

// upgrade gives an entry of format 1 the fields that its row has now. So a cell that is
// empty now counts as always empty, and the first sync after an upgrade clears nothing.
func (r *Rules) upgrade(e *Entry, wanted record.Fields) *Entry {
	had, was := e.values()
	upgraded := r.withValues(e, prune(had, wanted, r.Shape), was)
	return upgraded.with(func(e *Entry) { e.Format1 = false })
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
