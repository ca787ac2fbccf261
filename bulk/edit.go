package bulk

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
)

// The actions of a [Merge] that are not writes.
const (
	ActionConflict Action = "conflict" // writing it might lose somebody's work, so it is left
	ActionKeep     Action = "keep"     // it differs, and stays as the server has it
	ActionNote     Action = "note"     // something to know of a write, such as a value that the server respelled
)

// An Edit is what a [Merge] does about one record.
type Edit struct {
	Action Action
	// Row is the wanted record's place, from 1, or its row in a spreadsheet. It is 0 if there is none.
	Row int
	// Path is the record's collection.
	Path, Key string
	// Fields is what a create sends, or else what differs, sorted by name.
	Fields []Field
	// Note says in words what has happened to a record that is not written, and what can be done about it.
	Note string

	why error
}

// A Field is one field of an [Edit]. A value is nil where the field is absent, and a
// write-only one is "(hidden)".
type Field struct {
	// Name is dotted for a field inside an object, as in "theme.colour".
	Name string `json:"field"`
	// Base is the value when both sides last agreed. Only a conflict has it.
	Base json.RawMessage `json:"base,omitzero"`
	// Old is the server's value, and New the wanted one.
	Old json.RawMessage `json:"old,omitzero"`
	New json.RawMessage `json:"new,omitzero"`
}

func editOf(ch *merge.Change) Edit { return newEdit(ch.Collection.Path, ch) }

func newEdit(path string, ch *merge.Change) Edit {
	e := Edit{Action: Action(ch.Action), Row: ch.Row, Path: path, Key: ch.Key, why: ch.Why}
	if ch.Why != nil {
		e.Note = ch.Why.Error()
	}
	e.Fields = slices.Grow(e.Fields, len(ch.Fields))
	for _, f := range ch.Fields {
		f = f.Shown()
		shown := Field{Name: f.Path.String(), Old: f.Old, New: f.New}
		if ch.Action == merge.Conflict {
			shown.Base = f.Base
		}
		e.Fields = append(e.Fields, shown)
	}
	return e
}

// Err returns the Note as an error, or nil if there is none. That of a conflict wraps its remedy.
func (e Edit) Err() error { return e.why }

func edits(changes []*merge.Change) iter.Seq[Edit] {
	return func(yield func(Edit) bool) {
		for _, ch := range changes {
			if !yield(editOf(ch)) {
				return
			}
		}
	}
}

// String gives a line for the record and one for each field, safe to print on a terminal.
func (e Edit) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s %s in %s", e.Action, plain.Quote(e.Key), plain.Line(e.Path))
	if e.Note != "" {
		b.WriteString(": " + plain.Line(e.Note))
	}
	for _, f := range e.Fields {
		b.WriteString("\n  " + plain.Line(f.Name) + ": ")
		b.WriteString(f.describe(e.Action))
	}
	return b.String()
}

func (f Field) describe(action Action) string {
	ours := merge.Show(f.New)
	theirs := merge.Show(f.Old)
	switch {
	case action == ActionCreate:
		return ours
	case action == ActionDelete:
		return theirs
	case action == ActionUpdate:
		return theirs + " -> " + ours
	case action != ActionConflict:
		return ours + " -> " + theirs
	case f.Base != nil:
		return "was " + merge.Show(f.Base) + ", yours " + ours + ", theirs " + theirs
	}
	return "yours " + ours + ", theirs " + theirs
}
