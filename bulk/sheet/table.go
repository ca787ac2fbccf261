package sheet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/bulk/sheet/internal/xlsx"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// The limits on a file, beside those that package grid sets on its table.
const (
	maxFileBytes = 128 << 20
	maxRowBytes  = 4 << 20 // in a text file

	errFileTooLarge grid.LimitError = "the file is over the limit of 128 MiB"
	errRowTooLong   grid.LimitError = "the row is longer than the limit of 4 MiB"
)

// A Table is a file that has been read and checked. It holds the cells as the file
// has them, since their fields and types also depend on the listed records.
type Table struct {
	opts        Options
	pathColumns []string
	collections []route.Params // in order of first mention

	sheet, stamp string
	isJSON       bool // a cell's text is JSON, and a column that a row lacks is not an empty cell
	columns      []column
	rows         []grid.Row

	workbook   []byte // the file, if it is one
	hasTitle   bool   // there are rows above the header
	semicolons bool   // they separate the cells, so 1.234 may have a thousands separator
}

// A column is what its header says. One with no header has no name.
type column struct {
	header string // as written, less the space around it
	name   string // the header, less its suffix
	kind   kind   // the suffix, if any
	row    int    // the header's, or the first line with such a field

	mapped, ignored, writeOnly, acceptStored bool // by the options

	// A view sets these, in its own copy.
	path     record.Path  // of its field in a record, if it is sent
	listed   *listedField // what the listed records show of that field, or nil
	inferred bool         // its kind is that of the listed values
}

var errEmpty = errors.New("the file is empty") // So is what a failed export leaves.

// Read reads CSV, TSV, an xlsx workbook, JSON Lines or a JSON array, which it tells
// apart by their content. It stops at the first of the package's limits that the file passes.
// A file with no text is refused: to have no rows, it needs a header, or to be [].
//
// The header is the first row that has the key column, among the first 1,000 that are
// not empty. It also settles comma, semicolon or tab. Titles above it, empty rows,
// line ends and space around a header make no difference.
//
// Unless reading r failed, the error matches [ErrInvalid]. It has a line for each
// fault, up to 50, with its row and column. The faults include a key that is empty or
// comes twice, a repeated header, a value under no header, a cell that the package's
// rules refuse, and a path cell that is empty, "." or "..".
func Read(r io.Reader, opts Options) (*Table, error) {
	if err := opts.complete(); err != nil {
		return nil, merge.Invalid(err)
	}
	data, err := readAll(r)
	if err != nil {
		return nil, err
	}
	if err := opts.checkEncoding(data); err != nil {
		return nil, merge.Invalid(err)
	}
	opts.Base = cmp.Or(opts.Base, baseBeside(r))
	t := &Table{opts: opts, pathColumns: route.Placeholders(opts.Path)}
	var found faults.List
	err = t.read(data, &found)
	if isLimit(err) { // Checking so many rows would be slow, and of no use.
		return nil, merge.Invalid(err)
	}
	isCheckable := nameColumns(t, &found)
	if isCheckable { // Most faults show without a listing, and so cost no request.
		v := newView(t, nil, &found)
		checkFooter(v, func(string) bool { return false }, &found) // No key is known to be new yet.
		t.collections = v.collections
	}
	if err != nil {
		found.Add("%w", err)
	}
	if err := merge.Invalid(found.Err()); err != nil {
		return nil, err
	}
	return t, nil
}

// readAll reads up to one byte more than the limit. A buffer that grows takes twice the
// memory, so it makes room at once for a file whose size is known.
func readAll(r io.Reader) ([]byte, error) {
	limited := io.LimitReader(r, maxFileBytes+1)
	size := int64(0)
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			size = min(info.Size(), maxFileBytes+1)
		}
	}
	if size <= 0 {
		return io.ReadAll(limited)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := buffer.ReadFrom(limited)
	return buffer.Bytes(), err
}

