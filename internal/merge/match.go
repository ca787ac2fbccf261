package merge

import (
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// match returns the id of each row's record, or "" for a new row, and the set of those ids.
// A row is matched by an id that the base knows, then by the key that it had, and then by a listed key.
func (c *Collection) match() (ids []string, taken map[string]bool) {
	ids, taken = make([]string, len(c.Rows)), make(map[string]bool, len(c.Rows))
	pass := func(idOf func(Row) string) {
		for i, row := range c.Rows {
			if ids[i] != "" {
				continue
			}
			if id := idOf(row); id != "" && !taken[id] {
				ids[i], taken[id] = id, true
			}
		}
	}
	byRowID, byRowKey := map[string]string{}, make(map[string]string, len(c.Rows))
	for _, e := range c.base.entries() {
		if id := e.rowID(); id != "" {
			byRowID[id] = e.id
		}
		if !e.NoRow && (byRowKey[e.key] == "" || c.listedID(e.key) == e.id) {
			byRowKey[e.key] = e.id
		}
	}
	pass(func(r Row) string { return byRowID[r.ID] })
	if c.hasOwnIDs(ids) {
		pass(func(r Row) string {
			if e := c.base.byID[r.ID]; e != nil {
				return e.id
			}
			return ""
		})
	}
	pass(func(r Row) string { return byRowKey[r.Key] })
	pass(func(r Row) string { return c.listedID(r.Key) })

	for i, row := range c.Rows { // Somebody may have deleted a record, and made it again.
		again := c.listedID(row.Key)
		if e := c.base.byID[ids[i]]; e != nil && c.listing.byID[e.id] == nil && again != "" && !taken[again] && c.base.byID[again] == nil {
			delete(c.base.byID, e.id)
			c.base.put(c.moved(e, c.listing.byID[again]))
			ids[i], taken[again] = again, true
		}
	}
	return ids, taken
}

func (e *Entry) rowID() string {
	if e.RowID != nil {
		return *e.RowID
	}
	return e.id
}

func (e *Entry) setRowID(id string) {
	if e.RowID = &id; id == e.id {
		e.RowID = nil
	}
}

// moved returns a copy of e under the id of another record.
func (c *Collection) moved(e *Entry, to *Record) *Entry {
	fields := record.Parse(e.Record)
	fields[c.IDField] = record.Parse(to.JSON)[c.IDField]
	return c.identify(&Entry{Record: record.Encode(fields), Row: e.Row, RowID: new(e.rowID()), NoRow: e.NoRow})
}

func (c *Collection) listedID(key string) string {
	if records := c.listing.byKey[key]; len(records) == 1 {
		return records[0].ID
	}
	return ""
}

// hasOwnIDs reports false if any row shows that the file's ids are not this workspace's,
// as when it was exported from another. An id that is in both then means nothing.
func (c *Collection) hasOwnIDs(matched []string) bool {
	for i, row := range c.Rows {
		id := matched[i]
		if id == "" {
			id = c.listedID(row.Key)
		}
		if row.ID != "" && id != "" && id != row.ID {
			return false
		}
	}
	return true
}

// checkIDs refuses an id that is in two rows.
func (c *Collection) checkIDs(found *faults.List) {
	first := map[string]int{}
	for _, row := range c.Rows {
		if earlier, ok := first[row.ID]; ok {
			found.At(row.Number, c.IDField, "the id %s is in row %d too: if this row is a copy, empty its id", plain.Quote(row.ID), earlier)
		} else if row.ID != "" {
			first[row.ID] = row.Number
		}
	}
}

func fold(key string) string { return record.Fold(record.Encode(key)) }

// checkNewKeys refuses a new key that is probably that of a listed record, as the server rewrote it.
func (c *Collection) checkNewKeys(changes []*Change, taken map[string]bool, found *faults.List) {
	var spare map[string][]*Record // those that no row has, by their folded keys
	for _, ch := range changes {
		if ch.Action != Create {
			continue
		}
		if spare == nil {
			spare = map[string][]*Record{}
			for _, rec := range c.listing.records {
				if !taken[rec.ID] {
					folded := fold(rec.Key)
					spare[folded] = append(spare[folded], rec)
				}
			}
		}
		near := spare[fold(ch.Key)]
		if i := slices.IndexFunc(near, func(rec *Record) bool {
			return strings.EqualFold(rec.Key, ch.Key) || c.Forgetful && record.Same(record.Encode(ch.Key), record.Encode(rec.Key))
		}); i >= 0 {
			found.At(ch.Row, c.Key, "the new key %s may be the listed %s, as the server rewrote it: spell it as listed, or choose another",
				plain.Quote(ch.Key), plain.Quote(near[i].Key))
		}
	}
}

// orderByKeys makes a change that needs a key wait for the one that frees it. If none does, it is a conflict.
func (c *Collection) orderByKeys(changes []*Change) {
	frees := map[string]*Change{} // by the id of its record
	var needy []*Change
	for _, ch := range changes {
		if ch.Action == Delete || ch.Action == Update && ch.Record.Key != ch.Key && ch.sets(c.Key) {
			frees[ch.Record.ID] = ch
		}
		if holder := c.listedID(ch.Key); holder != "" && (ch.Action == Create || ch.Action == Update && ch.sets(c.Key) && holder != ch.Record.ID) {
			needy = append(needy, ch)
		}
	}
	for again := true; again; { // A conflict frees no key, and so may cause another.
		again = false
		for _, ch := range needy {
			if ch.After = frees[c.listedID(ch.Key)]; ch.Action != Conflict && (ch.After == nil || ch.After.Action == Conflict) {
				ch.Action, ch.Fields, ch.Note, again = Conflict, nil, "another record has this key", true
			}
		}
	}
	for _, ch := range needy {
		next := ch.After
		for n := 0; next != nil && next != ch && n < len(needy); n++ {
			next = next.After
		}
		if next == ch || ch.Action == Conflict { // Keys that are swapped can only be tried.
			ch.After = nil
		} else {
			ch.After.Frees = true
		}
	}
}
