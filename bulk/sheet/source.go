package sheet

import (
	"encoding/json"
	"slices"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A source gives the engine a table's rows.
type source struct {
	table *Table
	view  *view
}

func (s *source) Collections() []route.Params { return s.table.collections }

func (s *source) Read(listed []json.RawMessage) (*merge.Table, error) {
	fields := survey{}
	for _, data := range listed {
		fields.add(record.Parse(data))
	}
	var found faults.List
	s.view = newView(s.table, fields, &found)
	checkFooter(s.view, s.view.lacksKey(listed), &found)

	t := &merge.Table{Key: s.view.key, Omit: s.view.omit, IsFile: true, HasCells: !s.table.isJSON, Stamp: s.table.stamp, Settings: s.table.settings().encode()}
	s.describeColumns(t, &found)
	s.addRows(t)
	return t, merge.Invalid(found.Err())
}

func (s *source) describeColumns(t *merge.Table, found *faults.List) {
	v := s.view
	shape := record.Columns{}
	t.Shape = shape
	t.AcceptStored = slices.Clone(v.opts.AcceptStored)
	t.WriteOnly = slices.Clone(v.opts.WriteOnly)
	for _, i := range v.sent {
		c := v.fields[i]
		t.Columns = append(t.Columns, c.path[0])
		if len(c.path) == 1 || !slices.Contains(v.omit, c.name) {
			addColumn(shape, c.path)
		}
		if c.acceptStored {
			t.AcceptStored = append(t.AcceptStored, c.name)
		}
		if c.writeOnly && len(c.path) > 1 {
			found.At(c.row, c.name, "%w", plain.Errorf("it is inside an object, and %s takes only top-level fields", plain.Option("WriteOnly")))
		}
		if c.writeOnly {
			t.WriteOnly = append(t.WriteOnly, c.name)
		}
	}
	for _, c := range v.fields {
		if _, isSent := shape[c.name]; !isSent && c.name != "" {
			t.Unsent = append(t.Unsent, c.name)
		}
	}
	for _, list := range []*[]string{&t.Columns, &t.WriteOnly, &t.AcceptStored} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
}

// addColumn adds a cell to a shape, within the objects that lead to it.
func addColumn(shape record.Columns, path record.Path) {
	if len(path) == 1 {
		shape[path[0]] = record.Cell
		return
	}
	inner, ok := shape[path[0]].(record.Columns)
	if !ok {
		inner = record.Columns{}
		shape[path[0]] = inner
	}
	addColumn(inner, path[1:])
}

func (s *source) addRows(t *merge.Table) {
	v := s.view
	id := v.opts.idField()
	t.Rows = make([][]merge.Row, len(v.collections))
	for _, r := range v.records {
		row := merge.Row{Number: r.row.Number, Key: r.key, Fields: func() record.Fields { return v.values(r.row) }}
		if !v.identifies(id) {
			row.ID = record.Key(v.value(r.row, id))
		}
		t.Rows[r.collection] = append(t.Rows[r.collection], row)
	}
}
