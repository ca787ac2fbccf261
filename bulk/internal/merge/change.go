package merge

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/internal/plain"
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

// IsWrite reports whether the action takes a request.
func (a Action) IsWrite() bool { return a == Create || a == Update || a == Delete }

// A Change is a difference between a row and a record, and what is to be done about it.
type Change struct {
	Action Action
	Row    int // 0 if there is none
	Key    string
	Fields []Field
	// Why says what has happened to a record that is not written, and what can be done about it.
	Why error

	Collection *Collection
	Record     *Record // nil if there is none
	// After is the change that must first free this one's key, and FreesKey marks such a change.
	After    *Change
	FreesKey bool
	// Unwanted marks a record that stays, though no row has it.
	Unwanted bool

	// What the change is about: a row, a record's part in an undo, or else only its Record.
	match    *match
	reversal *reversal
	// remnant names something that no undo can reverse, if the change only reports that.
	remnant string

	entry   *Entry        // the record's, or the one that it will get
	forced  bool          // it is a delete that would otherwise be a conflict
	leftOut record.Fields // of a deleted record that the server refuses to take whole
}

// A Field is a value that differs. Old is the server's, New the one to send, and Base the
// row's at the last sync. Each is nil where the field is absent.
type Field struct {
	Path           record.Path
	Base, Old, New json.RawMessage

	row    json.RawMessage // New, without the fields that a list's elements keep from the server
	secret bool
	forced bool // it replaces a value that the user never had
}

// IsSecret reports whether the row's values must not be shown. A server that masks a value takes it for a secret.
func (f Field) IsSecret() bool { return f.secret || record.IsMask(f.Old) }

// Shown returns the field with each secret value replaced by the text "(hidden)".
func (f Field) Shown() Field {
	if f.IsSecret() {
		f.Base = nil
		f.New = hidden
	}
	f.Base = hideSecret(f.Path, f.Base)
	f.Old = hideSecret(f.Path, f.Old)
	f.New = hideSecret(f.Path, f.New)
	return f
}

var hidden = json.RawMessage(`"(hidden)"`)

// hideSecret replaces a value that its field's name shows to be a secret. A mask gives nothing away.
func hideSecret(path record.Path, value json.RawMessage) json.RawMessage {
	if value != nil && record.HoldsSecret(path[len(path)-1], value) && !record.IsMask(value) {
		return hidden
	}
	return value
}

// Subject names what the change is about, alike in every plan of one run.
func (ch *Change) Subject() string {
	switch {
	case ch.match != nil:
		return ch.Collection.Path + " row " + ch.Key
	case ch.remnant != "":
		return ch.Collection.Path + " " + ch.remnant
	case ch.reversal != nil:
		return Subject(ch.Collection.Path, ch.reversal.id)
	}
	return Subject(ch.Collection.Path, ch.Record.ID)
}

// Subject names a record among those of all collections.
func Subject(path, id string) string { return path + " record " + id }

func (ch *Change) becomeConflict(why error, fields []Field) {
	ch.Action = Conflict
	ch.Why = why
	ch.Fields = fields
}

func (ch *Change) sets(path record.Path) bool {
	return slices.ContainsFunc(ch.Fields, func(f Field) bool { return slices.Equal(f.Path, path) })
}

// waitsForItself reports whether a chain of at most n changes leads back to this one.
func (ch *Change) waitsForItself(n int) bool {
	next := ch.After
	for ; next != nil && next != ch && n > 0; n-- {
		next = next.After
	}
	return next == ch
}

// Recheck decides about the change's row or record again, by the latest readings. It returns
// a write, a conflict, or nil if there is nothing to do. If it first needs the record
// read by its id, it reports that.
func (ch *Change) Recheck() (latest *Change, needsFetch bool) {
	var p Plan
	c := ch.Collection
	switch {
	case ch.match != nil:
		planRow(c, &p, ch.match)
	case ch.reversal != nil:
		planReversal(c, &p, ch.reversal)
	case c.Record(ch.Record.ID) != nil:
		planUnwanted(c, &p, c.Record(ch.Record.ID))
	case c.isUnread(ch.Record.ID):
		return nil, true
	}
	for _, found := range p.Changes {
		if found.Action.IsWrite() || found.Action == Conflict && found.remnant == "" {
			latest = found
		}
	}
	return latest, p.Unread != nil
}

