package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// readJSON reads objects that follow one another, or are the elements of one array.
// Each field's name becomes a column.
func (t *Table) readJSON(text string, found *faults.List) error {
	t.isJSON = true
	r := jsonReader{table: t, columns: map[string]int32{}}
	count := 0
	for value, err := range strictjson.Lines(strings.NewReader(text), "row", maxRowBytes) {
		if err != nil {
			return fmt.Errorf("row %d: %w", value.Line, err)
		}
		count++
		if count > grid.MaxRows {
			return grid.ErrTooManyRows
		}
		object, err := strictjson.Split(value.Text)
		if err != nil {
			found.Add("row %d: %v", value.Line, err)
			continue
		}
		if err := r.addRow(value.Line, object); err != nil {
			return err
		}
	}
	return nil
}

// A jsonReader adds objects to a table as its rows.
type jsonReader struct {
	table   *Table
	columns map[string]int32 // by name
	tally   grid.Tally
}

var errRepeatedField = errors.New("the field is repeated")

func (r *jsonReader) addRow(line int, object strictjson.Object) error {
	names := object.Names()
	slices.Sort(object.Repeated)
	cells := make([]grid.Cell, len(names))
	for i, name := range names {
		c := grid.Cell{Text: cmp.Or(string(object.Take(name)), "null"), Column: r.column(name, line)}
		if _, isRepeated := slices.BinarySearch(object.Repeated, name); isRepeated {
			c = c.With(grid.Details{Fault: errRepeatedField})
		}
		if err := cmp.Or(r.tally.AddCell(c), grid.CheckDepth(c.Text)); err != nil {
			return fmt.Errorf("row %d, column %s: %w", line, plain.Quote(name), err)
		}
		cells[i] = c
	}
	slices.SortFunc(cells, func(a, b grid.Cell) int { return cmp.Compare(a.Column, b.Column) })
	r.table.rows = append(r.table.rows, grid.Row{Number: line, Cells: cells})
	return nil
}

// column returns the index of a field's column, which it adds if this line is the first to have it.
func (r *jsonReader) column(name string, line int) int32 {
	index, ok := r.columns[name]
	if !ok {
		index = int32(len(r.table.columns))
		r.columns[name] = index
		r.table.columns = append(r.table.columns, column{header: name, name: name, kind: kindJSON, row: line})
	}
	return index
}
