package merge

import (
	"encoding/json"
	"maps"

	"github.com/harborkit/harborkit/internal/record"
)

// An undo is a sync in reverse. Its rows are the records as they were, and its base is
// the records as the sync left them, so the same table keeps what others have done since.
type undo struct {
	base      *base // the file's
	reversals []*reversal
}

// A reversal is all that a run did to one record.
type reversal struct {
	id, key    string
	old, after json.RawMessage // nil before a create, and after a delete
	sent       record.Fields
	prior      *Entry // its base before the run, if any
}

// Reverse turns the collection into the undoing of a run's writes, which must have been
// settled. It sends only the columns of its rules.
func (c *Collection) Reverse(writes []*Write) {
	u, byID := &undo{base: c.base}, map[string]*reversal{}
	for _, w := range writes {
		if w.Path != c.Path() || w.State != Applied {
			continue
		}
		subject := w.Old
		if w.Action == Create {
			subject = w.Record
		}
		id := c.describe(subject).ID
		if byID[id] == nil {
			byID[id] = &reversal{id: id, old: w.Old, prior: w.Base, sent: record.Fields{}}
			u.reversals = append(u.reversals, byID[id])
		}
		r := byID[id]
		if maps.Copy(r.sent, w.Sent); w.Action == Update && r.after != nil {
			r.after = overlay(r.after, w.Record, w.Sent)
		} else {
			r.after = w.Record
		}
	}

	after := &Section{Path: c.Path()}
	for _, r := range u.reversals {
		if r.after != nil {
			r.key, after.Entries = c.describe(r.after).Key, append(after.Entries, &Entry{Record: r.after})
		}
		if r.old != nil {
			c.Rows = append(c.Rows, c.reverse(r))
		}
	}
	c.undo, c.base = u, c.index(after)
}

// overlay returns a record with the named fields taken from another.
func overlay(under, over json.RawMessage, names record.Fields) json.RawMessage {
	fields, values := record.Parse(under), record.Parse(over)
	for name := range names {
		if fields[name] = values[name]; values[name] == nil {
			delete(fields, name)
		}
	}
	return record.Encode(fields)
}

// reverse returns the row that brings back a record's old values.
func (c *Collection) reverse(r *reversal) Row {
	old, after, fields := record.Parse(r.old), record.Parse(r.after), record.Fields{}
	for _, name := range c.Columns {
		switch {
		case r.after == nil && !record.IsNull(old[name]):
			fields[name] = old[name]
		case r.after != nil && r.sent[name] != nil && !record.Equal(old[name], after[name]):
			if fields[name] = old[name]; old[name] == nil {
				fields[name] = record.Null
			}
		}
	}
	if fields[c.Key] != nil {
		r.key = record.Key(fields[c.Key])
	}
	row := Row{Key: r.key, Fields: func() record.Fields { return fields }}
	if r.after != nil {
		row.ID = r.id
	}
	return row
}

// restore gives each record that is as it was the base that it had. The file's
// changes to it then count as not yet synced.
func (c *Collection) restore(changes []*Change) {
	left := map[string]bool{}
	for _, ch := range changes {
		if ch.Record != nil {
			left[ch.Record.ID] = left[ch.Record.ID] || ch.Action != Keep
		}
	}
	b := c.undo.base
	for _, r := range c.undo.reversals {
		rec := c.listing.byID[r.id]
		if r.after == nil && r.old != nil {
			rec = c.listing.byID[c.listedID(r.key)]
		}
		switch {
		case r.old == nil && rec != nil, r.old != nil && (rec == nil || left[rec.ID]):
		case r.old == nil:
			if delete(b.byID, r.id); r.prior != nil {
				b.put(c.identify(new(*r.prior)))
			}
		case r.prior == nil:
			delete(b.byID, rec.ID)
		case rec.ID == r.id:
			b.put(c.identify(new(*r.prior)))
		case b.byID[rec.ID] == nil:
			others := record.Fields{} // what they had changed before the sync deleted it
			for _, f := range c.changed(r.prior.Record, r.old, c.Columns) {
				others[f.Name] = f.Base
			}
			b.put(c.identify(&Entry{Record: overlay(rec.JSON, r.prior.Record, others), Row: r.prior.Row, RowID: new(c.identify(r.prior).rowID()), NoRow: true}))
		}
	}
}
