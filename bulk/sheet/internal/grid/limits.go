package grid

import "fmt"

// The limits on a table, in any format. They bound the time and memory that a file can
// ask for, however small it is once zipped.
const (
	MaxRows      = 1 << 20 // as in a spreadsheet
	MaxColumns   = 1 << 14 // likewise
	MaxCells     = 5_000_000
	MaxCellBytes = 1 << 20   // a spreadsheet's cell holds at most 50,000 characters
	MaxTextBytes = 128 << 20 // of all cells, with each copy of a shared string or a merged cell
	MaxDepth     = 64        // of JSON, and of a workbook's XML

	maxArea = 20_000_000 // rows times columns, since a sync compares empty cells too
)

// A LimitError says that a file is too large in some way.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// The error for each limit.
const (
	ErrTooManyRows    LimitError = "the table is over the limit of 1,048,576 rows: split it"
	ErrTooManyColumns LimitError = "the table is over the limit of 16,384 columns"
	ErrTooManyCells   LimitError = "the table is over the limit of 5 million filled cells: split it"
	ErrCellTooLong    LimitError = "a cell is over the limit of 1 MiB"
	ErrTooMuchText    LimitError = "the cells are over the limit of 128 MiB of text in all: split the table"
	ErrTooDeep        LimitError = "it is nested deeper than the limit of 64 levels"

	errAreaTooLarge LimitError = "the table is over the limit of 20 million cells, counting the empty ones: split it, or remove some columns"
)

// A Tally adds up the cells of a table as they are read. The zero Tally is ready for use.
type Tally struct{ cells, bytes int }

// AddCell counts a cell, and returns an error if that passes a limit.
func (t *Tally) AddCell(c Cell) error {
	t.cells++
	switch {
	case t.cells > MaxCells:
		return ErrTooManyCells
	case c.Column >= MaxColumns:
		return ErrTooManyColumns
	case len(c.Text) > MaxCellBytes:
		return ErrCellTooLong
	}
	details := c.Details()
	return t.AddText(len(c.Text) + len(details.Formatted) + len(details.Address))
}

// AddRow counts each cell of a row. An error names the cell.
func (t *Tally) AddRow(r Row) error {
	for _, c := range r.Cells {
		if err := t.AddCell(c); err != nil {
			return fmt.Errorf("row %d, column %s: %w", r.Number, Letter(int(c.Column)), err)
		}
	}
	return nil
}

// AddText counts bytes of text that are kept beside the cells.
func (t *Tally) AddText(bytes int) error {
	t.bytes += bytes
	if t.bytes > MaxTextBytes {
		return ErrTooMuchText
	}
	return nil
}

// CheckShape returns an error if a table has too many rows or columns, or too many of both.
func CheckShape(rows, columns int) error {
	switch {
	case rows > MaxRows:
		return ErrTooManyRows
	case columns > MaxColumns:
		return ErrTooManyColumns
	case int64(rows)*int64(columns) > maxArea:
		return errAreaTooLarge
	}
	return nil
}

// CheckDepth returns an error if valid JSON is nested too deeply.
func CheckDepth(value string) error {
	depth := 0
	inString := false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++ // The next character is escaped.
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
		if depth > MaxDepth {
			return ErrTooDeep
		}
	}
	return nil
}