// Within reports whether a change does no more than an earlier plan's. What the user has
// forced holds only for the values that the plan showed.
func (ch *Change) Within(planned *Change) bool {
	if ch.Action != planned.Action {
		return false
	}
	if ch.forced {
		c := ch.Collection
		return len(c.othersWork(record.Parse(planned.Record.JSON), ch.Record, c.columnsOf(ch.entry))) == 0
	}
	for _, f := range ch.Fields {
		wasPlanned := func(p Field) bool { return slices.Equal(p.Path, f.Path) && (!f.forced || record.Equal(p.Old, f.Old)) }
		if !slices.ContainsFunc(planned.Fields, wasPlanned) {
			return false
		}
	}
	return true
}

// Fingerprint spells out a write, and the values that it replaces.
func (ch *Change) Fingerprint() string {
	words := []string{string(ch.Action), ch.Subject()}
	for _, f := range ch.Fields {
		words = append(words, f.Path.String())
		if !f.IsSecret() {
			words = append(words, Show(f.New), Show(f.Old))
		}
	}
	if ch.Record != nil {
		words = append(words, ch.Record.ID)
	}
	if ch.Action == Delete {
		old := record.Parse(ch.Record.JSON)
		isColumn := ch.Collection.columnsOf(ch.entry)
		for _, name := range record.Names(old) {
			if isColumn(Field{Path: record.Path{name}}) || !isNumberOrTime(old[name]) {
				words = append(words, name, Show(old[name]))
			}
		}
	}
	return shared.Digest(words...)
}

// ResendsValues reports whether an update sends back parts of the server's objects or lists.
func (ch *Change) ResendsValues() bool {
	return slices.ContainsFunc(ch.Fields, func(f Field) bool {
		return len(f.Path) > 1 || record.IsObject(f.Old) || record.IsList(f.Old)
	})
}

// HasUnlistedField reports whether the change's reading may say nothing of a column, or of a field in the base.
func (ch *Change) HasUnlistedField() bool {
	c := ch.Collection
	names := c.Columns
	if ch.entry != nil {
		names = slices.Concat(names, record.Names(record.Parse(ch.entry.Record)))
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return c.isUnlisted(ch.Record, name) && !slices.Contains(c.WriteOnly, name)
	})
}

// Write returns the history's entry for a change, and the body of its request. If whole is
// set, an update's body is the server's record with the changes laid over it.
func (ch *Change) Write(whole bool) (w *Write, body record.Fields) {
	c := ch.Collection
	w = &Write{ID: rand.Text()[:12], Action: ch.Action, Path: c.Path, Params: c.Params, Key: ch.Key, Base: ch.entry, before: c.listing}
	w.Of = w.ID
	if ch.match != nil {
		w.RowID = ch.match.row.ID
	}
	if ch.reversal != nil {
		w.Reverses = ch.reversal.id
		w.Restores = restoredEntry(c, ch.reversal)
		w.LeftOut = ch.leftOut
	}
	if ch.Action == Create {
		for _, rec := range c.listing.byFold()[fold(ch.Key)] {
			w.Similar = append(w.Similar, rec.ID)
		}
	} else {
		w.Old = ch.Record.JSON
	}
	if ch.Action == Delete {
		return w, nil
	}

	secrets := addFields(c, w, ch.Fields)
	body = record.Fields{}
	if whole && ch.Action == Update {
		body = ch.wholeRecord()
	}
	maps.Copy(body, w.Sent)
	maps.Copy(body, secrets)
	return w, body
}

// wholeRecord returns what a PUT must send in order to change nothing. For a write-only
// field that is the row's value, as the server gives back at most a mask.
func (ch *Change) wholeRecord() record.Fields {
	c := ch.Collection
	body := record.Parse(ch.Record.JSON)
	for _, name := range c.Omit {
		if name != c.Key {
			delete(body, name)
		}
	}
	if ch.match == nil {
		return body
	}
	wanted := ch.match.row.Fields()
	for _, name := range c.WriteOnly {
		if c.compares(name) && !record.IsMask(wanted[name]) {
			body.Set(record.Path{name}, wanted[name])
		}
	}
	return body
}

// CheckMasks returns the conflict of a change whose request would have a body with a masked secret, or nil.
func (ch *Change) CheckMasks(body record.Fields) error {
	names := record.MaskedSecrets(body)
	if names == nil || ch.Collection.ForceConflicts {
		return nil
	}
	return errWouldSendMask(names)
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

// Show returns a value for a message, with text in any script readable.
func Show(value json.RawMessage) string {
	switch {
	case value == nil:
		return "(absent)"
	case !record.IsObject(value) && !record.IsList(value) && !slices.Contains(value, '\\'):
		return plain.Line(string(value))
	}
	return plain.Line(string(record.Readable(value)))
}
