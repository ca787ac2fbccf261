package merge

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// Write returns what the history keeps of a change that is about to be sent.
func (ch *Change) Write(run string) *Write {
	c := ch.Collection
	w := &Write{ID: rand.Text()[:12], Run: run, Time: time.Now().UTC(), Action: ch.Action, Path: c.Path(), Params: c.Params, Key: ch.Key, RowID: ch.rowID}
	if w.before = c.listing.byID; ch.entry != nil {
		w.Base = new(*ch.entry)
	}
	if ch.Record != nil {
		w.Old = ch.Record.JSON
	}
	if ch.Fields != nil {
		w.Sent = record.Fields{}
	}
	for _, f := range ch.Fields {
		w.Sent[f.Name] = f.New
	}
	return w
}

// RecordIn returns the record that a response is or wraps, or nil for something like {"ok": true}.
// Old is an earlier copy of it. For a create there is none, and the record may be only an id or a key.
func (r *Rules) RecordIn(response, old json.RawMessage, sent record.Fields) json.RawMessage {
	was := record.Parse(old)
	data := record.In(response, r.IDField, r.Key, was.Text(r.IDField), sent)
	switch fields := record.Parse(data); {
	case fields[r.Key] == nil && (old != nil || fields[r.IDField] == nil):
		return nil
	case fields[r.IDField] == nil && was[r.IDField] != nil:
		fields[r.IDField] = was[r.IDField]
		return record.Encode(fields)
	}
	return data
}

// A Verdict is what a listing shows of a write.
type Verdict struct {
	*Write
	// Err is why the write's row has failed.
	Err error
	// Missing means that all or part of the write did not arrive, and may be sent again.
	Missing bool
	// Normalised has the fields that the server stored otherwise than they were sent.
	Normalised []Field
}

// Results returns the lines that the history needs before a base with these verdicts is
// saved, and those that it gets afterwards. A kill between any two steps loses nothing.
func Results(verdicts []Verdict) (before, after []Line) {
	for _, v := range verdicts {
		if v.State == Applied && !v.responded {
			before = append(before, Line{Result: &Result{Of: v.ID, State: Applied, Record: v.Record}})
		}
		after = append(after, Line{Result: &Result{Of: v.ID, State: v.State, Settled: true}})
	}
	return before, after
}

// Settle checks the pending writes against the listing, which began at the given time, and
// enters what arrived in the base. A create that may still be running stays pending.
func (c *Collection) Settle(began time.Time) (verdicts []Verdict) {
	var unseen []*Write
	for _, w := range c.Pending {
		w.responded = w.Record != nil
		c.completeResponse(w)
		switch rec := c.created(w, false); {
		case w.State == NotApplied || w.State == Unclear:
			verdicts = append(verdicts, Verdict{Write: w})
		case w.Action == Delete:
			verdicts = append(verdicts, c.settleDelete(w))
		case w.Action == Update:
			verdicts = append(verdicts, c.settleUpdate(w))
		case rec != nil:
			verdicts = append(verdicts, c.settleCreate(w, rec))
		default:
			unseen = append(unseen, w)
		}
	}
	c.Pending = nil
	unseen = slices.DeleteFunc(unseen, func(w *Write) bool { // A rewritten key counts only when the exact ones are taken.
		rec := c.created(w, true)
		if rec != nil {
			verdicts = append(verdicts, c.settleCreate(w, rec))
		}
		return rec != nil
	})
	for _, w := range unseen {
		if w.State == "" && began.Before(w.Until) {
			c.Pending = append(c.Pending, w)
		} else {
			verdicts = append(verdicts, c.settleUnseen(w))
		}
	}
	return verdicts
}

func (c *Collection) settleDelete(w *Write) Verdict {
	id := c.describe(w.Old).ID
	switch {
	case c.listing.byID[id] == nil:
		delete(c.base.byID, id)
		w.State = Applied
		return Verdict{Write: w}
	case w.State == Applied:
		w.State = Unclear
		return Verdict{Write: w, Err: errors.New("the server accepted the delete, but still lists the record")}
	}
	w.State = NotApplied
	return Verdict{Write: w, Missing: true}
}

