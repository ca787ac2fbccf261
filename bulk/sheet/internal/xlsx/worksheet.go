package xlsx

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
)

var (
	errEnough       = errors.New("no more rows are wanted")
	errUncalculated = errors.New("its formula has no saved result: open the workbook in a spreadsheet, recalculate it (Ctrl+Shift+F9 in LibreOffice), and save it")
)

// A sheetScanner makes rows from a worksheet's XML. It keeps nothing of a cell with no value.
type sheetScanner struct {
	*Workbook
	yield func(grid.Row) bool

	inData bool
	row    grid.Row // the one being read
	last   int      // the number of the row before it
	cell   cellXML
	shared map[string]*grid.Details // the link of each formula that cells share
	areas  []area
}

// A cellXML is what a <c> element holds.
type cellXML struct {
	column               int
	typ, style           string
	value                string
	inline               []byte // the runs of text in the cell itself
	hasValue, hasFormula bool
	sharedID             string
	link                 *grid.Details
}

// scan yields the rows that have values, until yield returns false. If it gets to the
// end, it returns the merged and linked areas, which a sheet lists after its cells.
func (w *Workbook) scan(sheet Sheet, yield func(grid.Row) bool) ([]area, error) {
	s := &sheetScanner{Workbook: w, yield: yield, shared: map[string]*grid.Details{}}
	if err := w.walk(sheet.part, s.start, s.end); err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return s.areas, nil
}

// start begins an element. A row or a cell that gives no place follows the one before it.
func (s *sheetScanner) start(e xml.StartElement) (err error) {
	switch name := e.Name.Local; {
	case name == "sheetData":
		s.inData = true
	case name == "mergeCell" || name == "hyperlink":
		var a area
		a, err = parseArea(e)
		s.areas = append(s.areas, a)
	case !s.inData:
	case name == "row":
		hidden := attribute(e, "hidden")
		s.row, s.cell.column = grid.Row{Number: s.row.Number + 1, Hidden: hidden == "1" || hidden == "true", Cells: s.row.Cells[:0]}, -1
		if place := attribute(e, "r"); place != "" {
			s.row.Number, err = strconv.Atoi(place)
		}
	case name == "c":
		s.cell = cellXML{column: s.cell.column + 1, typ: attribute(e, "t"), style: attribute(e, "s")}
		if place := attribute(e, "r"); place != "" {
			s.cell.column, s.row.Number, err = parsePlace(place)
		}
	case name == "f":
		s.cell.hasFormula, s.cell.sharedID = true, attribute(e, "si")
	}
	return err
}

func (s *sheetScanner) end(name string, text []byte) error {
	switch {
	case !s.inData:
	case name == "sheetData":
		s.inData = false
	case name == "v":
		s.cell.value, s.cell.hasValue = string(text), true
	case name == "t":
		s.cell.inline, s.cell.hasValue = append(s.cell.inline, text...), true
	case name == "f" && len(text) == 0:
		s.cell.link = s.shared[s.cell.sharedID]
	case name == "f":
		if s.cell.link = formulaLink(string(text)); s.cell.sharedID != "" && s.cell.link != nil {
			s.shared[s.cell.sharedID] = s.cell.link
		}
	case name == "c":
		return s.endCell()
	case name == "row" && len(s.row.Cells) > 0:
		if s.row.Number <= s.last {
			return fmt.Errorf("row %d is out of order", s.row.Number)
		}
		if s.last = s.row.Number; !s.yield(grid.Row{Number: s.row.Number, Hidden: s.row.Hidden, Cells: slices.Clone(s.row.Cells)}) {
			return errEnough
		}
	}
	return nil
}

func (s *sheetScanner) endCell() error {
	c, err := s.parse(s.cell)
	switch n := len(s.row.Cells); {
	case err != nil || c.Text == "" && c.Details().Fault == nil:
		return err
	case s.cell.column >= grid.MaxColumns || n > 0 && s.cell.column <= int(s.row.Cells[n-1].Column):
		return fmt.Errorf("the cells of row %d are out of order", s.row.Number)
	case s.cell.link != nil:
		c = c.WithLink(s.cell.link.Address)
	}
	c.Column = int32(s.cell.column)
	s.row.Cells = append(s.row.Cells, c)
	return nil
}

// parse returns the cell that x stands for, but for its place and link. An error is damage to the file.
func (w *Workbook) parse(x cellXML) (grid.Cell, error) {
	isText := x.typ == "str" || x.typ == "inlineStr"
	value := cmp.Or(string(x.inline), x.value)
	switch {
	case x.hasFormula && (!x.hasValue || value == "" && (!isText || w.stale) || value == "0" && w.stale && x.typ != "s" && x.typ != "b"):
		return grid.Cell{}.With(grid.Details{Fault: errUncalculated}), nil
	case value == "":
		return grid.Cell{}, nil
	case isText:
		return grid.Cell{Text: unescape(value)}, nil
	}
	switch value = strings.TrimSpace(value); x.typ {
	case "s":
		i, err := strconv.Atoi(value)
		if err != nil || i < 0 || i >= len(w.strings) {
			return grid.Cell{}, fmt.Errorf("it has no text number %s", plain.Quote(value))
		}
		return grid.Cell{Text: w.strings[i]}, nil
	case "e":
		return grid.Cell{Text: value}.With(grid.Details{Fault: fmt.Errorf("it holds the error %s: correct the cell", plain.Quote(value))}), nil
	case "b":
		return grid.Cell{Text: strings.ToUpper(strconv.FormatBool(value != "0" && value != "false"))}, nil
	case "d": // It is stored in ISO 8601.
		return grid.Cell{Text: isoMidnight.ReplaceAllString(value, "")}, nil
	}
	c, err := w.format(x.style).apply(value, w.date1904)
	if err != nil {
		return grid.Cell{Text: value}.With(grid.Details{Fault: err}), nil //nolint:nilerr // It is the cell's fault.
	}
	return c, nil
}

var isoMidnight = regexp.MustCompile(`T00:00:00(\.0+)?Z?$`)

// parsePlace reads a reference such as B7. Columns count from 0, and rows from 1.
func parsePlace(place string) (column, row int, err error) {
	digits := strings.TrimLeft(place, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	letters := place[:len(place)-len(digits)]
	if row, err = strconv.Atoi(digits); err != nil || letters == "" || len(letters) > 3 {
		return 0, 0, fmt.Errorf("%s is not the place of a cell", plain.Quote(place))
	}
	for _, letter := range letters {
		column = column*26 + int(letter-'A') + 1
	}
	return column - 1, row, nil
}
