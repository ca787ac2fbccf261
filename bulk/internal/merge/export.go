package merge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/harborkit/harborkit/internal/plain"
)

// Export returns the base of a file that holds just these records. The earlier base of the
// collection, which may be nil, becomes its last version.
func Export(earlier *Section, path, stamp string, records []json.RawMessage) *Section {
	s := &Section{Path: path, Exported: true, Stamp: stamp}
	for _, data := range records {
		s.Entries = append(s.Entries, &Entry{Record: data})
	}
	if earlier == nil {
		return s
	}
	s.Key = earlier.Key
	s.IDField = earlier.IDField
	s.Versions = earlier.Versions

	rules := &Rules{IDField: cmp.Or(s.IDField, "id"), Table: Table{Key: s.Key}}
	before := map[string]*Entry{}
	after := map[string]*Entry{}
	for _, stored := range s.Entries {
		e := rules.identified(stored)
		after[e.id] = e
		before[e.id] = nil
	}
	for _, stored := range earlier.Entries {
		e := rules.identified(stored)
		before[e.id] = e
	}
	s.addVersion(newVersion("", before, after))
	return s
}

// Unsynced returns an error that names something in the rows which the base does not show to
// be on the server, or nil. It needs no listing.
func Unsynced(c *Collection) error {
	neverSynced := c.IsFirstSync()
	m := matchRows(c)
	hasForeignIDs := m.baseHasForeignIDs()
	for _, match := range m.matches {
		row := match.row
		entry := c.entries[match.id]
		if !hasRow(entry) {
			return fmt.Errorf("row %d is new", row.Number)
		}
		if row.ID != "" && row.ID != entry.id && (hasForeignIDs || row.ID != entry.rowID()) {
			return fmt.Errorf("row %d has an id that the server lacks", row.Number)
		}
		wanted := row.Fields()
		if entry.Format1 && !neverSynced { // An export had every field, but a sync may have left an emptied cell.
			entry = c.upgrade(entry, wanted)
		}
		d := compareWithBase(c, row, wanted, entry)
		paths := slices.Concat(d.ours, d.conflicts)
		for _, hold := range d.holds {
			paths = append(paths, Field{Path: hold.Path})
		}
		if len(paths) > 0 {
			return fmt.Errorf("row %d has a value in %s that the server lacks", row.Number, plain.Quote(paths[0].Path.String()))
		}
	}
	for _, e := range c.orderedEntries() {
		if !e.NoRow && !m.taken[e.id] {
			return fmt.Errorf("the row %s has been removed", plain.Quote(e.key))
		}
	}
	return nil
}
