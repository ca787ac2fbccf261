package sheet

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/harborkit/harborkit/internal/plain"
)

func (t *Table) readWorkbook(data []byte) error {
	file, err := openWorkbook(data)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	w, err := openSheet(file, t.opts.Sheet)
	if err != nil {
		return err
	}
	rows, err := file.Rows(w.name)
	if err != nil {
		return damaged(err)
	}
	defer rows.Close() //nolint:errcheck // It was only read.

	var g *grid
	search, blank := headerSearch{key: t.opts.Key}, true
	for row := 1; rows.Next(); row++ {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		switch blank = blank && len(cells) == 0; {
		case err != nil:
			return damaged(err)
		case g != nil:
			w.addRow(g, row, cells)
		case search.matches(cells):
			if g, err = t.newGrid(row, cells); err != nil {
				return err
			}
		}
	}
	switch sheets := file.GetSheetList(); {
	case rows.Error() != nil:
		return damaged(rows.Error())
	case g != nil || blank && len(sheets) == 1: // The second is what an empty listing gives.
		return nil
	case len(sheets) > 1:
		return plain.Errorf("in the sheet %s, %w; %s can name one of %s",
			quote(w.name), search.failure(), plain.Option("Options.Sheet"), quoteAll(sheets))
	}
	return search.failure()
}

func damaged(err error) error {
	return fmt.Errorf("the file is damaged, or is not an .xlsx workbook (%w): save it again as .xlsx or CSV", err)
}

// openWorkbook adds up the parts' sizes before it unpacks any. The zip reader holds each to its word.
func openWorkbook(data []byte) (*excelize.File, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, damaged(err)
	}
	room := uint64(maxUnpackedBytes)
	for _, part := range archive.File {
		if part.UncompressedSize64 > room {
			return nil, fmt.Errorf("the workbook unpacks to over the limit of %d GiB", maxUnpackedBytes>>30)
		}
		room -= part.UncompressedSize64
	}
	// With a lower limit, large parts would go to temporary files, which a kill leaves behind.
	file, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipXMLSizeLimit: maxUnpackedBytes})
	if err != nil {
		return nil, damaged(err)
	}
	return file, nil
}

// A worksheet is the sheet of a workbook that is being read.
type worksheet struct {
	file     *excelize.File
	name     string
	date1904 bool
	formats  map[int]numberFormat // by style
	tall     map[string]int       // the last row of each merged area, by its first cell
	spans    map[int]span         // by column, the latest such area
}

// A span is the text of a merged cell, which stands in each row down to the last.
type span struct {
	text string
	last int
}

func openSheet(file *excelize.File, name string) (*worksheet, error) {
	sheets := file.GetSheetList()
	i := slices.IndexFunc(sheets, func(sheet string) bool {
		visible, _ := file.GetSheetVisible(sheet) // The name is the workbook's own.
		return name == "" && visible || strings.EqualFold(sheet, name)
	})
	switch {
	case i < 0 && name == "":
		return nil, damaged(errors.New("it has no sheet"))
	case i < 0:
		return nil, fmt.Errorf("the workbook has no sheet %s, only %s", quote(name), quoteAll(sheets))
	}
	// This parses the whole sheet. The reader of rows would take broken XML for its end.
	merged, err := file.GetMergeCells(sheets[i], true)
	props, propsErr := file.GetWorkbookProps()
	// Otherwise each cell of a merged area would be given the first one's type and formula.
	unmergeErr := file.UnmergeCell(sheets[i], "A1", fmt.Sprint(letter(excelize.MaxColumns), excelize.TotalRows))
	if err := cmp.Or(err, propsErr, unmergeErr); err != nil {
		return nil, damaged(err)
	}
	w := &worksheet{
		file: file, name: sheets[i], date1904: props.Date1904 != nil && *props.Date1904,
		formats: map[int]numberFormat{}, tall: map[string]int{}, spans: map[int]span{},
	}
	for _, area := range merged {
		_, w.tall[area.GetStartAxis()], _ = excelize.CellNameToCoordinates(area.GetEndAxis()) // It has been parsed.
	}
	return w, nil
}

func (w *worksheet) addRow(g *grid, row int, cells []string) {
	if len(cells) == 0 {
		return // A row that only merged cells reach into is no record.
	}
	cells = append(cells, make([]string, max(0, len(g.names)-len(cells)))...)
	for i, name := range g.names {
		if above := w.spans[i]; row <= above.last {
			cells[i] = above.text
			continue
		}
		cell := fmt.Sprint(letter(i), row)
		text, err := w.cellText(cell, cells[i])
		if err != nil && name != "" {
			g.problems.at(row, name, "%v", err)
		}
		cells[i], w.spans[i] = text, span{text, w.tall[cell]}
	}
	g.addCells(row, cells)
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
