package merge

import (
	"encoding/json"
	"slices"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/shared"
)

// An Action is what a sync does about a difference.
type Action string

// The first three are writes.
const (
	Create   Action = "create"
	Update   Action = "update"
	Delete   Action = "delete"
	Conflict Action = "conflict"
	Keep     Action = "keep"
	Note     Action = "note"
)

// A Change is a difference between a row and a record, and what is to be done about it.
type Change struct {
	Action Action
	Row    int // 0 if there is none
	Key    string
	Fields []Field
	Note   string

	Collection *Collection
	Record     *Record // nil if there is none
	// After is the change that must first free this one's key, and Frees marks such a change.
	After *Change
	Frees bool
	// Unwanted marks a record that stays, though no row has it.
	Unwanted bool

	hasRow bool
	rowID  string
	entry  *Entry
}

// Subject names what the change is about, alike in every plan of one sync.
func (ch *Change) Subject() string {
	if ch.hasRow {
		return ch.Collection.Path() + " row " + ch.Key
	}
	return ch.Collection.Path() + " record " + ch.Record.ID
}

// Within reports whether a change replaces nothing but what an earlier plan's would have.
func (ch *Change) Within(planned *Change) bool {
	return ch.Action == planned.Action && (ch.Action != Delete || planned.Allows(ch.Record.JSON)) && !slices.ContainsFunc(ch.Fields, func(f Field) bool {
		return !slices.ContainsFunc(planned.Fields, func(p Field) bool { return p.Name == f.Name && record.Equal(p.Old, f.Old) })
	})
}

// replaces returns the fields whose values an update or a delete would destroy. None stands for all.
func (ch *Change) replaces() (names []string) {
	if ch.Action == Delete {
		return ch.Collection.Columns
	}
	for _, f := range ch.Fields {
		names = append(names, f.Name)
	}
	return names
}

// Allows reports whether a later copy of the record still has the values that the change replaces.
func (ch *Change) Allows(now json.RawMessage) bool {
	return ch.Collection.changed(ch.Record.JSON, now, ch.replaces()) == nil
}

// AllowsFetched is Allows for a copy that may have fields which the listing leaves out.
func (ch *Change) AllowsFetched(now json.RawMessage) bool {
	c := ch.Collection
	return !slices.ContainsFunc(c.changed(ch.Record.JSON, now, ch.replaces()), func(f Field) bool { return c.listing.fields()[f.Name] })
}

// Fingerprint spells out a write, and the values that it replaces.
func (ch *Change) Fingerprint() string {
	words := []string{string(ch.Action), ch.Subject()}
	for _, f := range ch.Fields {
		words = append(words, f.Name, Show(f.New))
	}
	if ch.Record != nil {
		old := record.Parse(ch.Record.JSON)
		words = append(words, ch.Record.ID)
		for _, name := range slices.Sorted(slices.Values(ch.replaces())) {
			words = append(words, Show(old[name]))
		}
	}
	return shared.Digest(words...)
}

// A Field is one that differs. Old is the server's value and New the row's.
type Field struct {
	Name           string
	Base, Old, New json.RawMessage
}

func (ch *Change) sets(name string) bool {
	return slices.ContainsFunc(ch.Fields, func(f Field) bool { return f.Name == name })
}

// A Plan is what [Collection.Merge] finds, in one collection or several.
type Plan struct {
	Changes                       []*Change
	Unchanged, Keyless, Uncleared int
	Duplicates                    []string
}
