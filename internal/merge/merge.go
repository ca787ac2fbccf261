package merge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// Why a row is left as it is.
const (
	noteChanged   = "changed on the server"
	noteDeleted   = "deleted on the server"
	noteAdded     = "only on the server"
	noteBoth      = "changed both in the file and on the server"
	noteBothAdded = "added both to the file and on the server"
	noteEditGone  = "changed in the file, but deleted on the server"
	noteGoneEdit  = "removed from the file, but changed on the server"
	// NoteRemoved is the note of a record that stays for want of Delete, though nobody else has changed it.
	NoteRemoved = "not in the file"
	// NoteUnknownAge is the note of a conflict that a base would have settled.
	NoteUnknownAge = "the file has no base here, so either side may have changed"
)

// Merge adds the collection's differences to p, and to found what forbids a sync. Where
// a row and its record have come to agree, it notes that in the base.
func (c *Collection) Merge(p *Plan, found *faults.List) {
	if c.base.fresh && !c.base.UnknownAge { // The file is the truth, so it is a change to all that is listed.
		for _, rec := range c.listing.records {
			if c.base.byID[rec.ID] == nil && rec.ID != noID {
				c.base.put(&Entry{Record: rec.JSON, RowID: new(""), NoRow: true, id: rec.ID, key: rec.Key})
			}
		}
	}
	c.base.fresh = false
	c.checkIDs(found)
	start := len(p.Changes)
	ids, taken := c.match()
	if c.Delete && c.Hold != nil {
		c.widenColumns(taken)
	}
	repeated := c.checkDuplicates(p, ids, found)
	for i, row := range c.Rows {
		if rec := c.listing.byID[ids[i]]; !repeated[row.Key] && (rec == nil || !repeated[rec.Key]) {
			c.mergeRow(p, row, c.base.byID[ids[i]], rec)
		}
	}
	for _, rec := range c.listing.records {
		if rec.Key == "" && !taken[rec.ID] {
			p.Keyless++
		} else if !taken[rec.ID] && !repeated[rec.Key] {
			c.mergeUnwanted(p, c.base.byID[rec.ID], rec)
		}
	}
	for id, e := range c.base.byID {
		if e.NoRow, e.Gone = !taken[id], c.listing.byID[id] == nil; e.NoRow && e.Gone {
			delete(c.base.byID, id)
		}
	}

	changes := p.Changes[start:]
	c.orderByKeys(changes)
	c.base.UnknownAge = slices.ContainsFunc(changes, func(ch *Change) bool { return ch.Note == NoteUnknownAge }) ||
		c.base.UnknownAge && slices.ContainsFunc(changes, func(ch *Change) bool { return ch.Action != Keep && c.Force })
	if c.undo != nil {
		c.restore(changes)
	} else {
		c.checkNewKeys(changes, taken, found)
	}
}

// checkDuplicates returns the keys that several records have. One that its row has
// renamed does not count, so two rows can swap their keys.
func (c *Collection) checkDuplicates(p *Plan, ids []string, found *faults.List) (repeated map[string]bool) {
	renamed := map[string]bool{}
	for i, row := range c.Rows {
		if e, rec := c.base.byID[ids[i]], c.listing.byID[ids[i]]; e != nil && rec != nil && row.Key != e.key && row.Key != rec.Key {
			renamed[rec.ID] = true
		}
	}
	var keys []string
	repeated = map[string]bool{}
	for _, rec := range c.listing.records {
		if rec.Key != "" && !renamed[rec.ID] && !repeated[rec.Key] &&
			slices.ContainsFunc(c.listing.byKey[rec.Key], func(other *Record) bool { return other != rec && !renamed[other.ID] }) {
			keys, repeated[rec.Key] = append(keys, rec.Key), true
		}
	}
	if p.Duplicates = append(p.Duplicates, keys...); keys != nil && !c.SkipDuplicates {
		found.Add("%w", plain.Errorf("%w: several records in %s have %s; remove the extra ones, or leave those keys alone with %s",
			ErrDuplicateKey, c.Path(), plain.QuoteAll(keys), plain.Option("SkipDuplicates")))
	}
	return repeated
}

