package sheet

import (
	"encoding/json"
	"slices"
	"strings"
)

// A view is a table's rows as records: what [Table.resolve] makes of them.
type view struct {
	*Table
	fields        []column // the table's columns, with the name and type of each one's field
	byField       map[string]int
	key           string   // Options.Key, as the listed records spell it
	omit          []string // Options.Omit, in that spelling too
	commaDecimals bool     // the file's numbers may have a decimal comma

	records []*record
	paths   []string // of the collections, in order of first mention
	byName  map[string]*record
	byPath  map[string]*record // the first row of each collection
}

// A record is a row of the file or, if its row is zero, an item of a listing.
type record struct {
	path, key string
	row       row

	// A listed item is kept as text, which takes far less memory than its fields,
	// and is dropped if it is as its row says.
	item      json.RawMessage
	uncleared int
}

// values returns a row's fields as JSON, less its empty cells. They are made anew
// for each use, as keeping them would double the table's memory.
func (v *view) values(r row) object {
	fields := make(object, 0, len(r.cells))
	for _, c := range r.cells {
		if value := v.cellJSON(c); value != nil {
			fields = append(fields, field{v.fields[c.column].name, value})
		}
	}
	return fields.sorted()
}

// value returns one of a row's fields, or nil.
func (v *view) value(r row, name string) json.RawMessage {
	if column, ok := v.byField[name]; ok {
		if i, ok := r.search(column); ok {
			return v.cellJSON(r.cells[i])
		}
	}
	return nil
}

// isNamed reports whether a cell has a header above it.
func (v *view) isNamed(c cell) bool {
	return v.isJSON || int(c.column) < len(v.fields) && v.fields[c.column].name != ""
}

// add checks a row, and enters it under its key and its collection.
func (v *view) add(r row, found *problems) {
	if v.repeatsHeader(r) {
		found.at(r.number, v.key, "the header is repeated in this row")
		return
	}
	if !v.checkCells(r, found) {
		return
	}
	rec := &record{row: r, key: keyOf(v.value(r, v.key))}
	var faulty string
	var err error
	if rec.path, faulty, err = fill(v.opts.Path, func(name string) json.RawMessage { return v.value(r, name) }); err != nil {
		found.at(r.number, faulty, "%v", err)
	}
	switch first, seen := v.byName[v.name(rec)]; {
	case rec.key == "":
		found.at(r.number, v.key, "the key is empty")
	case rec.key == "```":
		found.at(r.number, v.key, "``` is Markdown's mark around pasted text, and no key: delete the row")
	case seen && err == nil:
		found.at(r.number, v.key, "the key %s comes twice: it is in row %d too", quote(rec.key), first.row.number)
	default:
		v.byName[v.name(rec)], v.records = rec, append(v.records, rec)
	}
	if v.byPath[rec.path] == nil {
		v.byPath[rec.path], v.paths = rec, append(v.paths, rec.path)
	}
}

func (v *view) repeatsHeader(r row) bool {
	return !v.isJSON && len(r.cells) > 1 && len(r.cells) == len(v.byField) && !slices.ContainsFunc(r.cells, func(c cell) bool {
		return !v.isNamed(c) || trimHeader(c.text) != v.fields[c.column].header
	})
}

// checkCells finds a row's bad cells, and reports whether those that identify it are sound.
func (v *view) checkCells(r row, found *problems) (identified bool) {
	identified = true
	for _, c := range r.cells {
		if !v.isNamed(c) {
			if strings.TrimSpace(c.text) != "" {
				found.add("row %d, column %s: %s has no header above it", r.number, letter(int(c.column)), quote(c.text))
			}
		} else if _, err := v.parseCell(c); err != nil {
			name := v.fields[c.column].name
			found.at(r.number, name, "%w", err)
			identified = identified && !v.identifies(name)
		}
	}
	return identified
}

// keyOf returns a key's text, less the space around it, which nobody sees in a cell.
func keyOf(value json.RawMessage) string { return strings.TrimSpace(textOf(value)) }

// name tells a record from those of all collections.
func (v *view) name(r *record) string {
	if v.pathColumns == nil {
		return r.key
	}
	return r.path + " " + r.key
}

// identifies reports whether a column is the key, or part of the path.
func (v *view) identifies(name string) bool {
	return name == v.key || slices.Contains(v.pathColumns, name)
}

// sends reports whether a column is a field of the records, and not only their address.
func (v *view) sends(name string) bool {
	return name == v.key || name != v.opts.IDField && !slices.Contains(v.pathColumns, name)
}
