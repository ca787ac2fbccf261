// Package merge decides what a sync writes. It compares three things, field by field:
// a row, the server's record, and the base, which is what both were when they last
// agreed. It also keeps the two files of a sync, the base and the history.
//
// It makes no request. Package bulk lists a [Collection], asks it for its changes,
// sends them, and tells it what came of each:
//
//	List -> Settle -> Merge -> send -> List -> Settle -> Merge ...
//
// A killed run is finished by the same steps, as its writes are in the history.
package merge

import (
	"encoding/json"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A Source is the wanted side of a sync.
type Source interface {
	// Collections returns the values of the path's placeholders, for each collection.
	Collections() []route.Params
	// Read returns the rows, which may take their fields' names and types from the listed records.
	Read(listed []json.RawMessage) (*Table, error)
}

// A Table is what a [Source] holds.
type Table struct {
	Key     string
	Columns []string // the fields that rows can have
	Omit    []string // those of them that only a create sends
	Rows    [][]Row  // for each collection

	// Hold returns a record's value as a row would have it, or nil if none could. It is set
	// where no header names the columns, so Columns has only those that the rows have now.
	Hold func(name string, value json.RawMessage) json.RawMessage

	// A workbook carries the stamp of the export that it began as, if any.
	IsWorkbook bool
	Stamp      string
}

// A Row is a wanted record.
type Row struct {
	Number  int
	ID, Key string
	// Fields returns what the row would send. An empty cell is there, with no value.
	// They are made anew for each use, as keeping them would double a table's memory.
	Fields func() record.Fields
}

// Rules are what all the collections of a sync share.
type Rules struct {
	Table
	IDField string

	ClearEmpty, Delete, Force, Overwrite, SkipDuplicates bool
	// Forgetful means that no base is kept, so a key that the server rewrote must be known by its looks.
	Forgetful bool
}

// A Record is one that the server has listed.
type Record struct {
	ID, Key string
	JSON    json.RawMessage
}

// noID is put before a key, to make an id for a record that has none.
const noID = "key:"

func (r *Rules) describe(data json.RawMessage) *Record {
	fields := record.Parse(data)
	rec := &Record{ID: record.Plain(fields[r.IDField]), Key: record.Key(fields[r.Key]), JSON: data}
	if rec.ID == "" {
		rec.ID = noID + rec.Key
	}
	return rec
}
