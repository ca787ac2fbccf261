package merge

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A Write is what the history keeps of a request, from before it leaves. It holds no write-only value.
type Write struct {
	ID     string       `json:"id"`
	Run    string       `json:"run"`
	Time   time.Time    `json:"time"`
	Action Action       `json:"action"`
	Path   string       `json:"path"`
	Params route.Params `json:"params,omitzero"`
	Key    string       `json:"key"`
	RowID  string       `json:"row_id,omitzero"`

	Old  json.RawMessage `json:"old,omitzero"`  // the whole record
	Base *Entry          `json:"base,omitzero"` // and its base
	Sent record.Fields   `json:"sent,omitzero"` // the top-level fields that are set
	// Edits has the row's changes, if they are not simply the fields of Sent.
	Edits []Edit `json:"edits,omitzero"`
	// Secrets has a salted hash of each write-only value that is sent, or "" if it is cleared.
	// In the history it also has those that [Conceal] has taken out of Sent.
	Secrets map[string]string `json:"secrets,omitzero"`
	// Similar has the ids of the records that had a key near a create's before it was sent.
	Similar []string `json:"similar,omitzero"`

	// An undo's write names the record that it puts back, and the base that this then gets.
	Reverses string `json:"reverses,omitzero"`
	Restores *Entry `json:"restores,omitzero"`
	// LeftOut has the fields of a deleted record that this create does not put back, and a later undo may.
	LeftOut record.Fields `json:"left_out,omitzero"`

	Result `json:"-"`
	// These come from the write's run: the sync that it is part of, or those that it undoes.
	Sync   string   `json:"-"`
	Undoes []string `json:"-"`

	round  int      // only readings of this round or a later one can show the write
	before *Listing // the one that it was planned from, unless that was in an earlier run
}

// An Edit is a row's new value at a path. It is nil if a key is removed.
type Edit struct {
	Path record.Path     `json:"path"`
	Row  json.RawMessage `json:"row,omitzero"`
}

// A Result is what came of a write. A later one adds to it.
type Result struct {
	Of     string          `json:"of"`
	State  State           `json:"state,omitzero"`
	Record json.RawMessage `json:"record,omitzero"` // as the write left it
	// Until is when a reading is sure to show the write, if it was applied.
	Until time.Time `json:"until,omitzero"`
	// Settled means that a reading has shown what the write did, and Partial that this was not all that it should.
	Settled bool `json:"settled,omitzero"`
	Partial bool `json:"partial,omitzero"`
}

// A State says whether a write was applied. It is empty while that is unknown.
type State string

// The states of a write.
const (
	Applied    State = "applied"
	NotApplied State = "not_applied"
	Unclear    State = "unclear" // and no reading will tell
)

// addFields fills in what a write sends, and returns the write-only values, which it must not hold.
func addFields(c *Collection, w *Write, fields []Field) (secrets record.Fields) {
	old := record.Parse(w.Old)
	w.Sent = record.Fields{}
	secrets = record.Fields{}
	isPlain := true
	for _, f := range fields {
		name := f.Path[0]
		value := f.New
		if value == nil && (len(f.Path) == 1 || c.mergesObjects) {
			value = record.Null
		}
		if slices.Contains(c.WriteOnly, name) {
			secrets[name] = value
			continue
		}
		if len(f.Path) > 1 && w.Sent[name] == nil { // The server's object, with our changes laid over it.
			w.Sent.Set(f.Path[:1], old[name])
		}
		w.Sent.Set(f.Path, value)
		w.Edits = append(w.Edits, Edit{f.Path, f.row})
		isPlain = isPlain && len(f.Path) == 1 && string(f.row) == string(value)
	}
	if isPlain {
		w.Edits = nil
	}
	for name, value := range secrets {
		if w.Secrets == nil {
			w.Secrets = map[string]string{}
		}
		w.Secrets[name] = ""
		if !record.IsEmpty(value) {
			w.Secrets[name] = saltedHash(value)
		}
	}
	return secrets
}

// Changes returns the row's changes that a create or an update carried.
func (w *Write) Changes() []Edit {
	if len(w.Edits) > 0 {
		return w.Edits
	}
	var edits []Edit
	for _, name := range record.Names(w.Sent) {
		edits = append(edits, Edit{record.Path{name}, w.Sent[name]})
	}
	return edits
}

// AsChange returns the write as a plan would show it, with no collection. A delete has the old record's fields.
func (w *Write) AsChange() *Change {
	ch := &Change{Action: w.Action, Key: w.Key}
	if w.State != Applied {
		ch.Why = errors.New("it is not known whether this was applied")
	}
	old := record.Parse(w.Old)
	for _, edit := range w.Changes() {
		ch.Fields = append(ch.Fields, Field{Path: edit.Path, Old: old.At(edit.Path), New: w.Sent.At(edit.Path)})
	}
	for _, name := range slices.Sorted(maps.Keys(w.Secrets)) {
		ch.Fields = append(ch.Fields, Field{Path: record.Path{name}, secret: true})
	}
	if w.Action == Delete {
		for _, name := range record.Names(old) {
			ch.Fields = append(ch.Fields, Field{Path: record.Path{name}, Old: old[name]})
		}
	}
	return ch
}

// intended returns the record as the write should have left it.
func (w *Write) intended() json.RawMessage {
	fields := record.Parse(w.Old).Clone()
	maps.Copy(fields, w.Sent)
	return record.Encode(fields)
}

// latestCopy returns the best copy of the record after the write, which gives its path.
func (w *Write) latestCopy() json.RawMessage {
	fields := record.Parse(w.intended())
	maps.Copy(fields, record.Parse(w.Record))
	return record.Encode(fields)
}

// remainder returns what is left of a sync's delete once this create has restored part of
// the record. That is as if the sync had only emptied the fields which the create left out.
func (w *Write) remainder(sync string) *Write {
	whole := record.Parse(w.Record)
	emptied := record.Fields{}
	for name, value := range w.LeftOut {
		whole[name] = value
		emptied[name] = record.Null
	}
	return &Write{
		Action: Update, Path: w.Path, Key: w.Key, Sync: sync,
		Old: record.Encode(whole), Base: w.Restores, Sent: emptied,
		Result: Result{State: Applied, Record: w.Record},
	}
}
