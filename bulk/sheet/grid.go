package sheet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/xuri/excelize/v2"
)

// A grid turns rows of cells, from CSV or a workbook, into a table's rows.
type grid struct {
	*Table
	commaDecimals bool     // the file's numbers may have a decimal comma
	header        []string // the cells as they were written
	names         []string // each column's field, or "" if it has no header
}

// trimHeader drops spaces, and the invisible marks that come with pasted text.
func trimHeader(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}

func parseHeader(cell string) (name string, k kind) {
	if i := strings.LastIndexByte(cell, ':'); i >= 0 {
		if k = kind(strings.ToLower(trimHeader(cell[i+1:]))); k == kindNumber || k == kindBool || k == kindJSON {
			return trimHeader(cell[:i]), k
		}
	}
	return trimHeader(cell), kindText
}

// maxHeaderRow is how many rows, not counting empty ones, are searched for the header.
const maxHeaderRow = 1000

// A headerSearch looks through rows for the one with the key column.
type headerSearch struct {
	key  string
	near string // a cell that is the key but for its letter case
}

func (s *headerSearch) matches(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool {
		name, _ := parseHeader(cell)
		if s.near == "" && strings.EqualFold(name, s.key) {
			s.near = name
		}
		return name == s.key
	})
}

func (s *headerSearch) failure() error {
	if s.near != "" {
		return fmt.Errorf("no row has the key column %s, though one has %s: letter case counts", quote(s.key), quote(s.near))
	}
	return fmt.Errorf("no row has the key column %s, so there is no header", quote(s.key))
}

// newGrid takes the header. After an error the rows cannot be checked.
func (t *Table) newGrid(row int, header []string) (*grid, error) {
	g := &grid{Table: t, header: slices.Clone(header)}
	t.hasCells = true
	for i, cell := range header {
		name, k := parseHeader(cell)
		if _, repeated := t.columns[name]; repeated {
			t.problems.at(row, name, "the header is repeated, in columns %s and %s", letter(slices.Index(g.names, name)), letter(i))
			k = kindText // So that neither column's cells are held to the other's type.
		}
		if g.names = append(g.names, name); name != "" {
			t.columns[name] = column{k, row}
		}
	}
	for _, name := range t.pathColumns {
		if !slices.Contains(g.names, name) {
			return nil, fmt.Errorf("row %d: the header has no column %s, which the path needs", row, quote(name))
		}
	}
	return g, nil
}

// letter names the column at index i as a spreadsheet does.
func letter(i int) string {
	name, _ := excelize.ColumnNumberToName(min(i+1, excelize.MaxColumns)) // It is in range.
	return name
}

func isBlank(cells ...string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (g *grid) addCells(row int, cells []string) {
	if isBlank(cells...) {
		return
	}
	if len(g.columns) > 1 && slices.Equal(cells, g.header) {
		g.problems.at(row, g.opts.Key, "the header is repeated in this row")
		return
	}
	fields := make(object, 0, min(len(cells), len(g.columns)))
	for i, cell := range cells {
		if i >= len(g.names) || g.names[i] == "" {
			if !isBlank(cell) {
				g.problems.add("row %d, column %s: %s has no header above it", row, letter(i), quote(cell))
			}
			continue
		}
		value, err := g.parseCell(cell, g.names[i])
		if err != nil {
			g.problems.at(row, g.names[i], "%s: %v", quote(cell), err)
			value = encode(cell) // So that a bad key is not also reported as empty.
		}
		if value != nil {
			fields = append(fields, field{g.names[i], value})
		}
	}
	g.add(row, fields.sorted())
}

// parseCell returns a cell's JSON, or nil if it is empty.
func (g *grid) parseCell(cell, column string) (json.RawMessage, error) {
	k := g.columns[column].kind
	if k != kindText || column == g.opts.Key || slices.Contains(g.pathColumns, column) {
		cell = strings.TrimSpace(cell)
	}
	switch {
	case cell == "":
		return nil, nil
	case k == kindText:
		return json.Marshal(cell)
	case k == kindNumber:
		number, err := parseNumber(cell, g.commaDecimals)
		return json.RawMessage(number), err
	}
	switch word := strings.ToLower(cell); {
	case word == "true" || k == kindBool && (word == "yes" || word == "1"): // A spreadsheet writes TRUE.
		return json.RawMessage("true"), nil
	case word == "false" || k == kindBool && (word == "no" || word == "0"):
		return json.RawMessage("false"), nil
	case k == kindBool:
		return nil, errors.New("it is not true, false, yes, no, 1 or 0")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(cell)); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return compact.Bytes(), nil
}
