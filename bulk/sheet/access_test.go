package sheet

import (
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/record"
)

// What the tests outside the package need of its inside.

func (t *Table) Stamp() string    { return t.stamp }
func (t *Table) Extras() []string { return t.extras() }

// Resolve returns the paths of the columns that are sent, and the fields of each row as JSON.
func (t *Table) Resolve(listed ...string) (paths []record.Path, rows []string, err error) {
	fields := survey{}
	for _, data := range listed {
		fields.add(record.Parse([]byte(data)))
	}
	var found faults.List
	v := newView(t, fields, &found)
	for _, r := range v.records {
		rows = append(rows, string(record.Encode(v.values(r.row))))
	}
	return v.paths(), rows, found.Err()
}
