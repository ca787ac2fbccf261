package merge

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/shared"
)

// An Entry is a record and its row, as they were when each field last agreed. Only a
// record that has had a row has one. An entry is never changed, only replaced, so that
// a write and a version can keep the old one.
type Entry struct {
	Record json.RawMessage `json:"record"`
	// The row's values are the record's, less NotInRow, and with Row laid over them.
	Row      record.Fields `json:"row,omitzero"`
	NotInRow []string      `json:"not_in_row,omitzero"`
	// RowID is the id that the row had, if that was not the record's.
	RowID *string `json:"row_id,omitzero"`
	// Secrets has a salted hash of each write-only value that was sent.
	Secrets map[string]string `json:"secrets,omitzero"`
	Holds   []Hold            `json:"holds,omitzero"`

	NoRow   bool `json:"no_row,omitzero"`  // the row has been removed
	Gone    bool `json:"gone,omitzero"`    // the server has said that the record is deleted
	Created bool `json:"created,omitzero"` // by a sync, so what the row lacked were defaults, and nobody's work

	// Format1 means that it is not known which fields the row had, and Unsure that it is
	// not even known whether there was a row. Only a base of format 1 leaves such entries.
	Format1 bool `json:"format_1,omitzero"`
	Unsure  bool `json:"unsure,omitzero"`

	id, key string // the record's id, and the row's key
}

// A Hold is a conflict that no comparison would find again, so the base remembers it.
type Hold struct {
	Why Why `json:"why"`
	// Path is the field, and Cell a salted hash of the row's value there. The hold ends
	// when that changes. A hold on a whole row has neither.
	Path record.Path `json:"path,omitzero"`
	Cell string      `json:"cell,omitzero"`
	// Stored is what the server had in place of a value that was sent.
	Stored json.RawMessage `json:"stored,omitzero"`
	// Suspect is the id of a record that may be the row's.
	Suspect string `json:"suspect,omitzero"`
}

// Why is the cause of a [Hold].
type Why string

// The causes.
const (
	OlderCopy  Why = "older_copy"  // the file may be one
	NotStored  Why = "not_stored"  // the value was sent, and the server has another
	MayExist   Why = "may_exist"   // the row may have a record under another key
	NeverShown Why = "never_shown" // the row's create may have arrived, though the server has not shown its record
)

// covers reports whether the hold is on a field, or on an object that it is in.
func (h Hold) covers(path record.Path) bool { return h.Path != nil && hasPrefix(path, h.Path) }

// err says why a row is held.
func (h Hold) err() error {
	switch h.Why {
	case NeverShown:
		return errNeverShown
	case NotStored:
		return fmt.Errorf("an earlier sync sent this value, and the server has another; %w", remedyNotStored(h.Stored))
	}
	return errOlderCopy
}

func hasPrefix(path, prefix record.Path) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// saltedHash hides a value, and lets [hashMatches] recognise it.
func saltedHash(value json.RawMessage) string { return hashWith(rand.Text()[:12], value) }

func hashMatches(hash string, value json.RawMessage) bool {
	salt, _, _ := strings.Cut(hash, ":")
	return hash == hashWith(salt, value)
}

func hashWith(salt string, value json.RawMessage) string {
	return salt + ":" + shared.Digest(salt, string(record.Canonical(value)))
}

// FromFormat1 marks an entry that an earlier release stored. Its first sync of a file with
// no ids gave every listed record an entry, which looks just like that of a removed row.
func (e *Entry) FromFormat1() {
	e.Format1 = true
	e.Unsure = e.NoRow && e.Row == nil && e.RowID != nil && *e.RowID == ""
}

// values returns what the row had and what the record had. The caller may change both.
func (e *Entry) values() (had, was record.Fields) {
	was = record.Parse(e.Record)
	had = was.Clone()
	for _, name := range e.NotInRow {
		delete(had, name)
	}
	maps.Copy(had, e.Row)
	return had, was
}

func (e *Entry) rowID() string {
	if e.RowID != nil {
		return *e.RowID
	}
	return e.id
}

// with returns a copy of the entry that change has altered.
func (e *Entry) with(change func(*Entry)) *Entry {
	altered := *e
	change(&altered)
	return &altered
}

// withRowID returns the entry of a row that has this id.
func (e *Entry) withRowID(id string) *Entry {
	if e.rowID() == id {
		return e
	}
	return e.with(func(e *Entry) {
		e.RowID = &id
		if id == e.id {
			e.RowID = nil
		}
	})
}

// setRow stores the row's values as their differences from the record's.
func (e *Entry) setRow(had, was record.Fields) {
	e.Row = nil
	for name, value := range had {
		if was[name] == nil || !record.Identical(value, was[name]) {
			if e.Row == nil {
				e.Row = record.Fields{}
			}
			e.Row[name] = value
		}
	}
	e.NotInRow = nil
	for name := range was {
		if had[name] == nil {
			e.NotInRow = append(e.NotInRow, name)
		}
	}
	slices.Sort(e.NotInRow)
}

// An agreement says that a row's value at a path is stored as another, or as the same.
type agreement struct {
	path        record.Path
	row, stored json.RawMessage
}

func (e *Entry) withHolds(holds []Hold) *Entry {
	if len(holds) == 0 && e.Holds == nil {
		return e
	}
	return e.with(func(e *Entry) { e.Holds = append([]Hold(nil), holds...) })
}

func (e *Entry) withHold(h Hold) *Entry { return e.withHolds(append(slices.Clip(e.Holds), h)) }

// withSecrets returns the entry with more hashes. An empty one removes its field's.
func (e *Entry) withSecrets(hashes map[string]string) *Entry {
	if len(hashes) == 0 {
		return e
	}
	secrets := map[string]string{}
	maps.Copy(secrets, e.Secrets)
	maps.Copy(secrets, hashes)
	maps.DeleteFunc(secrets, func(_, hash string) bool { return hash == "" })
	return e.with(func(e *Entry) { e.Secrets = secrets })
}

// prune returns the values of had that wanted has too, at any depth, as a row would hold them.
func prune(had, wanted record.Fields, shape record.Shape) record.Fields {
	kept := record.Fields{}
	for name, value := range wanted {
		field := shape.Field(name)
		switch {
		case field == nil:
		case record.IsObject(value) && record.IsObject(had[name]):
			kept[name] = record.Encode(prune(record.Parse(had[name]), record.Parse(value), field))
		default:
			kept.Set(record.Path{name}, field.Read(had[name]))
		}
	}
	return kept
}
