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
	text   string
	spaced bool        // the space after a delimiter is no part of a cell
	row    int         // the number of the last row read
	cells  []grid.Cell // reused
}

// newCSVReader reads text, which has so many rows above it.
func newCSVReader(text string, delimiter rune, above int) *csvReader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = delimiter, -1, true
	r.LazyQuotes = true                    // As in: 5" nail
	r.TrimLeadingSpace = delimiter != '\t' // As in: a, "b, c"
	return &csvReader{csv: r, text: text, row: above}
}

// next returns the next row that is not a blank line, or io.EOF.
func (r *csvReader) next() (grid.Row, error) {
	start := r.csv.InputOffset()
	texts, err := r.csv.Read()
	if err != nil {
		return grid.Row{}, err
	}
	read := r.text[start:r.csv.InputOffset()]
	source := strings.TrimLeft(read, "\n")
	r.row += len(read) - len(source) + 1
	cells, err := r.verify(texts, strings.TrimSuffix(source, "\n"))
	return grid.Row{Number: r.row, Cells: cells}, err
}

// verify returns the cells that are not empty. It holds them to their source, as the lenient
// settings go too far: an unclosed quote swallows rows, and text loses the space that it begins with.
func (r *csvReader) verify(texts []string, source string) ([]grid.Cell, error) {
	r.cells = r.cells[:0]
	for i, text := range texts {
		rest, written := source, text
		if r.csv.TrimLeadingSpace {
			rest = strings.TrimLeftFunc(source, unicode.IsSpace)
		}
		if strings.HasPrefix(rest, `"`) {
			written = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		} else if !r.spaced {
			text = source[:len(source)-len(rest)+len(text)]
		}
		if !strings.HasPrefix(rest, written) {
			return nil, fmt.Errorf("row %d, column %s: %w", r.row, grid.Letter(i), errQuote)
		}
		if text != "" {
			r.cells = append(r.cells, grid.Cell{Text: text, Column: int32(i)})
		}
		source = rest[min(len(rest), len(written)+1):]
	}
	return slices.Clone(r.cells), nil
}

// firstRow reads the first row of text under each delimiter. It returns the reading that
// best names the key column, and then has most cells, and the size of the longest.
func firstRow(text, key string) (best grid.Row, delimiter rune, size int) {
	const window = 64 << 10 // Under a wrong delimiter, a quote can seem to run to the end of the file.
	line, _, _ := strings.Cut(text, "\n")
	if size = min(len(text), len(line)+1); strings.Trim(line, ",;\t ") == "" {
		return grid.Row{}, 0, size
	}
	for _, d := range ",;\t" {
		r := newCSVReader(text[:min(len(text), window)], d, 0)
		reading, err := r.next()
		if err != nil { // A title need not be valid CSV.
			reading = grid.Row{Cells: []grid.Cell{{Text: line}}}
		} else {
			size = max(size, int(r.csv.InputOffset()))
		}
		if cmp.Or(matchKey(reading, key)-matchKey(best, key), len(reading.Cells)-len(best.Cells)) > 0 {
			best, delimiter = reading, d
		}
	}
	return best, delimiter, size
}

// delimiterHint matches the line with which some programs tell Excel a file's delimiter.
var delimiterHint = regexp.MustCompile(`^"?sep=."?\n`)

// findHeader returns a reader whose next row is the header, or nil.
func findHeader(text string, search *headerSearch) (r *csvReader) {
	above := 0
	if hint := delimiterHint.FindString(text); hint != "" {
		text = text[len(hint):]
		above++
	}
	for ; text != "" && !search.done; above++ {
		first, delimiter, size := firstRow(text, search.key)
		isBest := search.offer(first)
		if isBest {
			r = newCSVReader(text, delimiter, above)
			n := strings.Count(text[:size], string(delimiter))
			r.spaced = n > 0 && n == strings.Count(text[:size], string(delimiter)+" ")
		}
		text = text[size:]
	}
	return r
}

func (t *Table) readCSV(text string) error {
	search := headerSearch{key: t.opts.keyHeader()}
	r := findHeader(text, &search)
	if r == nil {
		return fmt.Errorf("read as CSV, %w", errNoHeader(search.key))
	}
	t.hasTitle = search.hasTitle
	t.semicolons = r.csv.Comma == ';'
	header, err := r.next()
	if err == nil {
		err = t.setHeader(header)
	}
	for err == nil {
		var next grid.Row
		if next, err = r.next(); !next.IsBlank() {
			t.rows = append(t.rows, next)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
