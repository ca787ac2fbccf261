package merge

import (
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// checkIDs refuses an id that is in two rows.
func checkIDs(c *Collection, found *faults.List) {
	first := map[string]int{}
	for _, row := range c.Rows {
		if earlier, ok := first[row.ID]; ok {
			found.At(row.Number, c.IDField, "the id %s is in row %d too: if this row is a copy, empty its id", plain.Quote(row.ID), earlier)
		} else if row.ID != "" {
			first[row.ID] = row.Number
		}
	}
}

// orderByKeys makes a change that needs a key wait for the one that frees it. If none does, it is a conflict.
func orderByKeys(c *Collection, changes []*Change, byKey map[string][]*Record) {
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
