package bulk

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
)

// The actions of a [Merge] that are not writes.
const (
	ActionConflict Action = "conflict" // both sides have changed the record
	ActionKeep     Action = "keep"     // it differs, and stays as the server has it
	ActionNote     Action = "note"     // the server has normalised a value that was sent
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
	// Note says in words what has happened to a record that is not written.
	Note string
}

// A Field is one field of an [Edit]. A value is nil where the field is absent.
type Field struct {
	Name string `json:"field"`
	// Base is the value when both sides last agreed. Only a conflict has it.
	Base json.RawMessage `json:"base,omitzero"`
	// Old is the server's value, and New the wanted one.
	Old json.RawMessage `json:"old,omitzero"`
	New json.RawMessage `json:"new,omitzero"`
}

func editOf(ch *merge.Change) Edit {
	e := Edit{Action: Action(ch.Action), Row: ch.Row, Path: ch.Collection.Path(), Key: ch.Key, Note: ch.Note}
	for _, f := range ch.Fields {
		if ch.Action != merge.Conflict {
			f.Base = nil
		}
		e.Fields = append(e.Fields, Field(f))
	}
	return e
}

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
		switch ours, theirs := merge.Show(f.New), merge.Show(f.Old); e.Action {
		case ActionCreate:
			b.WriteString(ours)
		case ActionUpdate:
			b.WriteString(theirs + " -> " + ours)
		case ActionConflict:
			if f.Base != nil {
				b.WriteString("was " + merge.Show(f.Base) + ", ")
			}
			b.WriteString("yours " + ours + ", theirs " + theirs)
		default:
			b.WriteString(ours + " -> " + theirs)
		}
	}
	return b.String()
}
