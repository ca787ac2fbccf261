package sheet

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A csvScanner reads rows, and numbers them as a spreadsheet would.
type csvScanner struct {
	last, rest []byte // the text of the row last read, and all after it
	delimiter  rune
	spaced     bool // the header has a space after each delimiter
	row        int  // of the cells last read
	buffer     *bufio.Reader
}

// next returns the next row that is not a blank line, or io.EOF. After another
// error it can go on.
func (s *csvScanner) next() ([]string, error) {
	trimmed := bytes.TrimLeft(s.rest, "\n")
	s.row, s.rest = s.row+len(s.rest)-len(trimmed)+1, trimmed
	cells, size, err := s.parse(false, false)
	switch {
	case errors.Is(err, csv.ErrBareQuote):
		// The quote may follow a space. Or it stands in a cell, as in 5" nail. That is allowed
		// only in a row of one line, or an unclosed quote would swallow the rows after it.
		if cells, size, err = s.parse(false, s.delimiter != '\t'); err == nil {
			break
		}
		cells, size, err = s.parse(true, s.spaced)
		if i := slices.IndexFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }); i >= 0 {
			cells, size, err = cells[:i], int64(bytes.IndexByte(s.rest, '\n')), csv.ErrQuote
		}
	case s.spaced && isSpaced(cells):
		cells, size, err = s.parse(false, true)
	}
	s.last, s.rest = s.rest[:size], s.rest[size:]
	return cells, err
}

func (s *csvScanner) parse(lazyQuotes, skipSpace bool) (cells []string, size int64, err error) {
	s.buffer.Reset(bytes.NewReader(s.rest))
	r := csv.NewReader(s.buffer)
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = s.delimiter, lazyQuotes, skipSpace
	cells, err = r.Read()
	return cells, r.InputOffset(), err
}

// isSpaced reports whether a row was typed as "a, b, c". A cell that needed quotes says nothing.
func isSpaced(cells []string) bool {
	return len(cells) > 1 && !slices.ContainsFunc(cells[1:], func(cell string) bool {
		return cell != "" && cell[0] != ' ' && !strings.ContainsAny(cell, ",;\"\n")
	})
}

// findHeader returns the first row that has the key column under any delimiter, and a
// scanner of the rows below it. If several delimiters find it, the one with most cells counts.
func findHeader(text []byte, key string) (best *csvScanner, header []string, err error) {
	search := headerSearch{key: key}
	for _, delimiter := range ",;\t" {
		s := &csvScanner{rest: text, delimiter: delimiter, buffer: bufio.NewReader(nil)}
		for len(s.rest) > 0 && (best == nil || s.row < best.row) {
			cells, err := s.next()
			if err != nil || !search.matches(cells) { // A title need not be valid CSV.
				continue
			}
			if best == nil || s.row < best.row || s.row == best.row && len(cells) > len(header) {
				best, header = s, cells
			}
			break
		}
	}
	if best == nil {
		return nil, nil, search.failure()
	}
	return best, header, nil
}

func (t *Table) readCSV(text []byte) error {
	s, header, err := findHeader(text, t.opts.Key)
	if err != nil {
		return fmt.Errorf("read as CSV, %w", err)
	}
	s.spaced = s.delimiter != '\t' && bytes.Count(s.last, []byte(string(s.delimiter))) == bytes.Count(s.last, []byte(string(s.delimiter)+" "))
	g, err := t.newGrid(s.row, header)
	if err != nil {
		return err
	}
	g.commaDecimals = s.delimiter == ';' || s.delimiter == '\t' && g.hasDecimalComma(*s)
	for {
		switch cells, err := s.next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf(`row %d, column %s: a cell that begins with a quote must end with one, and each quote in the row's text must be doubled ("")`, s.row, letter(len(cells)))
		default:
			g.addCells(s.row, cells)
		}
	}
}

// hasDecimalComma looks ahead for a number that only a decimal comma explains, as tabs go with either mark.
func (g *grid) hasDecimalComma(s csvScanner) bool {
	for cells, err := s.next(); err == nil; cells, err = s.next() {
		for i, cell := range cells[:min(len(cells), len(g.names))] {
			if g.columns[g.names[i]].kind == kindNumber && needsDecimalComma(strings.TrimSpace(cell)) {
				return true
			}
		}
	}
	return false
}
