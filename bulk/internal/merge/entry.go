package merge

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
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

// newEntry returns the entry of a record whose row has these values.
func (r *Rules) newEntry(data json.RawMessage, rowID string, had record.Fields) *Entry {
	e := &Entry{Record: data}
	was := record.Parse(data)
	e.setRow(had, was)
	r.identify(e, had, was)
	return e.withRowID(rowID)
}

// An agreement says that a row's value at a path is stored as another, or as the same.
type agreement struct {
	path        record.Path
	row, stored json.RawMessage
}

// agree returns the entry with the agreements entered, and without the holds that they end.
func (r *Rules) agree(e *Entry, agreements []agreement) *Entry {
	if len(agreements) == 0 {
		return e
	}
	had, was := e.values()
	holds := slices.Clone(e.Holds)
	for _, a := range agreements {
		had.Set(a.path, a.row)
		was.Set(a.path, a.stored)
		holds = slices.DeleteFunc(holds, func(h Hold) bool { return slices.Equal(h.Path, a.path) })
	}
	return r.withValues(e, had, was).withHolds(holds)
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
