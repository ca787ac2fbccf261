package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// readJSON reads objects that follow one another, or are the elements of one array.
// Each field's name becomes a column.
func (t *Table) readJSON(text string, found *faults.List) error {
	t.isJSON = true
	index := map[string]int32{}
	for v, err := range strictjson.Lines(strings.NewReader(text), "row", maxFileBytes) {
		if err != nil {
			return fmt.Errorf("row %d: %w", v.Line, err)
		}
		o, err := strictjson.Split(v.Text)
		if err != nil {
			found.Add("row %d: %v", v.Line, err)
			continue
		}
		names := o.Names()
		cells := make([]grid.Cell, len(names))
		for i, name := range names {
			if _, known := index[name]; !known {
				index[name] = int32(len(t.columns))
				t.columns = append(t.columns, column{header: name, name: name, kind: kindJSON, row: v.Line})
			}
			cells[i] = grid.Cell{Text: cmp.Or(string(o.Take(name)), "null"), Column: index[name]}
			if slices.Contains(o.Repeated, name) {
				cells[i] = cells[i].With(grid.Details{Fault: errors.New("the field is repeated")})
			}
		}
		slices.SortFunc(cells, func(a, b grid.Cell) int { return cmp.Compare(a.Column, b.Column) })
		t.rows = append(t.rows, grid.Row{Number: v.Line, Cells: cells})
	}
	return nil
}
