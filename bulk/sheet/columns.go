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
func nameColumns(t *Table, found *faults.List) bool {
	if t.columns == nil {
		return true
	}
	n := columnNamer{Table: t, written: slices.Clone(t.columns), found: found}
	allMapped := n.mapColumns()
	allIgnored := n.ignoreColumns()
	n.markColumns()
	hasPathColumns := n.checkPathColumns()
	n.dropIgnored()
	return allMapped && allIgnored && hasPathColumns
}

// A columnNamer finds the columns that a table's options name, and marks them.
type columnNamer struct {
	*Table
	written []column // the columns as the file has them, before any is mapped
	found   *faults.List
}

// mapColumns gives each column of [Options.Columns] its field, and reports whether the file has them all.
func (n columnNamer) mapColumns() bool {
	ok := true
	for _, header := range slices.Sorted(maps.Keys(n.opts.Columns)) {
		c, err := n.optionColumn(header, "Options.Columns")
		if err != nil {
			n.found.Add("%w", err)
			ok = false
			continue
		}
		field := parseHeader(n.opts.Columns[header])
		c.name = field.name
		c.mapped = true
		if !n.isJSON {
			c.kind = cmp.Or(field.kind, c.kind)
		}
		if field.name == "" {
			n.found.At(c.row, header, "it is mapped to no field")
		}
	}
	return ok
}

// ignoreColumns marks the columns of [Options.Ignore], and reports whether they can all be ignored.
func (n columnNamer) ignoreColumns() bool {
	ok := true
	needed := append([]string{n.opts.Key}, n.pathColumns...)
	for _, name := range n.opts.Ignore {
		c, err := n.optionColumn(name, "Options.Ignore")
		if err != nil {
			n.found.Add("%w", err)
			ok = false
			continue
		}
		c.ignored = true
		if slices.ContainsFunc(needed, func(other string) bool { return strings.EqualFold(other, c.name) }) {
			n.found.At(c.row, c.name, "it says which record a row is, so it cannot be ignored")
			ok = false
		}
	}
	return ok
}

// markColumns finds the columns of [Options.WriteOnly] and [Options.AcceptStored].
func (n columnNamer) markColumns() {
	for _, name := range n.opts.WriteOnly {
		c, err := n.optionColumn(name, "WriteOnly")
		if err != nil {
			n.found.Add("%w", err)
			continue
		}
		c.writeOnly = true
	}
	for _, name := range n.opts.AcceptStored {
		if c, err := n.optionColumn(name, "AcceptStored"); err == nil { // It may also name a field that is no column.
			c.acceptStored = true
		}
	}
}

// optionColumn returns the column that an option names: by its whole header, or else by its
// name as the file has it, or else by the field that it has been mapped to.
func (n columnNamer) optionColumn(text string, option plain.Option) (*column, error) {
	wanted := parseHeader(text)
	i := slices.IndexFunc(n.written, func(c column) bool { return c.header == wanted.header })
	if i < 0 {
		i = findColumn(n.written, wanted.name)
	}
	if i < 0 {
		i = findColumn(n.columns, wanted.name)
	}
	if i < 0 || wanted.header == "" {
		return new(column), n.checkLacking(text, option)
	}
	return &n.columns[i], nil
}

// checkPathColumns reports whether the header has each column that the path holds.
func (n columnNamer) checkPathColumns() bool {
	ok := true
	headerRow := n.columns[len(n.columns)-1].row
	for _, name := range n.pathColumns {
		if !n.isJSON && findColumn(n.columns, name) < 0 {
			n.found.Add("row %d: the header has no column %s, which the path needs", headerRow, plain.Quote(name))
			ok = false
		}
	}
	return ok
}

// dropIgnored removes the cells of ignored columns, and the rows that had no others.
func (n columnNamer) dropIgnored() {
	if n.opts.Ignore == nil {
		return
	}
	for i := range n.rows {
		n.rows[i].Cells = slices.DeleteFunc(n.rows[i].Cells, func(c grid.Cell) bool {
			return int(c.Column) < len(n.columns) && n.columns[c.Column].ignored
		})
	}
	n.rows = slices.DeleteFunc(n.rows, func(r grid.Row) bool { return !n.isJSON && r.IsBlank() })
}

// checkLacking decides about a column that an option names, and that the file lacks. One that
// is remembered may have been removed. But if a new column has come at the same time, and no
// option names that, it could be the same private one under another name.
func (n columnNamer) checkLacking(name string, option plain.Option) error {
	lacking := plain.Errorf("the file has no column %s, which %s names", plain.Quote(name), option)
	recalled := n.opts.recalled
	if !slices.Contains(recalled.namedColumns(), name) {
		return lacking
	}
	if !hasColumn(recalled.Headers, name) { // It was already gone at the last sync.
		return nil
	}
	known := slices.Concat(recalled.Headers, n.settings().namedColumns())
	for _, header := range n.headers() {
		if !hasColumn(known, header) {
			return plain.Errorf("%w from an earlier sync, and it has a new column %s: name that too if it needs the same, and otherwise drop the old name with %s",
				lacking, plain.Quote(header), optionForget)
		}
	}
	return nil
}

// optionForget is how a remembered option is dropped. The command shows its flag in place of these words.
const optionForget plain.Option = "a change to the recalled options"
