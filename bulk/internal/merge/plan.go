package merge

import (
	"encoding/json"
	"slices"

	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/record"
)

// A Plan is what [Plan.Add] finds, in one collection or several.
type Plan struct {
	Changes                       []*Change
	Unchanged, Keyless, Uncleared int
	Duplicates                    []string
	// Faults forbid the sync.
	Faults faults.List
	// Unread has the records that must be read by id before the plan is whole.
	Unread []Unread
}

// An Unread is a record that a decision depends on, and that no reading shows whole.
type Unread struct {
	Collection *Collection
	ID         string
	Known      json.RawMessage // an earlier copy, which gives its path
}

func (p *Plan) read(c *Collection, id string, known json.RawMessage) {
	p.Unread = append(p.Unread, Unread{c, id, known})
}

func (p *Plan) add(ch *Change) { p.Changes = append(p.Changes, ch) }

// keep enters a difference that stays, about the same row or record as ch.
func (p *Plan) keep(ch *Change, why error, fields []Field) {
	kept := *ch
	kept.Action = Keep
	kept.Why = why
	kept.Fields = fields
	p.add(&kept)
}

// Add enters a collection's differences. Where a row and its record have come to
// agree, it notes that in the base. It may be called again after any new reading.
func (p *Plan) Add(c *Collection) {
	if c.isUndo {
		planUndo(c, p)
		return
	}
	start := len(p.Changes)
	checkIDs(c, &p.Faults)
	m := matchRows(c)
	if !c.planned { // Later, the base has taken in some of the file's edits.
		m.upgradeEntries()
		m.holdOlderCopy()
		m.holdNearKeys()
		c.rowsHaveIDs = slices.ContainsFunc(c.Rows, func(r Row) bool { return r.ID != "" })
		c.planned = true
	}
	m.keepHolds()
	repeated := m.checkDuplicates(p)

	for i := range m.matches {
		match := &m.matches[i]
		m.followRecreated(p, match)
		rec := c.Record(match.id)
		if !repeated[match.row.Key] && (rec == nil || !repeated[rec.Key]) {
			planRow(c, p, match)
		}
	}
	for _, e := range c.orderedEntries() {
		if !m.taken[e.id] {
			noteRemovedRow(c, p, e)
		}
	}
	for _, rec := range c.records() {
		switch {
		case m.taken[rec.ID], repeated[rec.Key], c.entries[rec.ID] == nil && !c.listing.Has(rec.ID):
		case rec.Key == "":
			p.Keyless++
		default:
			planUnwanted(c, p, rec)
		}
	}
	orderByKeys(c, p.Changes[start:], m.byKey)
}

// planRow compares a row with its base and its record.
func planRow(c *Collection, p *Plan, m *match) {
	ch := &Change{Collection: c, Row: m.row.Number, Key: m.row.Key, Record: c.Record(m.id), match: m, entry: c.entries[m.id]}
	wanted := m.row.Fields()
	if ch.Record == nil {
		planAbsent(c, p, ch, wanted)
		return
	}

	d := compare(c, m.row, wanted, ch.entry, ch.Record)
	if d.dependsOnUnlisted() {
		p.read(c, m.id, ch.Record.JSON)
		return
	}
	if m.doubt != nil && !c.forced() {
		ch.becomeConflict(m.doubt, slices.Concat(d.ours, d.conflicts))
		p.add(ch)
		return
	}
	ch.entry = noteAgreement(c, ch, d)
	p.Uncleared += d.uncleared

	switch {
	case d.conflicts != nil:
		ch.becomeConflict(d.why, d.conflicts)
		p.add(ch)
	case d.ours != nil:
		ch.Action = Update
		ch.Fields = d.ours
		p.add(ch)
	case d.theirs == nil:
		p.Unchanged++
	}
	if d.theirs != nil {
		p.keep(ch, errChanged, d.theirs)
	}
}

// noteAgreement returns the record's entry, with the fields that have come to agree. A
// record that the base lacks enters it only once it agrees with its row in full.
func noteAgreement(c *Collection, ch *Change, d *comparison) *Entry {
	rowID := ch.match.row.ID
	if ch.entry == nil {
		had := record.Fields{}
		for _, a := range d.agreed {
			had.Set(a.path, a.row)
		}
		e := c.newEntry(ch.Record.JSON, rowID, had)
		if !d.hasEdits() {
			c.put(e)
		}
		return e
	}
	e := c.agree(ch.entry, d.agreed).withRowID(rowID)
	if e.NoRow || e.Gone {
		e = e.with(func(e *Entry) {
			e.NoRow = false
			e.Gone = false
		})
	}
	// A value that was not stored stays held until its field agrees, in case the cell gets it again.
	hasEnded := func(h Hold) bool {
		return h.Why == OlderCopy && !slices.ContainsFunc(d.holds, func(live Hold) bool { return live.Cell == h.Cell })
	}
	if slices.ContainsFunc(e.Holds, hasEnded) {
		e = e.withHolds(slices.DeleteFunc(slices.Clone(e.Holds), hasEnded))
	}
	return c.put(e)
}