// baseBeside returns where the base of r belongs, or "" unless r is a file in a folder.
func baseBeside(r io.Reader) string {
	f, ok := r.(*os.File)
	if !ok {
		return ""
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return BaseOf(f.Name())
}

// Len returns the number of rows, less the header and those that are empty.
func (t *Table) Len() int { return len(t.rows) }

// Sheet returns the name of the sheet that was read, or "" if the file is not a workbook.
func (t *Table) Sheet() string { return t.sheet }

// Hidden returns how many of the rows a workbook hides or filters out. They are records too.
func (t *Table) Hidden() (n int) {
	for _, r := range t.rows {
		if r.Hidden {
			n++
		}
	}
	return n
}

// Plan lists the table's collections, and returns the changes that would bring them in
// line with it. It writes nothing. Its rules and errors are those of [bulk.Reconcile].
//
// The listed records settle the field and type of each column, as the package's
// documentation says. A cell that does not have that type gives [ErrInvalid].
func (t *Table) Plan(ctx context.Context, client Client) (*Plan, error) {
	s := &source{table: t}
	m, err := bulk.ReconcileSource(ctx, client, t.opts.routes(), s, t.opts.reconciler())
	if m == nil {
		return nil, err
	}
	if err := checkRetyped(s.view, m.Changes()); err != nil {
		return nil, err
	}
	return &Plan{m, t.Hidden()}, err
}

// read fills in the columns and rows. After an error they are those read so far.
func (t *Table) read(data []byte, found *faults.List) error {
	err := t.readFormat(data, found)
	if isLimit(err) {
		return err
	}
	named := 0
	for _, c := range t.columns {
		if c.name != "" {
			named++
		}
	}
	return cmp.Or(grid.CheckShape(len(t.rows), named), err)
}

func isLimit(err error) bool { return errors.As(err, new(grid.LimitError)) }

// readFormat tells the file's format by its content, and reads it.
func (t *Table) readFormat(data []byte, found *faults.List) error {
	switch {
	case len(data) > maxFileBytes:
		return errFileTooLarge
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return readWorkbook(t, data)
	case bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("the file is an old .xls workbook, or has a password: open it, and save it as .xlsx without one")
	case t.opts.Sheet != "":
		return plain.Errorf("the file is not a workbook, so %s does not apply", plain.Option("Options.Sheet"))
	}
	text, err := decodeText(data, t.opts.Encoding)
	if err != nil {
		return err
	}
	trimmed := strings.TrimSpace(text)
	switch {
	case trimmed == "":
		return errEmpty
	case isJSON(trimmed):
		return readJSON(t, text, found)
	}
	err = readCSV(t, text)
	if t.columns == nil && hasLineOfJSON(trimmed) { // So that the error names the comment or the like above it.
		return readJSON(t, text, found)
	}
	return err
}

// setHeader takes the columns from a row. After an error the rows cannot be checked.
func (t *Table) setHeader(header grid.Row) error {
	columns := make([]column, header.Cells[len(header.Cells)-1].Column+1)
	for _, c := range header.Cells {
		if err := c.Details().Fault; err != nil {
			return fmt.Errorf("row %d, column %s: %w", header.Number, grid.Letter(int(c.Column)), err)
		}
		columns[c.Column] = parseHeader(c.Text)
		columns[c.Column].row = header.Number
	}
	t.columns = columns
	return nil
}

// hasLineOfJSON reports whether a line near the top of text begins like JSON.
func hasLineOfJSON(text string) bool {
	const top = 4 << 10
	lines := strings.Split(text[:min(len(text), top)], "\n")
	return slices.ContainsFunc(lines, isJSON)
}

// isJSON reports whether text begins with an object or an array of them, or is an empty array.
func isJSON(text string) bool {
	rest, isArray := strings.CutPrefix(text, "[")
	rest = strings.TrimSpace(rest)
	if isArray && rest == "]" {
		return true
	}
	rest, isObject := strings.CutPrefix(rest, "{")
	rest = strings.TrimSpace(rest)
	return isObject && (strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "}"))
}

// headers returns the names of the file's columns, as it spells them.
func (t *Table) headers() (names []string) {
	for _, c := range t.columns {
		if c.header != "" {
			names = append(names, parseHeader(c.header).name)
		}
	}
	return names
}

func (t *Table) settings() settings {
	o := t.opts
	return settings{
		Path: o.Path, Paging: o.Paging, Key: o.Key, UpdatePath: o.UpdatePath, UpdateMethod: o.UpdateMethod, IDField: o.IDField,
		Sheet: o.Sheet, Encoding: o.Encoding, Columns: o.Columns,
		Ignore: o.Ignore, Omit: o.Omit, WriteOnly: o.WriteOnly, AcceptStored: o.AcceptStored,
		Headers: t.headers(),
	}
}

// extras names whatever the file holds besides its header and the values of its rows,
// which a new export would not have. Each name fits in the sentence "the file has ...".
// Formatting does not count.
//
// It reads a workbook again, so that a sync does not pay for it.
func (t *Table) extras() []string {
	var extras []string
	if t.hasTitle {
		extras = append(extras, "rows above the header")
	}
	if t.workbook == nil {
		return extras
	}
	more, err := xlsx.Extras(t.workbook, t.sheet)
	if err != nil {
		return append(extras, "parts that cannot be read")
	}
	return append(extras, more...)
}
