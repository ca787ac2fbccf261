package sheet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// The limits on a file, and on what a workbook unpacks to.
const (
	maxFileBytes     = 128 << 20
	maxUnpackedBytes = 1 << 30
)

// A Table is a file that has been read and checked.
type Table struct {
	opts        Options
	pathColumns []string

	columns     map[string]column
	hasCells    bool // a column that a row lacks is an empty cell, unlike in JSON Lines
	rows        []*record
	collections []string // the paths, in order of first mention
	byName      map[string]*record
	byPath      map[string]*record // the first row of each collection
	problems    problems
}

type column struct {
	kind kind
	row  int // the header's, or the first line with such a field
}

// A record is a row of the file or, if row is 0, an item of a listing.
type record struct {
	row       int
	path, key string
	fields    object // a row's

	// A listed item is compared as it arrives. Unless it is as its row says, it is
	// then kept as text, which takes far less memory than its fields.
	item      json.RawMessage
	uncleared int
}

var startsJSON = regexp.MustCompile(`^\s*(\[\s*\]\s*$|(\[\s*)?\{\s*["}])`)

// Read reads CSV, TSV, an xlsx workbook, JSON Lines or a JSON array, which it tells
// apart by their content. The header is the first row that has the key column. A
// file may take 128 MiB, and a workbook 1 GiB once unpacked.
//
// Unless reading r failed, the error matches [ErrInvalid]. It has a line for each
// fault, up to 50, with its row and column.
//
// The header also settles comma, semicolon or tab. Titles above it, empty rows, line
// ends and space around a header make no difference. The faults include a key that
// is empty or comes twice, a repeated header, a value under no header, a bad typed
// cell, a formula's error, and a path cell that is empty, "." or "..".
func Read(r io.Reader, opts Options) (*Table, error) {
	if err := opts.complete(); err != nil {
		return nil, invalidError{err}
	}
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	t := &Table{
		opts: opts, pathColumns: placeholders(opts.Path),
		columns: map[string]column{}, byName: map[string]*record{}, byPath: map[string]*record{},
	}
	if err := t.read(data); err != nil {
		t.problems.add("%w", err)
	}
	if err := t.problems.err(); err != nil {
		return nil, err
	}
	if t.pathColumns == nil {
		t.collections = []string{opts.Path} // Even if there are no rows.
	}
	return t, nil
}

// Len returns the number of rows, less the header and those that are empty.
func (t *Table) Len() int { return len(t.rows) }

func (t *Table) read(data []byte) error {
	switch {
	case len(data) > maxFileBytes:
		return fmt.Errorf("the file is over the limit of %d MiB", maxFileBytes>>20)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return t.readWorkbook(data)
	case bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("the file is an old .xls workbook, or has a password: save it as .xlsx without one")
	case t.opts.Sheet != "":
		return plain.Errorf("the file is not a workbook, so %s does not apply", plain.Option("Options.Sheet"))
	}
	text, err := decodeText(data, t.opts.Encoding)
	switch blank := len(bytes.TrimSpace(text)) == 0; {
	case err != nil:
		return err
	case blank && !t.opts.AllowEmpty:
		return errors.New("the file is empty")
	case blank || startsJSON.Match(text):
		return t.readJSON(text)
	}
	return t.readCSV(string(text))
}

// add takes a row's fields, less its empty cells.
func (t *Table) add(row int, fields object) {
	r := &record{row: row, fields: fields, key: keyOf(fields, t.opts.Key)}
	var faulty string
	var err error
	if r.path, faulty, err = fill(t.opts.Path, fields.get); err != nil {
		t.problems.at(row, faulty, "%v", err)
	}
	switch first, seen := t.byName[t.name(r)]; {
	case r.key == "":
		t.problems.at(row, t.opts.Key, "the key is empty")
	case seen && err == nil:
		t.problems.at(row, t.opts.Key, "the key %s comes twice: it is in row %d too", quote(r.key), first.row)
	default:
		t.byName[t.name(r)], t.rows = r, append(t.rows, r)
	}
	if t.byPath[r.path] == nil {
		t.byPath[r.path], t.collections = r, append(t.collections, r.path)
	}
}

// keyOf returns the text of an object's key, less the space around it, which nobody sees in a cell.
func keyOf(fields object, column string) string { return strings.TrimSpace(textOf(fields.get(column))) }

// name tells a record from those of all collections.
func (t *Table) name(r *record) string {
	if t.pathColumns == nil {
		return r.key
	}
	return r.path + " " + r.key
}

// sends reports whether a column is a field of the records, and not only their address.
func (t *Table) sends(column string) bool {
	return column == t.opts.Key || column != t.opts.IDField && !slices.Contains(t.pathColumns, column)
}
