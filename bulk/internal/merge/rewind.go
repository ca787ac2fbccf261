package merge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// A rewind takes a copy of a record back through the writes of a reversal, newest first.
type rewind struct {
	*Collection
	rec       *Record       // as it is on the server, or nil
	state     record.Fields // as it was before the writes so far, or nil if it did not exist
	why       error         // of the first conflict
	conflicts []Field
	secrets   map[string]string // by name, the write-only fields that were set, and whose old values nobody knows
}

func newRewind(c *Collection, r *reversal) *rewind {
	b := &rewind{Collection: c, rec: c.Record(r.id), secrets: map[string]string{}}
	if b.rec != nil {
		b.state = record.Parse(b.rec.JSON)
	}
	for _, w := range slices.Backward(r.writes) {
		b.step(w)
	}
	return b
}

func (b *rewind) step(w *Write) {
	switch {
	case w.Action == Delete && b.state == nil:
		b.state = record.Parse(w.Old)
		if w.Base != nil {
			maps.Copy(b.secrets, w.Base.Secrets)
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
	maps.Copy(b.secrets, w.Secrets)
	edits := w.Changes()
	for _, f := range differences(nil, record.Parse(w.Old), record.Parse(w.Record)) {
		if !touches(edits, f.Path) || !b.compares(f.Path[0]) {
			continue
		}
		before := f.Base
		after := f.Old
		now := b.state.At(f.Path)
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
		ch.Action = Delete
		ch.Key = b.rec.Key
		ch.forced = b.why != nil
	default:
		for _, f := range differences(nil, record.Parse(b.rec.JSON), b.state) {
			isOutsideTime := b.isOutsideTime(f.Path, f.Base) || b.isOutsideTime(f.Path, f.Old)
			if b.maySend(f.Path[0]) && !isOutsideTime {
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
		value := b.state[name]
		path := record.Path{name}
		switch {
		case !b.maySend(name), record.IsNull(value):
		case record.IsMask(value) && record.HoldsSecret(name, value):
			b.secrets[name] = ""
		case b.isOutsideTime(path, value):
			times = append(times, name)
		default:
			ch.Fields = append(ch.Fields, Field{Path: path, New: value, row: value})
		}
	}
	if times != nil {
		ch.Why = fmt.Errorf("without the old %s, as a time outside the synced fields may be the server's own", plain.QuoteAll(times))
	}
}

// maySend reports whether an undo may send a top-level field.
func (b *rewind) maySend(name string) bool {
	return name == b.Key || name != b.IDField && !slices.Contains(b.Unsent, name)
}

// isOutsideTime reports a time outside the file's columns, such as created_at.
func (b *rewind) isOutsideTime(path record.Path, value json.RawMessage) bool {
	return record.IsTime(value) && b.shapeAt(path) == nil
}
