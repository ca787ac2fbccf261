package xlsx

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
)

// sheetContent is all that is read of a sheet.
type sheetContent struct {
	rows  []grid.Row
	areas []area      // a sheet lists them after its cells
	tally *grid.Tally // of the cells

	hasFormulas, hasValidation bool
}

// A sheetScanner makes rows from a worksheet's XML. It keeps nothing of a cell with no value.
type sheetScanner struct {
	book    *Workbook
	use     func(grid.Row) error
	content sheetContent

	inData      bool                     // within <sheetData>
	row         grid.Row                 // the one being read
	cell        rawCell                  // likewise
	lastUsed    int                      // the number of the last row that had values
	sharedLinks map[string]*grid.Details // the link of each formula that cells share, by its id
}

func (s *sheetScanner) start(e element) error {
	if s.inData {
		switch e.name {
		case "row":
			return s.startRow(e)
		case "c":
			return s.startCell(e)
		case "f":
			s.cell.hasFormula = true
			s.cell.formulaID = e.attribute("si")
		}
		return nil
	}
	switch e.name {
	case "sheetData":
		s.inData = true
	case "dataValidation":
		s.content.hasValidation = true
	case "mergeCell", "hyperlink":
		return s.addArea(e)
	}
	return nil
}

func (s *sheetScanner) end(name string, text []byte) (err error) {
	if !s.inData {
		return nil
	}
	switch name {
	case "v":
		s.cell.value = string(text)
		s.cell.hasValue = true
	case "t":
		s.cell.inline, err = appendRun(s.cell.inline, text)
		s.cell.hasValue = true
	case "f":
		s.endFormula(string(text))
	case "c":
		return s.endCell()
	case "row":
		return s.endRow()
	case "sheetData":
		s.inData = false
	}
	return err
}

// startRow begins a row. One that gives no number follows the row before it.
func (s *sheetScanner) startRow(e element) (err error) {
	s.row.Number++
	s.row.Hidden = e.flag("hidden")
	s.row.Cells = s.row.Cells[:0]
	s.cell.column = -1
	if number := e.attribute("r"); number != "" {
		s.row.Number, err = strconv.Atoi(number)
	}
	s.book.rowsRead++
	switch {
	case s.row.Number > grid.MaxRows:
		return grid.ErrTooManyRows
	case s.book.rowsRead > maxRowsRead:
		return errTooManyRowsRead
	}
	return err
}

// startCell begins a cell. One that gives no place follows the cell before it.
func (s *sheetScanner) startCell(e element) (err error) {
	s.cell = rawCell{column: s.cell.column + 1, typ: e.attribute("t"), style: e.attribute("s")}
	if place := e.attribute("r"); place != "" {
		s.cell.column, s.row.Number, err = parsePlace(place)
	}
	return err
}

func (s *sheetScanner) endFormula(formula string) {
	if formula != "TRUE()" && formula != "FALSE()" { // LibreOffice saves every truth value as one of these.
		s.content.hasFormulas = true
	}
	if formula == "" { // Only the first of the cells that share a formula spells it out.
		s.cell.link = s.sharedLinks[s.cell.formulaID]
		return
	}
	s.cell.link = formulaLink(formula)
	if s.cell.link != nil && s.cell.formulaID != "" {
		s.sharedLinks[s.cell.formulaID] = s.cell.link
	}
}

func (s *sheetScanner) endCell() error {
	c, err := parseCell(s.book, s.cell)
	if err != nil {
		return err
	}
	if c.Text == "" && c.Details().Fault == nil {
		return nil
	}
	before := s.row.Cells
	if len(before) > 0 && s.cell.column <= int(before[len(before)-1].Column) {
		return fmt.Errorf("the cells of row %d are out of order", s.row.Number)
	}
	c.Column = int32(s.cell.column)
	if s.cell.link != nil {
		c = c.WithLink(s.cell.link.Address)
	}
	s.row.Cells = append(s.row.Cells, c)
	return s.content.tally.AddCell(c)
}

func (s *sheetScanner) endRow() error {
	if len(s.row.Cells) == 0 {
		return nil
	}
	if s.row.Number > grid.MaxRows { // A cell's place can say so too.
		return grid.ErrTooManyRows
	}
	if s.row.Number <= s.lastUsed {
		return fmt.Errorf("row %d is out of order", s.row.Number)
	}
	s.lastUsed = s.row.Number
	row := s.row
	row.Cells = slices.Clone(row.Cells)
	return s.use(row)
}

func (s *sheetScanner) addArea(e element) error {
	a, err := parseArea(e)
	if err != nil {
		return err
	}
	s.content.areas = append(s.content.areas, a)
	if len(s.content.areas) > maxListLength {
		return errTooManyAreas
	}
	return s.content.tally.AddText(len(a.relationshipID) + len(a.fragment))
}
