package merge

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A Collection is the rows, the base and the latest readings at one path. It is not safe
// for concurrent use.
type Collection struct {
	*Rules
	Path    string // in its canonical spelling
	Params  route.Params
	Rows    []Row
	Pending []*Write // sent, and not yet settled

	// The base:
	section *Section // without its entries
	isNew   bool     // there was none
	entries map[string]*Entry
	order   []string          // of the entries' ids, which keeps the file's lines in place
	earlier map[string]*Entry // for each entry that has changed since the last version, what it was

	// The readings:
	listing *Listing
	fetched map[string]*Record // these overrule the listing
	round   int                // of writes, which tells the readings from before a write from those after it

	planned       bool
	rowsHaveIDs   bool
	mergesObjects bool        // the server keeps a key that an update leaves out of an object
	reversals     []*reversal // of an undo
	untraced      []string    // the keys of its syncs' creates that may have arrived, and whose records are not known
	isUndo        bool
	wasUndone     bool // each of its syncs has had an earlier undo that reached its end
}

// NewCollection returns the one at a path, with no rows, no base and nothing listed.
func NewCollection(rules *Rules, path string, params route.Params) *Collection {
	return &Collection{
		Rules: rules, Path: path, Params: params,
		section: &Section{Path: path, Holds: map[string]Hold{}}, isNew: true,
		entries: map[string]*Entry{}, earlier: map[string]*Entry{},
		listing: rules.NewListing(nil, time.Time{}), fetched: map[string]*Record{},
	}
}

// SetBase gives the collection its base.
func (c *Collection) SetBase(s *Section) {
	listed := c.listing.byContent()
	for _, stored := range s.Entries {
		e := c.hideSecrets(c.identifiedBy(stored, listed(stored.Record)))
		c.entries[e.id] = e
		c.order = append(c.order, e.id)
	}
	*c.section = *s
	c.section.Entries = nil
	c.section.Holds = map[string]Hold{}
	maps.Copy(c.section.Holds, s.Holds)
	c.isNew = false
}

// HasBase reports whether the collection had a base when the run began.
func (c *Collection) HasBase() bool { return !c.isNew }

// IsFirstSync reports whether no sync has seen the collection yet.
func (c *Collection) IsFirstSync() bool { return c.section.Key == "" }

// Unfinished returns the last sync, if that left work to do.
func (c *Collection) Unfinished() *Unfinished { return c.section.Unfinished }

// RowIDs returns the ids that the base's rows had.
func (c *Collection) RowIDs() (ids []string) {
	for _, e := range c.entries {
		ids = append(ids, e.rowID())
	}
	return ids
}

// Section returns the base as it is now, to be saved. What has changed in it becomes a
// version of the sync with the given id.
func (c *Collection) Section(sync string) *Section {
	if c.section.Exported {
		c.section.addVersion(newVersion(sync, c.earlier, c.entries))
	}
	clear(c.earlier)

	s := *c.section
	s.Key = c.Key
	s.IDField = c.IDField
	if c.Stamp != "" {
		s.Stamp = c.Stamp
		s.Exported = true
	}
	if len(s.Holds) == 0 {
		s.Holds = nil
	}
	s.Entries = c.orderedEntries()
	s.Recent = nil
	for _, w := range c.section.Recent {
		if time.Now().Before(w.Until) {
			s.Recent = append(s.Recent, w)
		}
	}
	return &s
}

func (c *Collection) orderedEntries() []*Entry {
	entries := make([]*Entry, 0, len(c.entries))
	seen := make(map[string]bool, len(c.entries))
	for _, id := range c.order {
		if e := c.entries[id]; e != nil && !seen[id] {
			entries = append(entries, e)
			seen[id] = true
		}
	}
	return entries
}

// put adds an entry, or replaces the one with its id.
func (c *Collection) put(e *Entry) *Entry {
	old := c.entries[e.id]
	if old == e {
		return e
	}
	if old == nil {
		c.order = append(c.order, e.id)
	}
	c.noteChange(e.id)
	c.entries[e.id] = e
	return e
}

func (c *Collection) remove(id string) {
	c.noteChange(id)
	delete(c.entries, id)
}

func (c *Collection) noteChange(id string) {
	if _, noted := c.earlier[id]; !noted && c.section.Exported {
		c.earlier[id] = c.entries[id]
	}
}

// Listing returns the latest listing.
func (c *Collection) Listing() *Listing { return c.listing }

// Take makes l the collection's listing.
func (c *Collection) Take(l *Listing) {
	mayLag := map[string]bool{}
	for _, w := range c.section.Recent {
		mayLag[w.ID] = mayLag[w.ID] || l.At.Before(w.Until)
	}
	maps.DeleteFunc(c.fetched, func(id string, rec *Record) bool {
		showsAsMuch := c.Detail != DetailPartial || rec.JSON == nil
		return l.Has(id) && showsAsMuch && !mayLag[id] && !rec.At.After(l.At)
	})
	l.round = c.round
	c.listing = l
}

// LagsUntil returns when a listing is sure to show the writes of the last run, if the
// latest one does not. Otherwise it returns the zero time.
func (c *Collection) LagsUntil() (until time.Time) {
	for _, w := range c.section.Recent {
		if c.listing.At.Before(w.Until) && w.Until.After(until) && w.isMissingFrom(c.listing) {
			until = w.Until
		}
	}
	return until
}

// Fetch notes a read by id that began at a time. The data is nil if there is no such record.
func (c *Collection) Fetch(id string, data json.RawMessage, at time.Time) *Record {
	rec := &Record{}
	if data != nil {
		rec, _ = c.describe(data)
	}
	rec.ID = id
	rec.At = at
	rec.Fetched = true
	rec.round = c.round
	c.fetched[id] = rec
	return rec
}

