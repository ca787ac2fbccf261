package sheet

import (
	"fmt"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/bulk/sheet/internal/xlsx"
	"github.com/harborkit/harborkit/internal/plain"
)

// readWorkbook fills in the columns and rows of t from one of a workbook's sheets.
func readWorkbook(t *Table, data []byte) error {
	book, err := xlsx.Open(data)
	if err != nil {
		return err
	}
	top, err := chooseSheet(book, t.opts.Sheet, t.opts.keyHeader())
	if err != nil {
		return err
	}
	if err := t.setHeader(top.header); err != nil {
		return err
	}
	t.workbook = data
	t.sheet = top.sheet.Name
	t.stamp = book.Stamp
	t.hasTitle = top.hasTitle
	t.rows, err = book.RowsBelow(top.sheet, top.header.Number)
	return err
}

// A sheetTop is what a search for the header finds at the top of a sheet.
type sheetTop struct {
	headerSearch
	sheet  xlsx.Sheet
	header grid.Row
}

func readTop(book *xlsx.Workbook, sheet xlsx.Sheet, key string) (sheetTop, error) {
	top := sheetTop{headerSearch: headerSearch{key: key}, sheet: sheet}
	err := book.Scan(sheet, func(r grid.Row) bool {
		isBest := top.offer(r)
		if isBest {
			top.header = r
		}
		return !top.done
	})
	return top, err
}

// chooseSheet returns the sheet with a name, or else the one visible sheet that has the key column.
func chooseSheet(book *xlsx.Workbook, name, key string) (chosen sheetTop, err error) {
	var all, searched, matching []string
	allBlank := true
	for _, sheet := range book.Sheets {
		all = append(all, sheet.Name)
		if name == "" && sheet.Hidden || name != "" && !strings.EqualFold(sheet.Name, name) {
			continue
		}
		top, err := readTop(book, sheet, key)
		if err != nil {
			return sheetTop{}, err
		}
		searched = append(searched, sheet.Name)
		allBlank = allBlank && top.tried == 0
		if top.found {
			chosen = top
			matching = append(matching, sheet.Name)
		}
	}

	const option = plain.Option("Options.Sheet")
	switch {
	case len(matching) == 1:
	case len(matching) > 1:
		err = plain.Errorf("the sheets %s each have the key column %s: choose one with %s", plain.QuoteAll(matching), plain.Quote(key), option)
	case name != "" && len(searched) == 0:
		err = fmt.Errorf("the workbook has no sheet %s, only %s", plain.Quote(name), plain.QuoteAll(all))
	case name == "" && len(searched) < len(all):
		err = plain.Errorf("no visible sheet has the key column %s; %s can name one of %s", plain.Quote(key), option, plain.QuoteAll(all))
	case allBlank && len(searched) == len(all):
		err = errEmpty
	default:
		err = errNoHeader(key)
	}
	return chosen, err
}
