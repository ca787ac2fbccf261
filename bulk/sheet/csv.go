package sheet

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

var errQuote = errors.New(`a cell that begins with a quote must end with one, and each quote in its text must be doubled ("")`)

// A csvReader reads rows, and numbers them as a spreadsheet would.
type csvReader struct {
	csv    *csv.Reader
	text   string
	spaced bool // the space after a delimiter is no part of a cell
	row    int  // the number of the last row read
}

// newCSVReader reads text, which has so many rows above it.
func newCSVReader(text string, delimiter rune, above int) *csvReader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord = delimiter, -1
	r.LazyQuotes = true                    // As in: 5" nail
	r.TrimLeadingSpace = delimiter != '\t' // As in: a, "b, c"
	return &csvReader{csv: r, text: text, row: above}
}

// next returns the next row that is not a blank line, or io.EOF. With errQuote it
// returns the cells before the faulty one.
func (r *csvReader) next() ([]string, error) {
	start := r.csv.InputOffset()
	cells, err := r.csv.Read()
	if err != nil {
		return nil, err
	}
	read := r.text[start:r.csv.InputOffset()]
	source := strings.TrimLeft(read, "\n")
	r.row += len(read) - len(source) + 1
	return r.verify(cells, strings.TrimSuffix(source, "\n"))
}

// verify holds a row's cells to their source, as the lenient settings go too far: an
// unclosed quote swallows the rows after it, and text loses the space that it begins with.
func (r *csvReader) verify(cells []string, source string) ([]string, error) {
	for i, cell := range cells {
		rest := source
		if r.csv.TrimLeadingSpace {
			rest = strings.TrimLeftFunc(source, unicode.IsSpace)
		}
		if strings.HasPrefix(rest, `"`) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		} else if !r.spaced {
			cells[i] = source[:len(source)-len(rest)+len(cell)]
		}
		if !strings.HasPrefix(rest, cell) {
			return cells[:i], errQuote
		}
		source = rest[min(len(rest), len(cell)+1):]
	}
	return cells, nil
}

// findHeader returns a reader that starts at the first row to have the key column under
// any delimiter. If several delimiters find it, the one that gives most cells counts.
func findHeader(text, key string) (*csvReader, error) {
	const window = 64 << 10 // Under a wrong delimiter, a quote can seem to run to the end of the file.
	search := headerSearch{key: key}
	for row, tried := 0, 0; text != "" && tried < maxHeaderRow; row++ {
		line, _, _ := strings.Cut(text, "\n")
		if line == "" {
			text = text[1:]
			continue
		}
		var best *csvReader
		size, most := min(len(text), len(line)+1), 0
		for _, delimiter := range ",;\t" {
			r := newCSVReader(text[:min(len(text), window)], delimiter, row)
			cells, err := r.next()
			if err != nil { // A title need not be valid CSV.
				continue
			}
			size = max(size, int(r.csv.InputOffset()))
			if search.matches(cells) && len(cells) > most {
				best, most = newCSVReader(text, delimiter, row), len(cells)
				best.spaced = len(cells) > 1 && strings.Count(line, string(delimiter)) == strings.Count(line, string(delimiter)+" ")
			}
		}
		if best != nil {
			return best, nil
		}
		text, tried = text[size:], tried+1
	}
	return nil, fmt.Errorf("read as CSV, %w", search.failure())
}

func (t *Table) readCSV(text string) error {
	r, err := findHeader(text, t.opts.Key)
	if err != nil {
		return err
	}
	var rows [][]string
	var numbers []int
	for {
		cells, err := r.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("row %d, column %s: %w", r.row, letter(len(cells)), err)
		}
		rows, numbers = append(rows, cells), append(numbers, r.row)
	}
	g, err := t.newGrid(numbers[0], rows[0])
	if err != nil {
		return err
	}
	g.commaDecimals = r.csv.Comma == ';' || r.csv.Comma == '\t' && slices.ContainsFunc(rows[1:], g.hasDecimalComma)
	for i, cells := range rows[1:] {
		g.addCells(numbers[i+1], cells)
	}
	return nil
}

// hasDecimalComma reports whether a row has a number that only a decimal comma explains.
func (g *grid) hasDecimalComma(cells []string) bool {
	for i, cell := range cells[:min(len(cells), len(g.names))] {
		if g.columns[g.names[i]].kind == kindNumber && needsDecimalComma(strings.TrimSpace(cell)) {
			return true
		}
	}
	return false
}
