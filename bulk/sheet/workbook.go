package sheet

import (
	"fmt"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/bulk/sheet/internal/xlsx"
	"github.com/harborkit/harborkit/internal/plain"
)

func (t *Table) readWorkbook(data []byte) error {
	book, err := xlsx.Open(data)
	if err != nil {
		return err
	}
	sheet, header, err := chooseSheet(book, t.opts.Sheet, t.opts.keyHeader())
	if err != nil {
		return err
	}
	if err := t.setHeader(header); err != nil {
		return err
	}
	t.sheet = sheet.Name
	t.stamp = book.Stamp
	t.rows, err = book.RowsBelow(sheet, header.Number)
	return err
}

// chooseSheet returns the sheet with a name, or else the one visible sheet that has the
// key column, and its header. It reads only the top of each.
func chooseSheet(book *xlsx.Workbook, name, key string) (chosen xlsx.Sheet, header grid.Row, err error) {
	var all, searched, matching []string
	allBlank := true
	for _, sheet := range book.Sheets {
		all = append(all, sheet.Name)
		if name == "" && sheet.Hidden || name != "" && !strings.EqualFold(sheet.Name, name) {
			continue
		}
		search := headerSearch{key: key}
		err := book.Scan(sheet, func(r grid.Row) bool {
			isBest := search.offer(r)
			if isBest {
				chosen = sheet
				header = r
			}
			return !search.done
		})
		if err != nil {
			return chosen, header, err
		}
		searched = append(searched, sheet.Name)
		allBlank = allBlank && search.tried == 0
		if search.found {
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
	return chosen, header, err
}
