package merge

import (
	"encoding/json"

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
