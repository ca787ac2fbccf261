package merge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// ErrUnclear is in the error of a create that may have arrived, for all that the listing shows.
var ErrUnclear = errors.New("it may have arrived, and so is not sent again")

// completeResponse replaces a create's response that lacks the id or the key with the
// listed record that it names, or with none.
func (c *Collection) completeResponse(w *Write) {
	if w.Action != Create || w.Record == nil {
		return
	}
	named := c.describe(w.Record)
	candidates := c.listing.byKey[named.Key]
	switch listed := c.listing.byID[named.ID]; {
	case named.Key == "" && listed != nil:
		candidates = []*Record{listed}
	case named.Key == "":
		candidates = nil
	case listed != nil || named.ID != noID+named.Key:
		return
	}
	w.Record, w.responded = nil, false
	if rec := c.firstNew(w, candidates, func(*Record) bool { return true }); rec != nil {
		w.Record = rec.JSON
	}
}

// created returns the record that a create made: the one that its response names, or a
// new one with its key and values, but for the server's rewriting.
func (c *Collection) created(w *Write, rewritten bool) *Record {
	fits := func(rec *Record) bool { return w.State == Applied || c.hasValues(w, rec) }
	switch {
	case w.Action != Create:
		return nil
	case w.Record != nil:
		return c.describe(w.Record)
	case !rewritten:
		return c.firstNew(w, c.listing.byKey[w.Key], fits)
	}
	near := nearKey(w.Key)
	return cmp.Or( // Several keys may be near each other, so the values count first.
		c.firstNew(w, c.listing.records, func(rec *Record) bool { return near(rec) && c.hasValues(w, rec) }),
		c.firstNew(w, c.listing.records, func(rec *Record) bool { return near(rec) && fits(rec) }))
}

// firstNew returns the first of records that has appeared unexplained since w, and passes a test.
func (c *Collection) firstNew(w *Write, records []*Record, test func(*Record) bool) *Record {
	for _, rec := range records {
		if c.base.byID[rec.ID] == nil && w.before[rec.ID] == nil && test(rec) {
			return rec
		}
	}
	return nil
}

// nearKey returns a test of whether a record's key folds as key does.
func nearKey(key string) func(*Record) bool {
	folded := fold(key)
	return func(rec *Record) bool { return fold(rec.Key) == folded }
}

// hasValues reports whether a record has the values sent, other than the key and any that it lacks.
func (c *Collection) hasValues(w *Write, rec *Record) bool {
	stored := record.Parse(rec.JSON)
	for name, value := range w.Sent {
		if name != c.Key && stored[name] != nil && !record.IsNull(value) && !record.Same(value, stored[name]) {
			return false
		}
	}
	return true
}

// sharesValue reports whether a record has any of the fields sent, other than the key.
func (c *Collection) sharesValue(w *Write, rec *Record) bool {
	for name, value := range record.Parse(rec.JSON) {
		if name != c.Key && !record.IsEmpty(value) && !record.IsEmpty(w.Sent[name]) {
			return true
		}
	}
	return false
}

func (c *Collection) settleCreate(w *Write, rec *Record) Verdict {
	if e := c.base.byID[rec.ID]; w.before[rec.ID] != nil || e != nil && !e.Gone && e.key != w.Key {
		w.State = Unclear // So that undo does not delete it.
		return Verdict{Write: w, Err: fmt.Errorf("the server responded with the record %s, which it had before", plain.Quote(rec.Key))}
	}
	v, arrived := c.check(w, c.listing.byID[rec.ID])
	w.State, w.Record = Applied, rec.JSON
	if w.Base != nil {
		delete(c.base.byID, c.identify(w.Base).id)
	}
	delete(c.base.Doubts, w.Key)
	e := c.base.put(&Entry{Record: rec.JSON, id: rec.ID, key: rec.Key})
	e.setRowID(w.RowID)
	c.agree(e, arrived)
	if twins := c.listing.byKey[rec.Key]; len(twins) > 1 {
		v.Err = fmt.Errorf("the record is there twice, with the ids %s and %s", plain.Quote(twins[0].ID), plain.Quote(twins[1].ID))
	}
	return v
}

// settleUnseen decides about a create that no listed record is known to come from.
func (c *Collection) settleUnseen(w *Write) Verdict {
	accepted := w.State == Applied
	w.State = Unclear
	near := nearKey(w.Key)
	suspect := c.firstNew(w, c.listing.records, func(rec *Record) bool {
		return near(rec) || c.hasValues(w, rec) && c.sharesValue(w, rec)
	})
	doubt := func(id string) {
		if c.base.Doubts == nil {
			c.base.Doubts = map[string]string{}
		}
		c.base.Doubts[w.Key] = id
	}
	switch {
	case suspect != nil:
		doubt(suspect.ID)
	case accepted:
		doubt("")
		return Verdict{Write: w, Err: errors.New("the server accepted it, but does not list it")}
	case w.before != nil: // In a later run, any number of others may have been added.
		suspect = c.firstNew(w, c.listing.records, func(*Record) bool { return true })
	}
	if suspect != nil {
		return Verdict{Write: w, Err: fmt.Errorf("the record %s has appeared: %w", plain.Quote(suspect.Key), ErrUnclear)}
	}
	w.State = NotApplied
	return Verdict{Write: w, Missing: true}
}

// Creating reports whether a create of the key may still be running.
func (c *Collection) Creating(key string) bool {
	return slices.ContainsFunc(c.Pending, func(w *Write) bool { return w.Action == Create && w.State == "" && w.Key == key })
}
