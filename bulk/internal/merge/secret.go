package merge

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/harborkit/harborkit/internal/record"
)

// A password may be synced before anybody has named its field as write-only. So the base
// and the history keep only a hash of such a value, unless the server itself shows it.

// placeholder stands in the base for a value of which only the hash is kept.
var placeholder = json.RawMessage(`"********"`)

// looksSecret reports whether a value is text in a top-level field with a name such as "password".
func looksSecret(r *Rules, path record.Path, value json.RawMessage) bool {
	isTopLevelText := len(path) == 1 && !r.isKey(path) && record.IsText(value)
	return isTopLevelText && record.HoldsSecret(path[0], value) && !record.IsMask(value)
}

// isShown reports whether the server gives a value back, and not a mask or nothing.
func isShown(stored json.RawMessage) bool { return !record.IsBlank(stored) && !record.IsMask(stored) }

// Conceal returns a write as the history is to keep it: with a hash in place of each value
// that looks like a secret, unless the old record shows that field.
func Conceal(r *Rules, w *Write) *Write {
	concealed := *w
	for name, value := range w.Sent {
		path := record.Path{name}
		if !looksSecret(r, path, value) || isShown(record.Parse(w.Old)[name]) {
			continue
		}
		hashes := map[string]string{name: saltedHash(value)}
		maps.Copy(hashes, concealed.Secrets)
		concealed.Secrets = hashes
		concealed.Sent = concealed.Sent.Clone()
		delete(concealed.Sent, name)
		concealed.Edits = slices.DeleteFunc(slices.Clone(concealed.Edits), func(e Edit) bool { return slices.Equal(e.Path, path) })
	}
	return &concealed
}

// ConcealResponse returns a write's result without the values that [Conceal] takes out. A server
// may echo a password that it never shows again, so only a reading can tell that it is no secret.
func ConcealResponse(r *Rules, w *Write) *Result {
	result := w.Result
	for name := range Conceal(r, w).Secrets {
		if fields := record.Parse(result.Record); isShown(fields[name]) {
			delete(fields, name)
			result.Record = record.Encode(fields)
		}
	}
	return &result
}

// standIn returns what counts as a write's record where no reading has it: what was sent and the
// response, without the secrets that only the request had.
func standIn(r *Rules, w *Write, at time.Time) *Record {
	rec, _ := r.describe(Conceal(r, w).latestCopy())
	rec.At = at
	rec.Fetched = true
	return rec
}

// Reveal reverses [Conceal] for each value that a copy of the write's record shows.
func Reveal(w *Write, stored json.RawMessage) {
	for name, hash := range w.Secrets {
		value := record.Parse(stored)[name]
		if isShown(value) && hashMatches(hash, value) {
			w.reveal(name, value)
		}
	}
}

// revealFromRow reverses [Conceal] for each value that the write's row still has. An earlier
// run's write can then be verified like any other, even if the server has respelled the value.
func revealFromRow(c *Collection, w *Write) {
	for name, hash := range w.Secrets {
		if slices.Contains(c.WriteOnly, name) || slices.Contains(c.Omit, name) {
			continue
		}
		i := slices.IndexFunc(c.Rows, func(row Row) bool { return row.Key == w.Key })
		if i < 0 {
			return
		}
		if value := c.Rows[i].Fields()[name]; hashMatches(hash, value) {
			w.reveal(name, value)
		}
	}
}

// revealAsStored takes each concealed value of a settled write to be what the server made
// of it, if the server shows that. An undo needs to know no more.
func revealAsStored(w *Write) {
	for name := range w.Secrets {
		if value := record.Parse(w.Record)[name]; isShown(value) {
			w.reveal(name, value)
		}
	}
}

// reveal moves a field from the write's secrets to what it has sent.
func (w *Write) reveal(name string, value json.RawMessage) {
	delete(w.Secrets, name)
	w.Sent = w.Sent.Clone()
	w.Sent[name] = value
	if len(w.Edits) > 0 {
		w.Edits = append(w.Edits, Edit{record.Path{name}, value})
	}
}
