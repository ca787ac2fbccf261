package sheet

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
)

var errQuote = errors.New(`a cell that begins with a quote must end with one, and each quote in its text must be doubled ("")`)

// A csvReader reads rows, and numbers them as a spreadsheet would.
type csvReader struct {
	csv    *csv.Reader
	input  *io.LimitedReader // keeps csv from reading an endless row
	text   string
	spaced bool        // the space after a delimiter is no part of a cell
	row    int         // the number of the last row read
	cells  []grid.Cell // reused
}

// newCSVReader reads text, which has so many rows above it.
func newCSVReader(text string, delimiter rune, above int) *csvReader {
	input := &io.LimitedReader{R: strings.NewReader(text)}
	r := csv.NewReader(input)
	r.Comma = delimiter
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	r.LazyQuotes = true                    // As in: 5" nail
	r.TrimLeadingSpace = delimiter != '\t' // As in: a, "b, c"
	return &csvReader{csv: r, input: input, text: text, row: above}
}

// next returns the next row that is not a blank line, or io.EOF.
func (r *csvReader) next() (grid.Row, error) {
	start := int(r.csv.InputOffset())
	rest := strings.TrimLeft(r.text[start:], "\n")
	if rest == "" {
		return grid.Row{}, io.EOF
	}
	blankLines := len(r.text) - start - len(rest)
	r.row += blankLines + 1
	if r.row > grid.MaxRows {
		return grid.Row{}, grid.ErrTooManyRows
	}

	r.input.N = int64(blankLines + maxRowBytes + 2) // A row that is cut off here is too long, even without its line end.
	texts, err := r.csv.Read()
	if err != nil {
		return grid.Row{}, err
	}
	source := strings.TrimSuffix(r.text[start+blankLines:r.csv.InputOffset()], "\n")
	switch {
	case len(texts) > grid.MaxColumns:
		return grid.Row{}, fmt.Errorf("row %d: %w", r.row, grid.ErrTooManyColumns)
	case len(source) > maxRowBytes:
		return grid.Row{}, fmt.Errorf("row %d: %w; perhaps a cell begins with a quote that never ends", r.row, errRowTooLong)
	}
	cells, err := r.verify(texts, source)
	return grid.Row{Number: r.row, Cells: cells}, err
}

// verify returns the cells that are not empty. It compares them with the row's source, because
// the lenient settings go too far: an unclosed quote swallows rows, and text loses its leading space.
func (r *csvReader) verify(texts []string, source string) ([]grid.Cell, error) {
	r.cells = r.cells[:0]
	for i, text := range texts {
		rest := source
		if r.csv.TrimLeadingSpace {
			rest = strings.TrimLeftFunc(source, unicode.IsSpace)
		}
		written := text
		if strings.HasPrefix(rest, `"`) {
			written = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		} else if !r.spaced {
			leadingSpace := len(source) - len(rest)
			text = source[:leadingSpace+len(text)]
		}
		if !strings.HasPrefix(rest, written) {
			return nil, fmt.Errorf("row %d, column %s: %w", r.row, grid.Letter(i), errQuote)
		}
		if text != "" {
			r.cells = append(r.cells, grid.Cell{Text: text, Column: int32(i)})
		}
		source = rest[min(len(rest), len(written)+1):] // Past the delimiter.
	}
	return slices.Clone(r.cells), nil
}

// A reading is a row as it reads under one delimiter.
type reading struct {
	row       grid.Row
	delimiter rune
}

// firstRow reads the first row of text under each delimiter. It returns the reading that
// best names the key column, and then has most cells, and the size in bytes of the longest.
func firstRow(text, key string) (best reading, size int, _ error) {
	const window = 64 << 10 // Under a wrong delimiter, a quote can seem to run to the end of the file.
	line, _, _ := strings.Cut(text, "\n")
	size = min(len(text), len(line)+1)
	if strings.Trim(line, ",;\t ") == "" {
		return reading{}, size, nil
	}
	for _, delimiter := range ",;\t" {
		r := newCSVReader(text[:min(len(text), window)], delimiter, 0)
		row, err := r.next()
		switch {
		case errors.Is(err, grid.ErrTooManyColumns):
			return reading{}, 0, grid.ErrTooManyColumns
		case err != nil: // A title need not be valid CSV.
			row = grid.Row{Cells: []grid.Cell{{Text: line}}}
		default:
			size = max(size, int(r.csv.InputOffset()))
		}
		if cmp.Or(cmp.Compare(matchKey(row, key), matchKey(best.row, key)), cmp.Compare(len(row.Cells), len(best.row.Cells))) > 0 {
			best = reading{row, delimiter}
		}
	}
	return best, size, nil
}

// delimiterHint matches the line with which some programs tell Excel a file's delimiter.
var delimiterHint = regexp.MustCompile(`^"?sep=."?\n`)

// findHeader returns a reader whose next row is the header.
func findHeader(text string, search *headerSearch) (*csvReader, error) {
	var r *csvReader
	above := 0
	if hint := delimiterHint.FindString(text); hint != "" {
		text = text[len(hint):]
		above++
	}
	for ; text != "" && !search.done; above++ {
		if above == grid.MaxRows {
			return nil, grid.ErrTooManyRows
		}
		first, size, err := firstRow(text, search.key)
		if err != nil && r != nil { // It is below the header, whose delimiter may read it well.
			break
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", above+1, err)
		}
		isBest := search.offer(first.row)
		if isBest {
			r = newCSVReader(text, first.delimiter, above)
			r.spaced = isSpaced(text[:size], string(first.delimiter))
		}
		text = text[size:]
	}
	if r == nil {
		return nil, fmt.Errorf("read as CSV, %w", errNoHeader(search.key))
	}
	return r, nil
}

// isSpaced reports whether a space follows every delimiter of a header.
func isSpaced(header, delimiter string) bool {
	n := strings.Count(header, delimiter)
	return n > 0 && n == strings.Count(header, delimiter+" ")
}

// readCSV fills in the columns and rows of t from CSV or TSV.
func readCSV(t *Table, text string) error {
	search := headerSearch{key: t.opts.keyHeader()}
	r, err := findHeader(text, &search)
	if err != nil {
		return err
	}
	t.hasTitle = search.hasTitle
	t.semicolons = r.csv.Comma == ';'

	var tally grid.Tally
	for {
		row, err := r.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := tally.AddRow(row); err != nil {
			return err
		}
		if t.columns == nil {
			if err := t.setHeader(row); err != nil {
				return err
			}
		} else if !row.IsBlank() {
			t.rows = append(t.rows, row)
		}
	}
}
