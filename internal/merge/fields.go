package merge

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/internal/record"
)

// A difference is the fields of one row, by who has changed them since the base.
type difference struct {
	ours, theirs, conflicts []Field
	agreed                  []Field // changed on both sides, and now equal
	uncleared               int     // empty cells that leave a value on the server
}

// compare sorts a row's fields by the table of docs/sync.md. With no base, any that differs is a conflict.
func (c *Collection) compare(row record.Fields, e *Entry, rec *Record) (d difference) {
	now := record.Parse(rec.JSON)
	was := now
	if e != nil && !bytes.Equal(e.Record, rec.JSON) {
		was = record.Parse(e.Record)
	}
	for name, cell := range row {
		if name != c.Key && slices.Contains(c.Omit, name) {
			continue
		}
		f := Field{Name: name, Old: now[name], New: cell}
		if cell == nil {
			f.New = record.Null
		}
		var rowChanged, recordChanged = true, true
		if e != nil {
			if f.Base = e.Row[name]; f.Base == nil {
				f.Base = was[name]
			}
			rowChanged, recordChanged = !c.shows(name, cell, f.Base), !record.Equal(was[name], f.Old)
		}
		switch {
		case !rowChanged && !recordChanged:
		case c.shows(name, cell, f.Old):
			d.agreed = append(d.agreed, Field{Name: name, Old: f.Old, New: f.Old})
		case cell == nil && !c.ClearEmpty && (rowChanged || c.Overwrite):
			d.uncleared++
		case !rowChanged:
			d.theirs = append(d.theirs, f)
		case !recordChanged:
			d.ours = append(d.ours, f)
		default:
			d.conflicts = append(d.conflicts, f)
		}
	}
	return d
}

// shows reports whether a cell, which is nil if it is empty, stands for a value.
func (c *Collection) shows(name string, cell, value json.RawMessage) bool {
	switch {
	case cell == nil:
		return record.IsEmpty(value)
	case name == c.Key:
		return record.Key(cell) == record.Key(value)
	case record.Equal(cell, value):
		return true
	case c.Hold == nil:
		return false
	}
	held := c.Hold(name, value)
	return held != nil && record.Equal(cell, held)
}

// widenColumns adds those that only removed rows may have had, so that a delete minds others'
// changes to them, and undo brings them back. A field of a record that has a row is not one.
func (c *Collection) widenColumns(taken map[string]bool) {
	candidates := map[string]bool{}
	for _, rec := range c.listing.records {
		if taken[rec.ID] {
			continue
		}
		for name, value := range record.Parse(rec.JSON) {
			if !record.IsEmpty(value) && !candidates[name] && !slices.Contains(c.Columns, name) && c.Hold(name, value) != nil {
				candidates[name] = true
			}
		}
	}
	for id := range taken {
		if rec := c.listing.byID[id]; rec != nil && len(candidates) > 0 {
			fields := record.Parse(rec.JSON)
			maps.DeleteFunc(candidates, func(name string, _ bool) bool { return !record.IsEmpty(fields[name]) })
		}
	}
	if len(taken) > 0 || len(c.Rows) == 0 { // Otherwise no record shows which fields are the server's own.
		c.Columns = slices.Concat(c.Columns, slices.Sorted(maps.Keys(candidates)))
	}
}

// agree notes in e that the row's value of each field, New, is stored as Old.
func (c *Collection) agree(e *Entry, fields []Field) {
	if fields == nil {
		return
	}
	stored, row := record.Parse(e.Record), record.Fields{}
	maps.Copy(row, e.Row) // A write in the history may share the old one.
	changed := false
	for _, f := range fields {
		changed = changed || !bytes.Equal(stored[f.Name], f.Old)
		if stored[f.Name] = f.Old; f.Old == nil {
			delete(stored, f.Name)
		}
		if row[f.Name] = f.New; record.Equal(f.New, f.Old) {
			delete(row, f.Name)
		}
	}
	if e.Row = row; len(row) == 0 {
		e.Row = nil
	}
	if changed {
		e.Record = record.Encode(stored)
	}
	id := e.id
	c.identify(e).id = id
}
