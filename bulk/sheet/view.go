package sheet

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A view is a table's rows as records: what [Table.resolve] makes of them.
type view struct {
	*Table
	fields        []column       // the table's columns, with the name and type of each one's field
	byField       map[string]int // the index of each field's column
	sent          []int          // the columns that are sent, in the order of their names
	key           string         // Options.Key, as the listed records spell it
	omit          []string       // Options.Omit, in that spelling too
	commaDecimals bool           // the file's numbers may have a decimal comma

	records     []*keyedRow
	collections []route.Params    // in order of first mention
	byName      map[[2]string]int // the number of the row with a path and a key
	byPath      map[string]int    // the index of each collection
}

// A keyedRow is a row, and which record it stands for.
type keyedRow struct {
	row        grid.Row
	key        string
	collection int
}

// paths returns where in a record each column that is sent belongs. None lies within another.
func (v *view) paths() []record.Path {
	paths := make([]record.Path, len(v.sent))
	for i, column := range v.sent {
		paths[i] = v.fields[column].path
	}
	return paths
}

// values returns the fields that a row sends, without its empty cells. The columns within an object make up that object.
func (v *view) values(r grid.Row) record.Fields {
	fields := make(record.Fields, len(v.sent))
	for _, column := range v.sent {
		if value := v.valueAt(r, column); value != nil {
			fields.Set(v.fields[column].path, value)
		}
	}
	return fields
}

// value returns one of a row's fields, or nil.
func (v *view) value(r grid.Row, name string) json.RawMessage {
	if column, ok := v.byField[name]; ok {
		return v.valueAt(r, column)
	}
	return nil
}

// valueAt returns the value of a row's cell in a column, or nil.
func (v *view) valueAt(r grid.Row, column int) json.RawMessage {
	if i, ok := r.Search(column); ok {
		return v.cellJSON(r.Cells[i])
	}
	return nil
}

// isNamed reports whether a cell has a header above it.
func (v *view) isNamed(c grid.Cell) bool {
	return v.isJSON || int(c.Column) < len(v.fields) && v.fields[c.Column].name != ""
}

// add checks a row, and enters it under its key and its collection.
func (v *view) add(r grid.Row, found *faults.List) {
	if v.repeatsHeader(r) {
		found.At(r.Number, v.key, "the header is repeated in this row")
		return
	}
	if !v.checkCells(r, found) {
		return
	}
	params, faulty, err := merge.ParamsOf(v.pathColumns, func(name string) json.RawMessage { return v.value(r, name) })
	if err != nil {
		found.At(r.Number, faulty, "%v", err)
	}
	rec := &keyedRow{row: r, key: record.Key(v.value(r, v.key)), collection: v.collection(params)}
	name := [2]string{params.Fill(v.opts.Path), rec.key}
	first, seen := v.byName[name]
	switch {
	case rec.key == "":
		found.At(r.Number, v.key, "the key is empty")
	case rec.key == "```":
		found.At(r.Number, v.key, "``` is Markdown's mark around pasted text, and no key: delete the row")
	case seen && err == nil:
		found.At(r.Number, v.key, "the key %s comes twice: it is in row %d too", plain.Quote(rec.key), first)
	default:
		v.byName[name] = r.Number
		v.records = append(v.records, rec)
	}
}

// collection returns the index of the one with these values in its path, which it adds if need be.
func (v *view) collection(params route.Params) int {
	path := params.Fill(v.opts.Path)
	if _, known := v.byPath[path]; !known {
		v.byPath[path] = len(v.collections)
		v.collections = append(v.collections, params)
	}
	return v.byPath[path]
}

// repeatsHeader reports whether a row is the header again, as where two files were joined.
func (v *view) repeatsHeader(r grid.Row) bool {
	if v.isJSON || len(r.Cells) < 2 || len(r.Cells) != len(v.byField) {
		return false
	}
	for _, c := range r.Cells {
		if !v.isNamed(c) || trimHeader(c.Text) != v.fields[c.Column].header {
			return false
		}
	}
	return true
}

// checkCells finds a row's bad cells, and reports whether those that identify it are sound.
func (v *view) checkCells(r grid.Row, found *faults.List) (identified bool) {
	identified = true
	for _, c := range r.Cells {
		if !v.isNamed(c) {
			if strings.TrimSpace(c.Text) != "" {
				found.Add("row %d, column %s: %s has no header above it", r.Number, grid.Letter(int(c.Column)), plain.Quote(c.Text))
			}
			continue
		}
		if _, err := v.parseCell(c); err != nil {
			name := v.fields[c.Column].name
			found.At(r.Number, name, "%w", err)
			identified = identified && !v.identifies(name)
		}
	}
	return identified
}

// identifies reports whether a column is the key, or part of the path.
func (v *view) identifies(name string) bool {
	return name == v.key || slices.Contains(v.pathColumns, name)
}

// sends reports whether a column is a field of the records, and not only their address.
func (v *view) sends(name string) bool {
	return name == v.key || name != v.opts.idField() && !slices.Contains(v.pathColumns, name)
}
