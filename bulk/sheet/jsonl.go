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
func readJSON(t *Table, text string, found *faults.List) error {
	t.isJSON = true
	var r jsonReader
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
		row, err := r.row(value.Line, object)
		if err != nil {
			return err
		}
		t.rows = append(t.rows, row)
		t.columns = r.columns
	}
	return nil
}

// A jsonReader makes rows of objects, and holds them to the limits. The zero jsonReader is ready for use.
type jsonReader struct {
	columns []column
	byName  map[string]int32 // the index of each column
	tally   grid.Tally
}

var errRepeatedField = errors.New("the field is repeated")

func (r *jsonReader) row(line int, object strictjson.Object) (grid.Row, error) {
	names := object.Names()
	slices.Sort(object.Repeated)
	cells := make([]grid.Cell, len(names))
	for i, name := range names {
		c := grid.Cell{Text: cmp.Or(string(object.Take(name)), "null"), Column: r.column(name, line)}
		if _, isRepeated := slices.BinarySearch(object.Repeated, name); isRepeated {
			c = c.With(grid.Details{Fault: errRepeatedField})
		}
		if err := cmp.Or(r.tally.AddCell(c), grid.CheckDepth(c.Text)); err != nil {
			return grid.Row{}, fmt.Errorf("row %d, column %s: %w", line, plain.Quote(name), err)
		}
		cells[i] = c
	}
	slices.SortFunc(cells, func(a, b grid.Cell) int { return cmp.Compare(a.Column, b.Column) })
	return grid.Row{Number: line, Cells: cells}, nil
}

// column returns the index of a field's column, which it adds if this line is the first to have it.
func (r *jsonReader) column(name string, line int) int32 {
	if index, ok := r.byName[name]; ok {
		return index
	}
	if r.byName == nil {
		r.byName = map[string]int32{}
	}
	r.byName[name] = int32(len(r.columns))
	r.columns = append(r.columns, column{header: name, name: name, kind: kindJSON, row: line})
	return r.byName[name]
}