// add enters a change, unless it is in conflict for a reason, and is not forced.
func (c *Collection) add(p *Plan, ch Change, conflict string, fields []Field) {
	if conflict != "" && !c.Force {
		ch.Action, ch.Note, ch.Fields = Conflict, conflict, fields
	}
	slices.SortFunc(ch.Fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	ch.Collection = c
	p.Changes = append(p.Changes, &ch)
}

// mergeRow compares a row with its base and its record, either of which may be nil.
func (c *Collection) mergeRow(p *Plan, row Row, e *Entry, rec *Record) {
	ch, fields := Change{Row: row.Number, Key: row.Key, Record: rec, hasRow: true, rowID: row.ID, entry: e}, row.Fields()
	if e != nil {
		e.setRowID(row.ID)
	}
	if rec == nil {
		c.mergeAbsent(p, ch, fields)
		return
	}
	delete(c.base.Doubts, row.Key)
	d := c.compare(fields, e, rec)
	p.Uncleared += d.uncleared
	conflict := ""
	switch {
	case d.conflicts == nil && e == nil:
		c.base.put(&Entry{Record: rec.JSON, id: rec.ID, key: rec.Key}).setRowID(row.ID)
	case d.conflicts == nil:
	case e != nil:
		conflict = noteBoth
	case c.base.UnknownAge:
		conflict = NoteUnknownAge
	default:
		conflict = noteBothAdded
	}
	if e != nil {
		c.agree(e, d.agreed)
	}
	if c.Overwrite {
		d.ours, d.theirs = append(d.ours, d.theirs...), nil
	}
	if ch.Action, ch.Fields = Update, slices.Concat(d.ours, d.conflicts); ch.Fields != nil {
		c.add(p, ch, conflict, d.conflicts)
	} else if d.theirs == nil {
		p.Unchanged++
	}
	if ch.Action, ch.Fields, ch.Note = Keep, d.theirs, noteChanged; ch.Fields != nil {
		c.add(p, ch, "", nil)
	}
}

// mergeAbsent deals with a row that has no record.
func (c *Collection) mergeAbsent(p *Plan, ch Change, fields record.Fields) {
	ch.Action = Create
	for name, value := range fields {
		if value == nil && c.ClearEmpty && !slices.Contains(c.Omit, name) { // Or the next sync would have the server's defaults to clear.
			value = record.Null
		}
		if value != nil {
			ch.Fields = append(ch.Fields, Field{Name: name, New: value})
		}
	}
	suspect, doubted := c.base.Doubts[ch.Key]
	switch {
	case doubted && suspect == "":
		c.add(p, ch, "the server accepted it in an earlier sync, but does not list it", nil)
	case doubted && c.listing.byID[suspect] != nil:
		c.add(p, ch, fmt.Sprintf("an earlier sync may have created it as %s; if so, give the row that key", plain.Quote(c.listing.byID[suspect].Key)), nil)
	case ch.entry == nil && c.base.UnknownAge && ch.rowID != "":
		c.add(p, ch, NoteUnknownAge, nil)
	case ch.entry == nil, c.Overwrite:
		c.add(p, ch, "", nil)
	default:
		edits := c.compare(fields, ch.entry, &Record{JSON: ch.entry.Record}).ours
		for i := range edits {
			edits[i].Old = nil
		}
		if edits != nil {
			c.add(p, ch, noteEditGone, edits)
			return
		}
		ch.Action, ch.Fields, ch.Note = Keep, nil, noteDeleted
		c.add(p, ch, "", nil)
	}
}

// mergeUnwanted deals with a record that no row has. Its base may be nil.
func (c *Collection) mergeUnwanted(p *Plan, e *Entry, rec *Record) {
	ch := Change{Action: Delete, Key: rec.Key, Record: rec, entry: e}
	switch {
	case c.Delete && e != nil:
		if changed := c.changed(e.Record, rec.JSON, c.Columns); changed != nil {
			c.add(p, ch, noteGoneEdit, changed)
			return
		}
	case c.Delete && c.Overwrite:
	case c.Delete && c.base.UnknownAge:
		c.add(p, ch, NoteUnknownAge, nil)
		return
	case c.undo != nil:
		return
	case e != nil:
		ch.Action, ch.Note, ch.Unwanted = Keep, NoteRemoved, true
	default:
		ch.Action, ch.Note, ch.Unwanted = Keep, noteAdded, true
	}
	c.add(p, ch, "", nil)
}

// changed returns the named fields in which a record differs from an earlier copy. With no names, all count.
func (r *Rules) changed(earlier, now json.RawMessage, names []string) (changed []Field) {
	if bytes.Equal(earlier, now) {
		return nil
	}
	was, is := record.Parse(earlier), record.Parse(now)
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(is))
	}
	for _, name := range names {
		if !record.Equal(was[name], is[name]) && !slices.Contains(r.Omit, name) {
			changed = append(changed, Field{Name: name, Base: was[name], Old: is[name]})
		}
	}
	return changed
}