func (c *Collection) settleUpdate(w *Write) Verdict {
	old := c.describe(w.Old)
	rec := c.listing.byID[old.ID]
	if rec == nil && w.Record == nil {
		w.State = Unclear
		return Verdict{Write: w, Err: errors.New("the record was deleted on the server meanwhile")}
	}
	v, arrived := c.check(w, rec)
	if e := c.base.byID[old.ID]; e != nil && arrived != nil {
		c.agree(e, slices.Concat(arrived, c.stamped(w, e, rec)))
	} else if arrived != nil && !v.Missing {
		e = c.base.put(&Entry{Record: w.Old, id: old.ID})
		e.setRowID(w.RowID)
		c.agree(e, arrived)
	}
	if w.State = Applied; arrived == nil && v.Missing {
		w.State = NotApplied
	} else if w.Record == nil {
		after := &Entry{Record: w.Old}
		c.agree(after, arrived)
		w.Record = after.Record
	}
	return v
}

// maxSkew is how far the server's clock may be from ours.
const maxSkew = 5 * time.Minute

// stamped returns the columns, such as updated_at, that an update has moved to its own time
// without sending them. They are nobody else's change, so the row's old value stands for them.
func (c *Collection) stamped(w *Write, e *Entry, rec *Record) (fields []Field) {
	after := w.Record
	if after == nil && rec != nil {
		after = rec.JSON
	}
	if after == nil {
		return nil
	}
	for _, f := range c.changed(w.Old, after, c.Columns) {
		at, err := time.Parse(time.RFC3339, record.Plain(f.Old))
		if err == nil && w.Sent[f.Name] == nil && at.Sub(w.Time).Abs() < maxSkew {
			if f.New = e.Row[f.Name]; f.New == nil {
				f.New = record.Parse(e.Record)[f.Name]
			}
			fields = append(fields, f)
		}
	}
	return fields
}

// check compares the fields that were sent with the write's response, and with the listed
// record, which may be nil. It returns those that arrived, with the values that were stored.
func (c *Collection) check(w *Write, rec *Record) (v Verdict, arrived []Field) {
	v.Write = w
	old, response := record.Parse(w.Old), record.Parse(w.Record)
	listed := response
	var faults []string
	switch {
	case rec != nil:
		listed = record.Parse(rec.JSON)
	case w.Action == Create:
		faults = append(faults, "the server accepted it, but does not list it: it has been deleted since, or the route is paged or filtered")
	default:
		faults = append(faults, "the server accepted it, but no longer lists the record")
	}
	fault := func(name, format string, args ...any) {
		faults = append(faults, "column "+plain.Quote(name)+": "+fmt.Sprintf(format, args...))
	}
	for _, name := range slices.Sorted(maps.Keys(w.Sent)) {
		sent, stored, now := w.Sent[name], response[name], listed[name]
		confirmed := stored != nil
		if !confirmed || w.before != nil && record.Same(stored, now) && now != nil { // A response may only echo the request.
			stored = now
		}
		same := record.Same(sent, stored)
		switch unchanged := w.Action == Update && record.Equal(stored, old[name]) && !record.Equal(sent, stored); {
		case name != c.Key && slices.Contains(c.Omit, name):
			continue
		case w.State == "" && w.Action == Update && (unchanged || !same):
			v.Missing = true
			continue
		case !same && record.IsNull(stored):
			fault(name, "the server did not store it; check its spelling")
			continue
		case !same && unchanged:
			fault(name, "the server kept %s", Show(stored))
			continue
		case !same && !confirmed && name != c.Key:
			fault(name, "%s was sent, but the server has %s", Show(sent), Show(stored))
			stored = sent // Their change, for all that we know.
		case now == nil: // A listing may show only part of each record.
			stored = nil
		case !record.Equal(stored, now):
			fault(name, "the server stored %s, but it has moved to %s since", Show(stored), Show(now))
		case !record.Equal(sent, stored):
			v.Normalised = append(v.Normalised, Field{Name: name, Old: stored, New: sent})
		}
		arrived = append(arrived, Field{Name: name, Old: stored, New: sent})
	}
	v.Err = joinErrors(faults)
	return v, arrived
}

// Show returns a value for a message, with text in any script readable.
func Show(value json.RawMessage) string {
	switch {
	case value == nil:
		return "(absent)"
	case value[0] != '{' && value[0] != '[' && !slices.Contains(value, '\\'):
		return plain.Line(string(value))
	}
	return plain.Line(string(record.Readable(value)))
}