// Record returns the latest reading of a record, or nil if it is deleted or has not been seen.
func (c *Collection) Record(id string) *Record {
	rec, wasFetched := c.fetched[id]
	switch {
	case !wasFetched:
		return c.listing.byID[id]
	case rec.JSON == nil:
		return nil
	}
	return rec
}

// isUnread reports a record that the listing lacks, and that only a read by id can tell about.
func (c *Collection) isUnread(id string) bool {
	return c.fetched[id] == nil && !c.listing.Has(id) && !c.NoReadByID
}

// Unlisted returns the records of the base that the listing lacks, and that are not known to be deleted. The newest is first.
func (c *Collection) Unlisted() (unlisted []Unread) {
	for _, e := range slices.Backward(c.orderedEntries()) {
		isDeleted := e.Gone || c.fetched[e.id] != nil && c.Record(e.id) == nil
		if !isDeleted && !c.listing.Has(e.id) {
			unlisted = append(unlisted, Unread{Collection: c, ID: e.id, Known: e.Record})
		}
	}
	return unlisted
}

// records returns the latest reading of each record: the listed ones in order, and then the others.
func (c *Collection) records() []*Record {
	if len(c.fetched) == 0 {
		return c.listing.records
	}
	var all []*Record
	for _, listed := range c.listing.records {
		if c.fetched[listed.ID] == nil {
			all = append(all, listed)
		} else if rec := c.Record(listed.ID); rec != nil {
			all = append(all, rec)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.fetched)) {
		if rec := c.Record(id); rec != nil && !c.listing.Has(id) {
			all = append(all, rec)
		}
	}
	return all
}

// isUnlisted reports a field of which a reading may say nothing, as no listed record has it.
func (c *Collection) isUnlisted(rec *Record, name string) bool {
	return !rec.Fetched && c.Detail != DetailWhole && c.listing.fields[name] == 0
}

// unlistedIn returns the fields of a record that no listed one has.
func (c *Collection) unlistedIn(fields record.Fields) []string {
	return slices.DeleteFunc(record.Names(fields), func(name string) bool { return c.listing.fields[name] > 0 })
}

// NoteUnlisted takes any one record that has been read by its id. What the listing lacks of
// it is taken to be in every record, and so to be nobody's change where the base lacks it.
func (c *Collection) NoteUnlisted(fetched *Record) {
	c.neverListed = c.unlistedIn(record.Parse(fetched.JSON))
	if len(c.neverListed) > 0 {
		c.Detail = DetailPartial
	}
}

// Sample takes a listed record that a decision depends on, and that has been read by its id.
func (c *Collection) Sample(fetched *Record) {
	whole := record.Parse(fetched.JSON)
	listed := record.Parse(c.listing.byID[fetched.ID].JSON)
	isAbridged := func(f Field) bool { return !isNumberOrTime(f.Base) || !isNumberOrTime(f.Old) }
	if len(c.unlistedIn(whole)) > 0 || slices.ContainsFunc(differences(nil, listed, whole), isAbridged) {
		c.Detail = DetailPartial
		return
	}
	c.samples++
	if c.samples >= enoughSamples {
		c.Detail = DetailWhole
	}
}

// doubtDetail forgets that the listing is whole if a write sends a field that no sample can have had.
func (c *Collection) doubtDetail(w *Write) {
	if c.Detail == DetailWhole && len(c.unlistedIn(w.Sent)) > 0 {
		c.Detail = DetailUnknown
		c.samples = 0
	}
}

// address returns as much of an unseen record as its path needs.
func (c *Collection) address(id, key string) json.RawMessage {
	fields := record.Fields{c.Key: record.Encode(key)}
	fields[c.IDField] = record.Encode(id)
	return record.Encode(fields)
}

// columnsOf returns a test of whether a field is one of the file's columns. With no header
// to name them, those include the fields that only a removed row had. The entry may be nil.
func (c *Collection) columnsOf(e *Entry) func(Field) bool {
	var had record.Fields
	if e != nil && !e.Format1 && !c.HasCells {
		had, _ = e.values()
	}
	return func(f Field) bool {
		return c.compares(f.Path[0]) && (c.shapeAt(f.Path) != nil || had.At(f.Path) != nil)
	}
}

// othersWork returns what a delete would destroy unseen: each change since an earlier copy
// of the record, but for numbers and times outside the columns, which a server moves by itself.
func (c *Collection) othersWork(earlier record.Fields, rec *Record, isColumn func(Field) bool) []Field {
	return slices.DeleteFunc(differences(nil, earlier, record.Parse(rec.JSON)), func(f Field) bool {
		name := f.Path[0]
		notShown := f.Old == nil && c.isUnlisted(rec, name)
		neverShown := earlier[name] == nil && slices.Contains(c.neverListed, name) && !isColumn(f)
		movesByItself := isNumberOrTime(f.Base) && isNumberOrTime(f.Old) && !isColumn(f)
		return notShown || neverShown || movesByItself || record.IsBlank(f.Base) && record.IsBlank(f.Old)
	})
}

// Await adds writes that have been sent to the pending ones. No reading so far can show them.
func (c *Collection) Await(writes []*Write) {
	c.round++
	for _, w := range writes {
		w.round = c.round
		c.doubtDetail(w)
		if w.Old != nil {
			delete(c.fetched, c.idOf(w.Old))
		}
	}
	c.Pending = append(c.Pending, writes...)
}

// restore replaces the entry of a record by e, which may be nil. That is no version of the rows.
func (c *Collection) restore(id string, e *Entry) {
	c.remove(id)
	delete(c.earlier, id)
	if e != nil {
		c.put(e)
		delete(c.earlier, e.id)
	}
}
