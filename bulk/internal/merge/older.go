package merge

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/shared"
)

// People pass exports around, and the base cannot say which copy made it. So it keeps the
// last versions of the rows. A file that is as close to one of those as to the latest, and
// has gone back to one of its values, may be an older copy. It may then change nothing that
// has changed since that version.

const maxVersions = 20

// A version is what a sync or an export has changed in the rows, as the way back.
type version struct {
	Sync    string                       `json:"sync,omitzero"`    // "" for an export
	Cells   map[string]map[string]string `json:"cells,omitzero"`   // by record id and column, a hash of the old value
	Added   map[string]string            `json:"added,omitzero"`   // by record id, the key of each row that was added
	Removed []string                     `json:"removed,omitzero"` // the keys of the rows that were removed
}

func cellHash(value json.RawMessage) string {
	return shared.Digest(string(record.Canonical(value)))[:12]
}

// newVersion returns the way back from the latest entries to the earlier ones, in which nil stands for none.
func newVersion(sync string, earlier, latest map[string]*Entry) version {
	v := version{Sync: sync, Cells: map[string]map[string]string{}, Added: map[string]string{}}
	for _, id := range slices.Sorted(maps.Keys(earlier)) {
		before, after := earlier[id], latest[id]
		switch {
		case hasRow(before) && hasRow(after):
			if cells := changedCells(before, after); len(cells) > 0 {
				v.Cells[id] = cells
			}
		case hasRow(before):
			v.Removed = append(v.Removed, before.key)
		case hasRow(after):
			v.Added[id] = after.key
		}
	}
	return v
}

func hasRow(e *Entry) bool { return e != nil && !e.NoRow }

// changedCells returns a hash of the old value of each column that differs.
func changedCells(before, after *Entry) map[string]string {
	old, _ := before.values()
	latest, _ := after.values()
	cells := map[string]string{}
	for _, name := range record.Names(old, latest) {
		if !record.Identical(old[name], latest[name]) && cellHash(old[name]) != cellHash(latest[name]) {
			cells[name] = cellHash(old[name])
		}
	}
	return cells
}

func (v version) isEmpty() bool { return len(v.Cells)+len(v.Added)+len(v.Removed) == 0 }

// A cell is one column of a row, or with no column the row's being there. A row goes by
// its record's id or, if the base has no entry for it, by its key.
type cell struct{ row, column string }

// The hashes of a cell that has no column.
const present, absent = "present", "absent"

// A copyCheck compares a file with the versions of its base.
type copyCheck struct {
	*matcher
	rows   map[string]*Row   // the file's
	byKey  map[string]string // the ids of the base's entries
	edited map[cell]string   // the hash of each cell in which the file differs from the latest version
}

func (c *copyCheck) findEdits() {
	for _, match := range c.matches {
		entry := c.entries[match.id]
		id := noID + match.row.Key
		if entry != nil {
			id = entry.id
		}
		c.rows[id] = match.row
		if !hasRow(entry) {
			c.edited[cell{row: id}] = present
		}
		if entry != nil {
			c.findEditedCells(match.row, entry)
		}
	}
	for id, e := range c.entries {
		c.byKey[e.key] = id
		if !e.NoRow && c.rows[id] == nil {
			c.edited[cell{row: id}] = absent
		}
	}
}

func (c *copyCheck) findEditedCells(row *Row, entry *Entry) {
	d := compareWithBase(c.Collection, row, row.Fields(), entry)
	edits := slices.DeleteFunc(slices.Concat(d.ours, d.conflicts), func(f Field) bool { return slices.Contains(c.WriteOnly, f.Path[0]) })
	if len(edits) == 0 {
		return
	}
	values, _ := entry.values()
	for _, f := range edits {
		values.Set(f.Path, f.row)
	}
	for _, f := range edits {
		c.edited[cell{entry.id, f.Path[0]}] = cellHash(values[f.Path[0]])
	}
}

// changedSinceCopy returns the cells that have changed since the oldest version which the file may come from.
func (c *copyCheck) changedSinceCopy() (changed map[cell]string) {
	old := map[cell]string{} // as of the version in hand
	for _, v := range slices.Backward(c.section.versions()) {
		for id, cells := range v.Cells {
			for column, hash := range cells {
				old[cell{id, column}] = hash
			}
		}
		for id, key := range v.Added {
			old[cell{row: c.rowOf(id, key)}] = absent
		}
		for _, key := range v.Removed {
			old[cell{row: c.rowOf(c.byKey[key], key)}] = present
		}
		if c.mayComeFrom(old) {
			changed = maps.Clone(old)
		}
	}
	return changed
}

func (c *copyCheck) rowOf(id, key string) string {
	if c.entries[id] == nil {
		return noID + key
	}
	return id
}

// mayComeFrom reports whether the file is at least as close to a version as to the latest,
// and has gone back to it in something. Old has the cells that have changed since.
func (c *copyCheck) mayComeFrom(old map[cell]string) bool {
	returned, movedOn := 0, 0 // cells that are as in that version and not as in the latest, and the reverse
	for cell, oldHash := range old {
		hash, isEdited := c.edited[cell]
		switch {
		case isEdited && hash == oldHash:
			returned++
		case !isEdited && c.differsInLatest(cell, oldHash):
			movedOn++
		}
	}
	return returned > 0 && returned >= movedOn
}

// differsInLatest reports whether the file has a cell, and the latest version has another value there.
func (c *copyCheck) differsInLatest(cell cell, oldHash string) bool {
	entry := c.entries[cell.row]
	if cell.column == "" {
		return hasRow(entry) != (oldHash == present)
	}
	if entry == nil || c.rows[cell.row] == nil || c.Shape.Field(cell.column) == nil || !c.compares(cell.column) {
		return false
	}
	had, _ := entry.values()
	return cellHash(had[cell.column]) != oldHash
}

func (c *copyCheck) hold(cell cell) {
	entry, row := c.entries[cell.row], c.rows[cell.row]
	switch {
	case row == nil:
		c.put(entry.withHold(Hold{Why: OlderCopy}))
	case cell.column == "":
		c.section.Holds[row.Key] = Hold{Why: OlderCopy}
	default:
		wanted := row.Fields()
		path := record.Path{cell.column}
		isHeld := slices.ContainsFunc(entry.Holds, func(h Hold) bool { return h.covers(path) && c.stillApplies(h, wanted) })
		if !isHeld {
			c.put(entry.withHold(Hold{Why: OlderCopy, Path: path, Cell: saltedHash(wanted[cell.column])}))
		}
	}
}