// planAbsent deals with a row whose record is not listed.
func planAbsent(c *Collection, p *Plan, ch *Change, wanted record.Fields) {
	entry := ch.entry
	if entry == nil {
		planCreate(c, p, ch, wanted)
		return
	}
	d := compareWithBase(c, ch.match.row, wanted, entry)
	edits := slices.Concat(d.ours, d.conflicts)
	wantsRecord := edits != nil || c.Overwrite || entry.NoRow
	mayCreate := entry.NoRow || c.Overwrite || edits != nil && c.forced()
	if c.isUnread(entry.id) && (mayCreate || !entry.Gone && (wantsRecord || c.Check)) {
		p.read(c, entry.id, entry.Record)
		return
	}
	if c.fetched[entry.id] != nil && !entry.Gone {
		ch.entry = c.put(entry.with(func(e *Entry) { e.Gone = true }))
	}

	switch {
	case entry.NoRow: // The row has come back, and its record has not.
		c.remove(entry.id)
		ch.entry = nil
		planCreate(c, p, ch, wanted)
	case mayCreate:
		planCreate(c, p, ch, wanted)
	case wantsRecord:
		for i := range edits {
			edits[i].Old = nil
		}
		ch.becomeConflict(errEditedGone, edits)
		p.add(ch)
	case ch.entry.Gone:
		p.keep(ch, errDeleted, nil)
	default:
		p.keep(ch, errNotListed, nil)
	}
}

// planCreate deals with a row that has no record.
func planCreate(c *Collection, p *Plan, ch *Change, wanted record.Fields) {
	m := ch.match
	hold, isHeld := c.section.Holds[ch.Key]
	suspect := c.Record(hold.Suspect)
	switch {
	case hold.Why == MayExist && c.isUnread(hold.Suspect):
		p.read(c, hold.Suspect, c.address(hold.Suspect, ch.Key))
		return
	case suspect != nil && fold(suspect.Key) == fold(ch.Key): // Not even by force, which may be meant for other rows.
		ch.becomeConflict(errNearKey(suspect.Key), nil)
	case suspect != nil && !c.ForceConflicts:
		ch.becomeConflict(errMayExist(suspect.Key), nil)
	case isHeld && hold.Why == NeverShown && !c.ForceConflicts, isHeld && hold.Why == OlderCopy && !c.forced():
		ch.becomeConflict(hold.err(), nil)
	case m.doubt != nil && !c.forced():
		ch.becomeConflict(m.doubt, nil)
	case m.doubt != nil && c.listing.Len() > 0 && c.isUnread(m.row.ID): // Its record may only be hidden.
		p.read(c, m.row.ID, c.address(m.row.ID, ch.Key))
		return
	default:
		ch.Action = Create
		ch.Fields = fieldsToCreate(c, wanted)
	}
	p.add(ch)
}

func fieldsToCreate(c *Collection, wanted record.Fields) []Field {
	if c.ClearEmpty && c.HasCells { // Or the next sync would have the server's defaults to clear.
		wanted = wanted.Clone()
		for _, name := range c.Columns {
			if wanted[name] == nil && c.compares(name) {
				wanted[name] = record.Null
			}
		}
	}
	fields := make([]Field, 0, len(wanted))
	for _, name := range record.Names(wanted) {
		isSecret := slices.Contains(c.WriteOnly, name)
		if !isSecret || !record.IsMask(wanted[name]) {
			fields = append(fields, Field{Path: record.Path{name}, New: wanted[name], row: wanted[name], secret: isSecret})
		}
	}
	return fields
}

// noteRemovedRow brings an entry that no row has up to date.
func noteRemovedRow(c *Collection, p *Plan, e *Entry) {
	isAbsent := c.Record(e.id) == nil
	if isAbsent && (e.Gone || !c.isUnread(e.id)) {
		c.remove(e.id)
		return
	}
	if isAbsent && (c.Delete || c.Check) {
		p.read(c, e.id, e.Record)
	}
	if !e.NoRow {
		c.put(e.with(func(e *Entry) { e.NoRow = true }))
	}
}

// planUnwanted deals with a record that no row has.
func planUnwanted(c *Collection, p *Plan, rec *Record) {
	e := c.entries[rec.ID]
	ch := &Change{Action: Delete, Collection: c, Key: rec.Key, Record: rec, entry: e}
	if e == nil && (!c.Delete || !rowsAreTheTruth(c)) {
		ch.Unwanted = true
		p.keep(ch, errAdded, nil)
		return
	}
	if !c.Delete {
		ch.Unwanted = true
		p.keep(ch, errRemoved, nil)
		return
	}
	fields, conflict := objectToDelete(c, e, rec)
	if conflict != nil && !c.forced() {
		ch.becomeConflict(conflict, fields)
	} else {
		ch.forced = conflict != nil || e == nil
	}
	p.add(ch)
}

// rowsAreTheTruth reports whether even a record that never had a row may be deleted.
func rowsAreTheTruth(c *Collection) bool {
	return c.Overwrite || c.NoBase && !c.rowsHaveIDs
}

// objectToDelete returns why the record of a removed row must stay, if it must.
func objectToDelete(c *Collection, e *Entry, rec *Record) ([]Field, error) {
	switch {
	case e == nil:
		return nil, nil
	case e.Unsure:
		return nil, errUnsure
	case slices.ContainsFunc(e.Holds, func(h Hold) bool { return h.Path == nil }):
		return nil, errOlderCopy
	}
	had, was := e.values()
	isColumn := c.columnsOf(e)
	isRows := func(f Field) bool { return isColumn(f) || !e.Format1 && had.At(f.Path) != nil }
	isServers := func(f Field) bool { return !isRows(f) && c.acceptsStored(f.Path) }
	changed := slices.DeleteFunc(c.othersWork(was, rec, isColumn), isServers)
	switch {
	case len(changed) == 0:
		return nil, nil
	case slices.ContainsFunc(changed, isRows):
		return changed, errRemovedEdit
	}
	return changed, errRemovedOtherEdit
}
