package merge

import (
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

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

// checkDuplicates returns the keys that several listed records have. One that its row has
// renamed does not count, so two rows can swap their keys.
func (m *matcher) checkDuplicates(p *Plan) (repeated map[string]bool) {
	renamed := map[string]bool{}
	for _, match := range m.matches {
		e, rec := m.entries[match.id], m.Record(match.id)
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

// orderByKeys makes a change that needs a key wait for the one that frees it. If none does, it is a conflict.
func (c *Collection) orderByKeys(changes []*Change, byKey map[string][]*Record) {
	frees := map[string]*Change{}   // by the id of its record
	holders := map[*Change]string{} // the id of the record that has the key which a change needs
	var needy []*Change
	for _, ch := range changes {
		renames := ch.Action == Update && ch.Record.Key != ch.Key && ch.sets(record.Path{c.Key})
		if renames || ch.Action == Delete {
			frees[ch.Record.ID] = ch
		}
		if holder := byKey[ch.Key]; len(holder) > 0 && (renames || ch.Action == Create) {
			holders[ch] = holder[0].ID
			needy = append(needy, ch)
		}
	}
	for _, ch := range needy {
		ch.After = frees[holders[ch]]
	}
	for again := true; again; { // A conflict frees no key, and so may cause another.
		again = false
		for _, ch := range needy {
			if ch.Action != Conflict && (ch.After == nil || ch.After.Action == Conflict) {
				ch.becomeConflict(errKeyTaken, nil)
				again = true
			}
		}
	}
	for _, ch := range needy {
		if ch.Action == Conflict || ch.waitsForItself(len(needy)) { // Keys that are swapped can only be tried.
			ch.After = nil
		} else {
			ch.After.FreesKey = true
		}
	}
}
