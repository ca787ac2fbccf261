package xlsx

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
)

// Scan yields the rows of a sheet that have values, until yield returns false. They
// lack the links and merged cells that [Workbook.RowsBelow] adds.
func (w *Workbook) Scan(sheet Sheet, yield func(grid.Row) bool) error {
	_, err := w.scan(sheet, &w.searched, func(r grid.Row) error {
		if !yield(r) {
			return errEnough
		}
		return nil
	})
	return explain(err)
}

// RowsBelow returns the rows under a sheet's header that have values, with their links.
// A cell that is merged downwards stands in each of its rows.
func (w *Workbook) RowsBelow(sheet Sheet, header int) ([]grid.Row, error) {
	content, err := w.readSheet(sheet, header)
	if err != nil {
		return nil, explain(err)
	}
	if err := content.applyAreas(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(content.rows, grid.Row.IsBlank), nil
}

// sheetContent is all that is read of a sheet.
type sheetContent struct {
	rows  []grid.Row
	areas []area      // a sheet lists them after its cells
	tally *grid.Tally // of the cells

	hasFormulas, hasValidation bool
}

// readSheet reads a whole sheet, and keeps the rows under a header.
func (w *Workbook) readSheet(sheet Sheet, header int) (sheetContent, error) {
	var rows []grid.Row
	content, err := w.scan(sheet, new(grid.Tally), func(r grid.Row) error {
		if r.Number > header {
			rows = append(rows, r)
		}
		return nil
	})
	if err != nil {
		return sheetContent{}, err
	}
	content.rows = rows
	links, err := w.relationships(sheet.part)
	if err != nil {
		return sheetContent{}, err
	}
	for i, a := range content.areas {
		content.areas[i].address = links[a.relationshipID].target + a.fragment
		if err := w.kept.AddText(len(content.areas[i].address)); err != nil {
			return sheetContent{}, err
		}
	}
	return content, nil
}

// scan passes each row that has values to use, and returns the rest of the sheet's content.
func (w *Workbook) scan(sheet Sheet, tally *grid.Tally, use func(grid.Row) error) (sheetContent, error) {
	if !w.has(sheet.part) {
		return sheetContent{}, fmt.Errorf("the sheet %s is missing", plain.Quote(sheet.Name))
	}
	s := &sheetScanner{book: w, use: use, content: sheetContent{tally: tally}, sharedLinks: map[string]*grid.Details{}}
	err := w.walk(sheet.part, visitor{start: s.start, end: s.end})
	if s.inData && errors.As(err, new(grid.LimitError)) {
		err = fmt.Errorf("row %d: %w", s.row.Number, err)
	}
	return s.content, err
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
	c, err := s.book.parseCell(s.cell)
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
