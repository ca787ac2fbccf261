package merge

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A Collection is the rows, the listing and the base at one path.
type Collection struct {
	*Rules
	Params  route.Params
	Rows    []Row
	Pending []*Write // sent, and not yet settled

	base    *base
	listing listing
	undo    *undo
}

// A listing is the records of a collection at one time.
type listing struct {
	records []*Record
	byID    map[string]*Record
	byKey   map[string][]*Record
	fields  func() map[string]bool // those that any record has
}

// A base is a section, with its entries by id.
type base struct {
	*Section
	byID map[string]*Entry
	// fresh means that there was none, and that Merge has yet to begin one.
	fresh bool
}

// NewCollection returns the one at a path, with no rows and no base.
func NewCollection(rules *Rules, path string, params route.Params) *Collection {
	return &Collection{Rules: rules, Params: params, base: &base{Section: &Section{Path: path}, byID: map[string]*Entry{}, fresh: true}}
}

// SetRows gives the collection its rows. It comes before SetBase.
func (c *Collection) SetRows(rows []Row) {
	c.Rows, c.base.UnknownAge = rows, slices.ContainsFunc(rows, func(r Row) bool { return r.ID != "" })
}

// SetBase gives the collection its base, unless that is nil. One of another export, or
// of the path with another query, shows only that the file is not new.
func (c *Collection) SetBase(s *Section) {
	switch {
	case s == nil:
	case c.IsWorkbook && s.Stamp != c.Stamp, s.Path != c.Path():
		c.base.UnknownAge = true
	default:
		c.base = c.index(s)
	}
}

func (c *Collection) index(s *Section) *base {
	b := &base{Section: s, byID: make(map[string]*Entry, len(s.Entries))}
	for _, e := range s.Entries {
		b.byID[c.identify(e).id] = e
	}
	return b
}

// identify works out what an entry does not store.
func (c *Collection) identify(e *Entry) *Entry {
	rec := c.describe(e.Record)
	if e.id, e.key = rec.ID, rec.Key; e.Row[c.Key] != nil {
		e.key = record.Key(e.Row[c.Key])
	}
	return e
}

// put adds an entry, or changes the one with its id in place, which keeps the file's lines in order.
func (b *base) put(e *Entry) *Entry {
	if old := b.byID[e.id]; old != nil {
		*old = *e
		return old
	}
	b.byID[e.id], b.Entries = e, append(b.Entries, e)
	return e
}

// entries returns those that have not been removed from byID.
func (b *base) entries() []*Entry {
	b.Entries = slices.DeleteFunc(b.Entries, func(e *Entry) bool { return b.byID[e.id] != e })
	return b.Entries
}

// Path is the collection's, in its canonical spelling.
func (c *Collection) Path() string { return c.base.Path }

// Section returns the base as it is now, to be saved, or nil if an undo has found none.
func (c *Collection) Section() *Section {
	b := c.base
	if c.undo == nil {
		b.Key, b.Stamp = c.Key, c.Stamp
	} else if b = c.undo.base; b.fresh {
		return nil
	}
	if b.entries(); len(b.Doubts) == 0 {
		b.Doubts = nil
	}
	return b.Section
}

// A Listing is records that have been listed, and that the collection has not yet taken.
type Listing struct{ listing }

// Len returns the number of records.
func (l listing) Len() int { return len(l.records) }

// Len returns the number of records in the collection's listing.
func (c *Collection) Len() int { return c.listing.Len() }

// Index returns the records of a listing by id and by key.
func (c *Collection) Index(items []json.RawMessage) Listing {
	l := listing{byID: make(map[string]*Record, len(items)), byKey: make(map[string][]*Record, len(items))}
	for _, data := range items {
		rec := c.describe(data)
		l.records, l.byID[rec.ID], l.byKey[rec.Key] = append(l.records, rec), rec, append(l.byKey[rec.Key], rec)
	}
	l.fields = sync.OnceValue(func() map[string]bool {
		names := map[string]bool{}
		for _, rec := range l.records {
			for name := range record.Parse(rec.JSON) {
				names[name] = true
			}
		}
		return names
	})
	return Listing{l}
}

// JSON returns the record with an id, or nil.
func (l Listing) JSON(id string) json.RawMessage {
	if rec := l.byID[id]; rec != nil {
		return rec.JSON
	}
	return nil
}

// LeavesOut reports whether no listed record has one of the columns, or a field of a fetched record.
func (c *Collection) LeavesOut(fetched json.RawMessage) bool {
	names := slices.AppendSeq(slices.Clip(c.Columns), maps.Keys(record.Parse(fetched)))
	return slices.ContainsFunc(names, func(name string) bool { return !c.listing.fields()[name] })
}

// Lacks returns the records that should exist, by the base, the last listing or the
// response to one of writes, and that l does not have. Those with no id cannot be checked.
func (c *Collection) Lacks(l Listing, writes []*Write) []*Record {
	lacking := map[string]*Record{}
	expect := func(id string, data json.RawMessage) {
		if l.byID[id] == nil && !strings.HasPrefix(id, noID) {
			lacking[id] = c.describe(data)
		}
	}
	for id, e := range c.base.byID {
		if !e.Gone {
			expect(id, e.Record)
		}
	}
	for id, rec := range c.listing.byID {
		expect(id, rec.JSON)
	}
	for _, w := range writes {
		if w.Action == Create && w.Record != nil {
			expect(c.describe(w.Record).ID, w.Record)
		} else if w.Action == Delete && w.State != NotApplied {
			delete(lacking, c.describe(w.Old).ID)
		}
	}
	return slices.SortedFunc(maps.Values(lacking), func(a, b *Record) int { return strings.Compare(a.ID, b.ID) })
}

// FiltersOut reports whether a record that l lacks, and that has been fetched, is left out on
// purpose, as an archived one is: it has changed in a field that is alike in all the listed records.
func (c *Collection) FiltersOut(l Listing, known *Record, fetched json.RawMessage) bool {
	return slices.ContainsFunc(c.changed(known.JSON, fetched, nil), func(f Field) bool {
		differs := func(rec *Record) bool { return !record.Equal(record.Parse(rec.JSON)[f.Name], f.Base) }
		return f.Base != nil && !record.IsNumber(f.Base) && !slices.ContainsFunc(l.records, differs) // Counters all begin at 0.
	})
}

// Lags reports whether l has yet to show a write that the server has accepted.
func (c *Collection) Lags(l Listing, writes []*Write) bool {
	unseen := 0 // creates, less the records that are new
	for _, w := range writes {
		switch {
		case w.State != Applied:
		case w.Action == Create:
			unseen++
		default:
			rec := l.byID[c.describe(w.Old).ID]
			if rec != nil && record.Equal(rec.JSON, w.Old) && (w.Record == nil || !record.Equal(w.Record, w.Old)) {
				return true
			}
		}
	}
	for _, rec := range l.records {
		if c.listing.byID[rec.ID] == nil {
			unseen--
		}
	}
	return unseen > 0
}

// Take makes l the collection's listing. What it lacks must be known to be deleted.
func (c *Collection) Take(l Listing) { c.listing = l.listing }

// Shared returns how many of a section's records are in l, with the same id and key.
func (c *Collection) Shared(l Listing, s *Section) (n int) {
	for _, e := range s.Entries {
		if old := c.describe(e.Record); l.byID[old.ID] != nil && l.byID[old.ID].Key == old.Key {
			n++
		}
	}
	return n
}
