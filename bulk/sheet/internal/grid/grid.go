// Package grid holds the rows and cells that every format of file is read into.
package grid

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A Row is one row of a file.
type Row struct {
	Number int // from 1, as a spreadsheet counts
	Hidden bool
	Cells  []Cell // those that are not empty, from left to right
}

// Search returns the index of a column's cell, or where it would go if it is empty.
func (r Row) Search(column int) (index int, found bool) {
	return slices.BinarySearchFunc(r.Cells, column, func(c Cell, column int) int { return cmp.Compare(int(c.Column), column) })
}

// Text returns the text of a column's cell, without the space around it.
func (r Row) Text(column int) string {
	if i, ok := r.Search(column); ok {
		return strings.TrimSpace(r.Cells[i].Text)
	}
	return ""
}

// IsBlank reports whether the row holds nothing but spaces.
func (r Row) IsBlank() bool {
	for _, c := range r.Cells {
		if strings.TrimSpace(c.Text) != "" || c.Details().Fault != nil {
			return false
		}
	}
	return true
}

// A Cell is one cell of a row. A table has millions, so it is kept small.
type Cell struct {
	Text     string
	Column   int32 // from 0
	IsNumber bool  // a workbook stores it as one, so a point in its text is a decimal point

	details *Details
}

// Details are what a few cells have besides their text.
type Details struct {
	Fault     error  // why the cell has no value
	Formatted string // a number as a format such as 00-000 shows it
	Linked    bool
	Address   string // of the link, unless a formula works it out
}

// Details returns the cell's details, which are zero for most cells.
func (c Cell) Details() Details {
	if c.details == nil {
		return Details{}
	}
	return *c.details
}

// With returns the cell with other details.
func (c Cell) With(d Details) Cell {
	c.details = &d
	return c
}

// WithLink returns the cell with a link to an address, which is "" if it is not known.
func (c Cell) WithLink(address string) Cell {
	d := c.Details()
	d.Linked = true
	d.Address = address
	return c.With(d)
}

var impliedScheme = regexp.MustCompile(`^(?i:https?://|mailto:|tel:)`)

// ShowsAddress reports whether a link's text is its address, give or take the scheme and
// the last slash that a spreadsheet adds when an address is typed.
func ShowsAddress(text, address string) bool {
	text = strings.TrimSuffix(text, "/")
	address = strings.TrimSuffix(address, "/")
	return address != "" && (text == address || text == impliedScheme.ReplaceAllString(address, ""))
}

// ErrDayZero is the fault of a date that is the number 0. The user may mean no date, but
// that would clear the server's, and so it is not assumed.
var ErrDayZero = errors.New(`it is the number 0 shown as a date, as a formula gives for an empty cell: empty the cell, or write the formula as =IF(A2="","",A2)`)

// IsDayZero reports whether a day in ISO 8601 is how one of the spreadsheets shows the number 0.
func IsDayZero(day string) bool { return day == "1899-12-30" || day == "1899-12-31" }

// Letter names the column at an index as a spreadsheet does: A to Z, then AA, and so on.
func Letter(column int) string {
	last := string(rune('A' + column%26))
	if column < 26 {
		return last
	}
	return Letter(column/26-1) + last
}
