package merge

import (
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// A match is a row, and the record that it stands for.
type match struct {
	row *Row
	id  string // "" for a new row
	// doubt is why the row may not be that record's, or may not be new.
	doubt error
}

// A matcher finds the record of each row of a collection.
type matcher struct {
	*Collection
	matches []match
	taken   map[string]bool      // the ids of the records that have a row
	byKey   map[string][]*Record // the latest readings
	ownIDs  bool                 // nothing shows that the rows' ids are another workspace's

	// The base's entries, by what their rows had:
	byRowID, byRowKey, byRemovedKey map[string]string
}

// matchRows goes by an id that the base knows, then by a listed id, then by the key that a row
// had, and then by a listed key.
func matchRows(c *Collection) *matcher {
	m := &matcher{Collection: c, taken: make(map[string]bool, len(c.Rows)), byKey: recordsByKey(c.records())}
	for i := range c.Rows {
		m.matches = append(m.matches, match{row: &c.Rows[i]})
	}
	m.indexBase()

	m.pass(func(r *Row) string { return m.byRowID[r.ID] })
	m.ownIDs = m.hasOwnIDs()
	if m.ownIDs {
		m.pass(func(r *Row) string { return m.knownID(r.ID) })
	}
	m.pass(func(r *Row) string { return m.byRowKey[r.Key] })
	m.pass(func(r *Row) string { return m.holder(r.Key) })
	m.pass(func(r *Row) string { return m.byRemovedKey[r.Key] })
	m.pass(m.equalInOtherCase)
	if c.IsFile {
		m.matchKeysReadAsNumbers()
	}
	m.doubtIDs()
	return m
}

func recordsByKey(records []*Record) map[string][]*Record {
	byKey := make(map[string][]*Record, len(records))
	for _, rec := range records {
		byKey[rec.Key] = append(byKey[rec.Key], rec)
	}
	return byKey
}

func (m *matcher) indexBase() {
	m.byRowID = map[string]string{}
	m.byRowKey = make(map[string]string, len(m.entries))
	m.byRemovedKey = map[string]string{}
	for _, e := range m.orderedEntries() {
		if id := e.rowID(); id != "" {
			m.byRowID[id] = e.id
		}
		switch {
		case e.NoRow && !m.isRenamed(e):
			m.byRemovedKey[e.key] = e.id
		case !e.NoRow && (m.byRowKey[e.key] == "" || m.holder(e.key) == e.id):
			m.byRowKey[e.key] = e.id
		}
	}
}

// isRenamed reports whether an entry's record is known to have another key now.
func (m *matcher) isRenamed(e *Entry) bool {
	rec := m.Record(e.id)
	return rec != nil && rec.Key != record.Key(record.Parse(e.Record)[m.Key])
}

// pass gives each row that has no record yet the one that find names, unless that is taken.
func (m *matcher) pass(find func(*Row) string) {
	for i := range m.matches {
		match := &m.matches[i]
		if match.id != "" {
			continue
		}
		if id := find(match.row); id != "" && !m.taken[id] {
			match.id = id
			m.taken[id] = true
		}
	}
}

// holder returns the id of the one record that has a key, or "".
func (m *matcher) holder(key string) string {
	if records := m.byKey[key]; len(records) == 1 {
		return records[0].ID
	}
	return ""
}

// knownID returns id if the base or the server has a record with it, and otherwise "".
func (m *matcher) knownID(id string) string {
	if m.entries[id] == nil && m.Record(id) == nil {
		return ""
	}
	return id
}

// hasOwnIDs reports false if any row shows that the file's ids are not this workspace's,
// as when it was exported from another. An id that is in both then means nothing.
func (m *matcher) hasOwnIDs() bool {
	return !slices.ContainsFunc(m.matches, func(match match) bool {
		id := match.id
		if id == "" {
			id = m.holder(match.row.Key)
		}
		return match.row.ID != "" && id != "" && id != match.row.ID
	})
}

// equalInOtherCase returns the id of a record that the base lacks, and that differs from a row only in the key's letter case.
func (m *matcher) equalInOtherCase(row *Row) string {
	for _, rec := range m.listing.byFold()[fold(row.Key)] {
		if !strings.EqualFold(rec.Key, row.Key) || m.taken[rec.ID] || m.entries[rec.ID] != nil || m.Record(rec.ID) == nil {
			continue
		}
		if !compare(m.Collection, row, row.Fields(), nil, m.Record(rec.ID)).hasEdits() {
			return rec.ID
		}
	}
	return ""
}

// matchKeysReadAsNumbers gives the row 123 the record 00123, if that has no other row.
// The comparison then refuses the rename, where there would have been a create and a delete.
func (m *matcher) matchKeysReadAsNumbers() {
	byNumber := map[string]string{}
	for _, rec := range m.records() {
		if !m.taken[rec.ID] {
			byNumber[asSpreadsheetNumber(rec.Key)] = rec.ID
		}
	}
	delete(byNumber, "")
	m.pass(func(r *Row) string {
		id := byNumber[asSpreadsheetNumber(r.Key)]
		if id == "" || !isReadAsNumber(record.Encode(m.Record(id).Key), record.Encode(r.Key)) {
			return ""
		}
		return id
	})
}

// doubtIDs finds the rows whose id does not fit their key, or the server.
func (m *matcher) doubtIDs() {
	rowKeys := make(map[string]bool, len(m.matches))
	for _, match := range m.matches {
		rowKeys[match.row.Key] = true
	}
	foreign := m.baseHasForeignIDs()
	for i := range m.matches {
		match := &m.matches[i]
		row := match.row
		entry := m.entries[match.id]
		switch {
		case row.ID == "":
		case entry != nil && entry.rowID() == row.ID:
			if row.Key != entry.key && (m.isAnothersKey(row.Key, match.id) || rowKeys[entry.key]) {
				match.doubt = errCrossed
			}
		case row.ID == match.id, foreign:
		case m.knownID(row.ID) != "" && match.id != "":
			match.doubt = errCrossed
		case entry == nil && (m.KnownElsewhere == nil || !m.KnownElsewhere(row.ID) || m.byRowID[row.ID] != ""):
			match.doubt = errUnknownID(m.IDField, row.ID)
		}
	}
}

// isAnothersKey reports whether a key is that of a record other than the one with an id.
func (m *matcher) isAnothersKey(key, id string) bool {
	inBase := m.byRowKey[key]
	return inBase != "" && inBase != id || slices.ContainsFunc(m.byKey[key], func(rec *Record) bool { return rec.ID != id })
}

// baseHasForeignIDs reports whether the rows had ids at the last sync, and none was its record's.
func (m *matcher) baseHasForeignIDs() bool {
	for rowID, id := range m.byRowID {
		if rowID == id {
			return false
		}
	}
	return len(m.byRowID) > 0
}

// followRecreated moves a row whose record is deleted to a new one with its key. The base's
// values go with it, so what differs in the new record counts as somebody's change.
func (m *matcher) followRecreated(p *Plan, match *match) {
	entry := m.entries[match.id]
	again := m.holder(match.row.Key)
	if entry == nil || m.Record(entry.id) != nil || again == "" || m.taken[again] || m.entries[again] != nil {
		return
	}
	m.taken[again] = true
	if m.isUnread(entry.id) && !entry.Gone {
		p.read(m.Collection, entry.id, entry.Record)
		return
	}
	m.remove(entry.id)
	moved := movedTo(m.Collection, entry, m.Record(again))
	m.put(moved.with(func(e *Entry) { e.Created = false }))
	match.id = again
}

// upgradeEntries brings the entries of format 1 that have a row up to date. That is no change of the rows.
func (m *matcher) upgradeEntries() {
	for _, match := range m.matches {
		switch e := m.entries[match.id]; {
		case e == nil:
		case e.Unsure:
			delete(m.entries, e.id)
		case e.Format1:
			m.entries[e.id] = m.upgrade(e, match.row.Fields())
		}
	}
}

// holdOlderCopy holds each edit that would take back a later change, if the file may be an older copy.
func (m *matcher) holdOlderCopy() {
	if !m.IsFile || m.section.Versions == nil {
		return
	}
	check := &copyCheck{matcher: m, rows: map[string]*Row{}, byKey: map[string]string{}, edited: map[cell]string{}}
	check.findEdits()
	if len(check.edited) == 0 {
		return
	}
	for c := range check.changedSinceCopy() {
		if _, isEdited := check.edited[c]; isEdited {
			check.hold(c)
		}
	}
}

// holdNearKeys holds each new row whose record may exist under a key that the server rewrote.
// With a base, which would know that record, only another letter case is suspect.
func (m *matcher) holdNearKeys() {
	for _, match := range m.matches {
		if _, held := m.section.Holds[match.row.Key]; match.id != "" || held || m.listing.Len() == 0 {
			continue
		}
		for _, rec := range m.listing.byFold()[fold(match.row.Key)] {
			if !m.taken[rec.ID] && rec.Key != match.row.Key && (m.isNew || strings.EqualFold(rec.Key, match.row.Key)) {
				m.section.Holds[match.row.Key] = Hold{Why: MayExist, Suspect: rec.ID}
				break
			}
		}
	}
}

// keepHolds ends the holds of rows that have gone or have found their record, and of those
// whose suspect has. The other suspects count as taken, so that they are not deleted.
func (m *matcher) keepHolds() {
	holds := map[string]Hold{}
	for _, match := range m.matches {
		hold, held := m.section.Holds[match.row.Key]
		if !held || m.Record(match.id) != nil {
			continue
		}
		isDeleted := m.Record(hold.Suspect) == nil && !m.isUnread(hold.Suspect)
		if hold.Why == MayExist && (isDeleted || m.taken[hold.Suspect]) {
			continue
		}
		holds[match.row.Key] = hold
	}
	for _, hold := range holds {
		if hold.Suspect != "" {
			m.taken[hold.Suspect] = true
		}
	}
	m.section.Holds = holds
}

// checkDuplicates returns the keys that several listed records have. One that its row has
// renamed does not count, so two rows can swap their keys.
func (m *matcher) checkDuplicates(p *Plan) (repeated map[string]bool) {
	renamed := map[string]bool{}
	for _, match := range m.matches {
		e := m.entries[match.id]
		rec := m.Record(match.id)
		if e != nil && rec != nil && match.row.Key != e.key && match.row.Key != rec.Key {
			renamed[rec.ID] = true
		}
	}
	counts := func(rec *Record) bool { return rec.Key != "" && !renamed[rec.ID] && m.listing.Has(rec.ID) }

	repeated = map[string]bool{}
	var named []string
	for _, rec := range m.records() {
		twins := m.byKey[rec.Key]
		if len(twins) == 1 || repeated[rec.Key] || !counts(rec) {
			continue
		}
		if i := slices.IndexFunc(twins, func(other *Record) bool { return other != rec && counts(other) }); i >= 0 {
			repeated[rec.Key] = true
			p.Duplicates = append(p.Duplicates, rec.Key)
			named = append(named, plain.Quote(rec.Key)+" (ids "+plain.QuoteAll([]string{rec.ID, twins[i].ID})+")")
		}
	}
	if named != nil && !m.SkipDuplicates {
		p.Faults.Add("%w", plain.Errorf("%w: several records in %s have %s; remove the extra ones, or leave those keys alone with %s",
			ErrDuplicateKey, m.Path, strings.Join(named, ", "), plain.Option("SkipDuplicates")))
	}
	return repeated
}
