package sheet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
)

// nameColumns applies [Options.Columns] and [Options.Ignore], and reports whether the
// rows can be checked. A misspelt name is a fault, as it would let a private column out.
func (t *Table) nameColumns(found *faults.List) bool {
	if t.columns == nil {
		return true
	}
	headers, ok := slices.Clone(t.columns), true
	find := func(name string, option plain.Option) *column {
		i := slices.IndexFunc(headers, func(c column) bool { return c.header == trimHeader(name) })
		for _, columns := range [][]column{headers, t.columns} {
			if i < 0 {
				i = findColumn(columns, parseHeader(name).name)
			}
		}
		if i < 0 || trimHeader(name) == "" {
			found.Add("%w", plain.Errorf("the file has no column %s, which %s names", plain.Quote(name), option))
			ok = false
			return new(column)
		}
		return &t.columns[i]
	}
	for _, header := range slices.Sorted(maps.Keys(t.opts.Columns)) {
		c, field := find(header, "Options.Columns"), parseHeader(t.opts.Columns[header])
		if c.name, c.mapped = field.name, true; !t.isJSON {
			c.kind = cmp.Or(field.kind, c.kind)
		}
		if field.name == "" {
			found.At(c.row, header, "it is mapped to no field")
		}
	}
	needed := append([]string{t.opts.Key}, t.pathColumns...)
	for _, name := range t.opts.Ignore {
		c := find(name, "Options.Ignore")
		if c.ignored = true; slices.ContainsFunc(needed, func(n string) bool { return strings.EqualFold(n, c.name) }) {
			found.At(c.row, c.name, "it says which record a row is, so it cannot be ignored")
			ok = false
		}
	}
	for _, name := range t.pathColumns {
		if !t.isJSON && findColumn(t.columns, name) < 0 {
			found.Add("row %d: the header has no column %s, which the path needs", t.columns[len(t.columns)-1].row, plain.Quote(name))
			ok = false
		}
	}
	t.dropIgnored()
	return ok
}

// dropIgnored removes the cells of ignored columns, and the rows that had no others.
func (t *Table) dropIgnored() {
	if t.opts.Ignore == nil {
		return
	}
	for i := range t.rows {
		t.rows[i].Cells = slices.DeleteFunc(t.rows[i].Cells, func(c grid.Cell) bool {
			return int(c.Column) < len(t.columns) && t.columns[c.Column].ignored
		})
	}
	t.rows = slices.DeleteFunc(t.rows, func(r grid.Row) bool { return !t.isJSON && r.IsBlank() })
}
