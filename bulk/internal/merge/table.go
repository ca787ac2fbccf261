package merge

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/record"
)

// A Table is the wanted side of a sync: a file's rows, or Go values.
type Table struct {
	Key     string
	Columns []string     // the top-level fields that the rows have
	Shape   record.Shape // what a row can hold, and what it means by leaving a field out
	Rows    [][]Row      // for each collection

	Unsent       []string // fields that a row may hold, and that are neither compared nor sent
	Omit         []string // fields that only a create sends
	WriteOnly    []string // fields that the server does not give back
	AcceptStored []string // fields that the server may store as it likes

	// IsFile means that people edit and pass around the rows, perhaps in a spreadsheet.
	IsFile bool
	// HasCells means that a header names the columns, so a row that lacks one has an empty cell.
	HasCells bool
	// Stamp is a workbook's mark of the export that it began as, if it has one.
	Stamp string
	// Settings say how the file was read, for the base to remember.
	Settings json.RawMessage
}

// A Row is a wanted record.
type Row struct {
	Number  int
	ID, Key string
	// Fields returns the row's values, without its empty cells. The caller must not change
	// them. A file makes them anew for each use, as keeping them would double its memory.
	Fields func() record.Fields
}

// Rules are what all the collections of one route share.
type Rules struct {
	Table
	IDField string

	// These are as in bulk.Reconciler.
	ClearEmpty, Delete, ForceConflicts, Overwrite, SkipDuplicates, Check bool
	// NoBase means that none is named, so rows without ids win.
	NoBase bool
	// UpdatesReplace tells an undo that an update replaces the whole record, as a PUT does.
	UpdatesReplace bool

	// What the engine has found out about the route:
	Detail     Detail
	NoReadByID bool
	// KnownElsewhere reports whether the base has a row with this id in any of the route's collections.
	KnownElsewhere func(id string) bool

	samples     int      // records that were read by id, and found to be listed whole
	neverListed []string // see [Collection.NoteUnlisted]
}

func (r *Rules) forced() bool { return r.ForceConflicts || r.Overwrite }

// compares reports whether an update minds a top-level field.
func (r *Rules) compares(name string) bool {
	return name == r.Key || !slices.Contains(r.Unsent, name) && !slices.Contains(r.Omit, name)
}

func (r *Rules) isKey(path record.Path) bool { return len(path) == 1 && path[0] == r.Key }

// acceptsStored reports whether AcceptStored names a field, or an object that it is in.
func (r *Rules) acceptsStored(path record.Path) bool {
	return slices.ContainsFunc(r.AcceptStored, func(name string) bool { return strings.HasPrefix(path.String()+".", name+".") })
}

// shapeAt returns what a row can hold at a path, or nil.
func (r *Rules) shapeAt(path record.Path) record.Shape {
	shape := r.Shape
	for _, name := range path {
		if shape == nil {
			break
		}
		shape = shape.Field(name)
	}
	return shape
}

// agrees reports whether a row's value stands for the server's.
func (r *Rules) agrees(path record.Path, wanted, stored json.RawMessage) bool {
	switch {
	case record.Equal(wanted, stored), record.IsBlank(wanted) && record.IsBlank(stored):
		return true
	case r.isKey(path):
		return record.Key(wanted) == record.Key(stored)
	}
	shape := r.shapeAt(path)
	return shape != nil && record.Equal(wanted, shape.Read(stored))
}
