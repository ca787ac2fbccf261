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
	written := slices.Clone(t.columns)
	allMapped := t.mapColumns(written, found)
	allIgnored := t.ignoreColumns(written, found)
	t.markColumns(written, found)
	hasPathColumns := t.checkPathColumns(found)
	t.dropIgnored()
	return allMapped && allIgnored && hasPathColumns
}

// mapColumns gives each column of [Options.Columns] its field, and reports whether the file has them all.
func (t *Table) mapColumns(written []column, found *faults.List) bool {
	ok := true
	for _, header := range slices.Sorted(maps.Keys(t.opts.Columns)) {
		c, err := t.optionColumn(written, header, "Options.Columns")
		if err != nil {
			found.Add("%w", err)
			ok = false
			continue
		}
		field := parseHeader(t.opts.Columns[header])
		c.name = field.name
		c.mapped = true
		if !t.isJSON {
			c.kind = cmp.Or(field.kind, c.kind)
		}
		if field.name == "" {
			found.At(c.row, header, "it is mapped to no field")
		}
	}
	return ok
}

// ignoreColumns marks the columns of [Options.Ignore], and reports whether they can all be ignored.
func (t *Table) ignoreColumns(written []column, found *faults.List) bool {
	ok := true
	needed := append([]string{t.opts.Key}, t.pathColumns...)
	for _, name := range t.opts.Ignore {
		c, err := t.optionColumn(written, name, "Options.Ignore")
		if err != nil {
			found.Add("%w", err)
			ok = false
			continue
		}
		c.ignored = true
		if slices.ContainsFunc(needed, func(n string) bool { return strings.EqualFold(n, c.name) }) {
			found.At(c.row, c.name, "it says which record a row is, so it cannot be ignored")
			ok = false
		}
	}
	return ok
}

// markColumns finds the columns of [Options.WriteOnly] and [Options.AcceptStored].
func (t *Table) markColumns(written []column, found *faults.List) {
	for _, name := range t.opts.WriteOnly {
		c, err := t.optionColumn(written, name, "WriteOnly")
		if err != nil {
			found.Add("%w", err)
			continue
		}
		c.writeOnly = true
	}
	for _, name := range t.opts.AcceptStored {
		if c, err := t.optionColumn(written, name, "AcceptStored"); err == nil { // It may also name a field that is no column.
			c.acceptStored = true
		}
	}
}

// optionColumn returns the column that an option names: by its whole header, or else by its
// name as the file has it, or else by the field that it has been mapped to.
func (t *Table) optionColumn(written []column, text string, option plain.Option) (*column, error) {
	wanted := parseHeader(text)
	i := slices.IndexFunc(written, func(c column) bool { return c.header == wanted.header })
	if i < 0 {
		i = findColumn(written, wanted.name)
	}
	if i < 0 {
		i = findColumn(t.columns, wanted.name)
	}
	if i < 0 || wanted.header == "" {
		return new(column), t.checkLacking(text, option)
	}
	return &t.columns[i], nil
}

// checkPathColumns reports whether the header has each column that the path holds.
func (t *Table) checkPathColumns(found *faults.List) bool {
	ok := true
	headerRow := t.columns[len(t.columns)-1].row
	for _, name := range t.pathColumns {
		if !t.isJSON && findColumn(t.columns, name) < 0 {
			found.Add("row %d: the header has no column %s, which the path needs", headerRow, plain.Quote(name))
			ok = false
		}
	}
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
