// Package xlsx reads and writes workbooks, as ECMA-376 defines them. It knows cells and
// their formats, and nothing of headers, fields or records.
//
// A workbook is a zip file of XML parts, which name each other through relationships.
// [Open] reads the parts that all sheets share, and a sheet is then streamed row by row.
package xlsx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Workbook is an open file, with what its sheets share.
type Workbook struct {
	Sheets []Sheet
	Stamp  string // what [Write] was given, if the workbook began as its output

	*archive
	main      string // the part that lists the sheets
	strings   []string
	formats   []numberFormat // by style
	otherTabs []Sheet        // charts, dialogs and macros

	rowsRead int        // in all sheets
	searched grid.Tally // the cells that all calls of Scan have read

	date1904        bool // dates count from 1904
	calculateOnOpen bool // so a formula's saved result may be a placeholder
	hasNamedRanges  bool
}

// A Sheet is a tab that has cells.
type Sheet struct {
	Name   string
	Hidden bool

	part string // or "", if the workbook has lost it
}

// Open reads a workbook's list of sheets, its shared strings and its styles.
func Open(data []byte) (*Workbook, error) {
	parts, err := openArchive(data)
	if err != nil {
		return nil, err
	}
	w := &Workbook{archive: parts}
	if err := w.readSharedParts(); err != nil {
		return nil, explain(err)
	}
	return w, nil
}

func (w *Workbook) readSharedParts() error {
	root, err := w.relationships("")
	if err != nil {
		return err
	}
	w.main = cmp.Or(partOfType(root, "officeDocument"), "xl/workbook.xml")
	related, err := w.relationships(w.main)
	if err != nil {
		return err
	}
	if err := w.readMain(related); err != nil {
		return err
	}
	if err := checkOwnParts(w.Sheets); err != nil {
		return err
	}
	w.readStamp(partOfType(root, "custom-properties", "customProperties")) // The second is a Strict workbook's spelling.
	if err := w.readStrings(partOfType(related, "sharedStrings")); err != nil {
		return err
	}
	return w.readStyles(partOfType(related, "styles"))
}

// readMain reads the workbook's settings and its list of sheets.
func (w *Workbook) readMain(related map[string]relationship) error {
	return w.walk(w.main, visitor{start: func(e element) error {
		switch e.parent + "/" + e.name {
		case "workbook/workbookPr":
			w.date1904 = e.flag("date1904")
		case "workbook/calcPr":
			w.calculateOnOpen = e.flag("fullCalcOnLoad")
		case "definedNames/definedName":
			isAutomatic := e.flag("hidden") || strings.HasPrefix(e.attribute("name"), "_xlnm.") // Such as a filter's range.
			w.hasNamedRanges = w.hasNamedRanges || !isAutomatic
		case "sheets/sheet":
			return w.addSheet(e, related)
		}
		return nil
	}})
}

func (w *Workbook) addSheet(e element, related map[string]relationship) error {
	id := e.attribute("id")
	if id == "" { // It has no part, and so no cells. Excel lists the macro modules of an old workbook like this.
		return nil
	}
	r, isFound := related[id]
	state := e.attribute("state")
	sheet := Sheet{Name: unescape(e.attribute("name")), Hidden: state != "" && state != "visible", part: r.target}
	if isFound && r.typ != "worksheet" {
		w.otherTabs = append(w.otherTabs, sheet)
	} else {
		w.Sheets = append(w.Sheets, sheet)
	}
	if len(w.Sheets)+len(w.otherTabs) > maxSheets {
		return errTooManySheets
	}
	return w.kept.AddText(len(sheet.Name))
}

// checkOwnParts refuses sheets that name one part, which would be read once for each.
func checkOwnParts(sheets []Sheet) error {
	owners := map[string]string{}
	for _, sheet := range sheets {
		part := strings.ToLower(sheet.part)
		if owner, ok := owners[part]; ok && part != "" {
			return fmt.Errorf("the sheets %s and %s share one part", plain.Quote(owner), plain.Quote(sheet.Name))
		}
		owners[part] = sheet.Name
	}
	return nil
}

// readStamp looks for the stamp among the document's own properties.
func (w *Workbook) readStamp(part string) {
	var property string
	_ = w.walk(part, visitor{ // Most workbooks have no such part, and one that is damaged has only lost its stamp.
		start: func(e element) error {
			if e.name == "property" {
				property = e.attribute("name")
			}
			return nil
		},
		end: func(name string, text []byte) error {
			if name != "lpwstr" || property != stampProperty {
				return nil
			}
			w.Stamp = string(text)
			return errEnough
		},
	})
}

// readStrings reads the texts that cells refer to by number.
func (w *Workbook) readStrings(part string) error {
	if !w.has(part) { // A cell that needs one finds the damage.
		return nil
	}
	var runs []byte
	return w.walk(part, visitor{end: func(name string, text []byte) (err error) {
		switch name {
		case "t":
			runs, err = appendRun(runs, text)
		case "si":
			shared := unescape(string(runs))
			runs = runs[:0]
			w.strings = append(w.strings, shared)
			err = w.kept.AddCell(grid.Cell{Text: shared})
		}
		return err
	}})
}

// readStyles reads the number format of each style. A workbook's own formats replace the built-in ones.
func (w *Workbook) readStyles(part string) error {
	if !w.has(part) { // Every number then has the general format, as in a spreadsheet.
		return nil
	}
	codes := map[int]string{} // of its own formats, by id
	var styles []int          // the id of each one's format
	err := w.walk(part, visitor{start: func(e element) error {
		id, _ := strconv.Atoi(e.attribute("numFmtId")) // The default is 0.
		switch {
		case e.name == "numFmt" && e.parent == "numFmts":
			codes[id] = e.attribute("formatCode")
		case e.name == "xf" && e.parent == "cellXfs":
			styles = append(styles, id)
		}
		switch {
		case len(codes[id]) > maxFormatBytes:
			return errFormatTooLong
		case len(codes) > maxFormats || len(styles) > maxListLength:
			return errTooManyStyles
		}
		return nil
	}})
	if err != nil {
		return err
	}
	own := map[int]numberFormat{}
	for id, code := range codes {
		own[id] = parseFormat(code)
	}
	for _, id := range styles {
		format, ok := own[id]
		if !ok {
			format = builtInFormat(id)
		}
		w.formats = append(w.formats, format)
	}
	return nil
}

// format returns the number format of a cell's style, which by default is the first.
func (w *Workbook) format(style string) numberFormat {
	i, _ := strconv.Atoi(style)
	if i < 0 || i >= len(w.formats) {
		return numberFormat{}
	}
	return w.formats[i]
}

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
