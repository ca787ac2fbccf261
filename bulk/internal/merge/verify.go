package merge

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// A verification compares each value that a write sent with what the server has.
type verification struct {
	*Collection
	write              *Write
	reading            *Record
	old, response, now record.Fields

	agreements []agreement // what the base is to hold
	holds      []Hold
	respelled  []Field
	err        error // names each value that has failed

	missing     bool // a value has not arrived, and may be sent again
	unexplained bool // and the server has neither it nor the old one
	tooEarly    bool // a later reading may still show it
	needsDetail bool // the reading may leave out its field
}

// A sentValue is one value of a write, and its other versions.
type sentValue struct {
	path               record.Path
	row, sent          json.RawMessage
	old, response, now json.RawMessage
}

func (s sentValue) child(name string) sentValue {
	at := func(value json.RawMessage) json.RawMessage { return record.Parse(value)[name] }
	return sentValue{s.path.Child(name), at(s.row), at(s.sent), at(s.old), at(s.response), at(s.now)}
}

func verify(c *Collection, w *Write, rec *Record) *verification {
	Reveal(w, rec.JSON)
	revealFromRow(c, w)
	v := &verification{Collection: c, write: w, reading: rec, old: record.Parse(w.Old), response: record.Parse(w.Record), now: record.Parse(rec.JSON)}
	for _, edit := range w.Changes() {
		path := edit.Path
		if c.isKey(path) || !slices.Contains(c.Omit, path[0]) {
			v.value(sentValue{path, edit.Row, w.Sent.At(path), v.old.At(path), v.response.At(path), v.now.At(path)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.Secrets)) {
		v.secret(name, w.Secrets[name])
	}
	return v
}

// secret decides about a value of which the write has only a hash, and which no reading shows.
func (v *verification) secret(name, hash string) {
	isConcealed := hash != "" && !slices.Contains(v.WriteOnly, name) && !slices.Contains(v.Omit, name)
	switch {
	case v.write.Action == Update && v.write.State != Applied:
		v.missing = true
		v.tooEarly = v.tooEarly || v.reading.At.Before(v.write.Until)
	case isConcealed: // The write is an earlier run's, and was read from the history.
		v.holdSecret(name, hash)
	}
}

// holdSecret holds a value that has not been seen to arrive. Its hash enters the base with the write's other secrets.
func (v *verification) holdSecret(name, hash string) {
	path := record.Path{name}
	ours := v.now[name]
	if isShown(ours) { // It may be somebody's change.
		ours = placeholder
	}
	v.agreements = append(v.agreements, agreement{path, placeholder, ours})
	v.holds = append(v.holds, Hold{Why: NotStored, Path: path, Cell: hash, Stored: v.now[name]})
}

// value decides about one edit.
func (v *verification) value(s sentValue) {
	isUnlisted := v.now[s.path[0]] == nil && v.isUnlisted(v.reading, s.path[0]) && !record.IsBlank(s.sent)
	switch {
	case isUnlisted && s.response != nil && (v.Detail == DetailPartial || v.NoReadByID):
		s.now = s.response
	case isUnlisted && !v.NoReadByID:
		v.needsDetail = true
		return
	}

	isUpdate := v.write.Action == Update
	isUnchanged := isUpdate && record.Equal(s.old, s.now)
	wasAccepted := v.write.State == Applied || !isUpdate || !isUnchanged && isCutShort(s.sent, s.now)
	responseAgrees := v.response[s.path[0]] != nil && record.Equal(s.response, s.now)
	isRemoval := s.sent == nil
	switch {
	case v.hasArrived(s, s.now):
		v.arrive(s)
	case (isUnchanged || !wasAccepted) && !responseAgrees && v.reading.At.Before(v.write.Until):
		v.tooEarly = true
	case !wasAccepted:
		v.missing = true
		v.unexplained = v.unexplained || !isUnchanged
	case isRemoval && isUnchanged: // The server merges objects, so the next round sends null.
		v.mergesObjects = true
		v.missing = true
	case v.acceptsStored(s.path):
		v.arrive(s)
	default:
		v.agreements = append(v.agreements, agreement{s.path, s.row, s.now})
		v.fail(s)
	}
}

// hasArrived reports whether a stored value is the one sent, or a respelling of it that is not just the old one.
func (v *verification) hasArrived(s sentValue, stored json.RawMessage) bool {
	switch {
	case v.agrees(s.path, s.sent, stored):
		return true
	case v.write.Action == Update && record.Equal(s.old, stored):
		return false
	case v.isKey(s.path):
		return record.Fold(s.sent) == record.Fold(stored)
	}
	return record.Respelled(s.sent, stored) || v.write.Action == Create && record.IsZeroTime(s.sent)
}

func (v *verification) arrive(s sentValue) {
	v.agreements = append(v.agreements, agreement{s.path, s.row, s.now})
	if !v.agrees(s.path, s.sent, s.now) {
		v.respelled = append(v.respelled, Field{Path: s.path, Old: s.now, New: s.sent})
	}
}

// fail holds a value that has not arrived or, in an object, each of its keys that has not.
func (v *verification) fail(s sentValue) {
	if record.IsObject(s.sent) && !record.IsBlank(s.sent) && (record.IsObject(s.now) || record.IsNull(s.now)) {
		for _, name := range record.Names(record.Parse(s.sent)) {
			if child := s.child(name); !v.hasArrived(child, child.now) && !v.acceptsStored(child.path) {
				v.fail(child)
			}
		}
		return
	}
	ours, what := v.explain(s)
	v.agreements = append(v.agreements, agreement{s.path, s.row, ours})
	v.holds = append(v.holds, Hold{Why: NotStored, Path: s.path, Cell: saltedHash(s.row), Stored: s.now})

	fault := fmt.Errorf("field %s: %s", plain.Quote(s.path.String()), what)
	if v.write.Undoes == nil {
		fault = fmt.Errorf("%w; %w", fault, remedyNotStored(s.now))
	}
	v.addError(fault)
}

// explain returns the value that our write is known to have left, and says what has happened.
// Any other value may be somebody's change, so the base must not take it for ours.
func (v *verification) explain(s sentValue) (ours json.RawMessage, what string) {
	show := func(value json.RawMessage) string { return Show(hideSecret(s.path, value)) }
	switch {
	case record.IsNull(s.now):
		return s.now, "the server did not store it"
	case record.IsMask(s.now):
		return s.now, "the server gives back a mask"
	case v.write.Action == Update && record.Equal(s.old, s.now):
		return s.now, "the server kept " + show(s.now)
	case record.Equal(s.response, s.now), v.isKey(s.path), isCutShort(s.sent, s.now):
		return s.now, fmt.Sprintf("%s was stored as %s", show(s.sent), show(s.now))
	case s.response != nil:
		return s.response, fmt.Sprintf("the server stored %s, but it has moved to %s since", show(s.response), show(s.now))
	}
	return s.sent, fmt.Sprintf("%s was sent, but the server has %s", show(s.sent), show(s.now))
}

func (v *verification) addError(err error) {
	switch {
	case v.err == nil:
		v.err = err
	case err != nil:
		v.err = fmt.Errorf("%w; %w", v.err, err)
	}
}

// enter returns the entry with what has been found.
func (v *verification) enter(e *Entry) *Entry {
	e = v.agree(e, v.agreements)
	for _, hold := range v.holds {
		e = e.withHold(hold)
	}
	return e
}

// verdict sums up what has been found, and another fault, which may be nil.
func (v *verification) verdict(fault error) Verdict {
	v.addError(fault)
	return Verdict{Write: v.write, Err: v.err, Missing: v.missing, Respelled: v.respelled}
}
