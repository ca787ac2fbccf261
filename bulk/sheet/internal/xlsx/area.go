package xlsx

import (
	"cmp"
	"encoding/xml"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
)

// maxAreaRows bounds the work and the copies that a few very tall areas could ask for.
const maxAreaRows = 10_000_000

// An area is a rectangle of cells that are merged, or that have a link.
type area struct {
	left, top, right, bottom int

	isLink         bool
	relationshipID string // leads to the link's address
	fragment       string // follows the # in it
}

func parseArea(e xml.StartElement) (area, error) {
	a := area{isLink: e.Name.Local == "hyperlink", relationshipID: attribute(e, "id"), fragment: attribute(e, "location")}
	first, last, _ := strings.Cut(strings.ReplaceAll(attribute(e, "ref"), "$", ""), ":")
	var firstErr, lastErr error
	a.left, a.top, firstErr = parsePlace(first)
	a.right, a.bottom, lastErr = parsePlace(cmp.Or(last, first))
	return a, cmp.Or(firstErr, lastErr)
}

// RowsBelow returns the rows under a sheet's header that have values, with their links and merged cells.
func (w *Workbook) RowsBelow(sheet Sheet, header int) (rows []grid.Row, _ error) {
	areas, err := w.scan(sheet, func(r grid.Row) bool {
		if r.Number > header {
			rows = append(rows, r)
		}
		return true
	})
	links, linksErr := w.relationships(sheet.part)
	if err := cmp.Or(err, linksErr); err != nil {
		return nil, damaged(err)
	}
	// A sheet lists merged areas before links. The reverse gives a merged cell its link in each of its rows.
	room := maxAreaRows
	for _, a := range slices.Backward(areas) {
		within := a.rows(rows)
		if room -= len(within); room < 0 {
			return nil, errors.New("the sheet's links and merged cells span over 10 million rows in all: remove some")
		}
		if a.isLink {
			a.link(within, links[a.relationshipID].Target)
		} else {
			a.merge(within)
		}
	}
	return slices.DeleteFunc(rows, grid.Row.IsBlank), nil
}

// rows returns those of a sheet's rows that the area reaches.
func (a area) rows(all []grid.Row) []grid.Row {
	byNumber := func(r grid.Row, number int) int { return cmp.Compare(r.Number, number) }
	start, _ := slices.BinarySearchFunc(all, a.top, byNumber)
	n, _ := slices.BinarySearchFunc(all[start:], a.bottom+1, byNumber)
	return all[start : start+n]
}

// span returns the range of a row's cells that the area covers.
func (a area) span(r grid.Row) (start, end int) {
	start, _ = r.Search(a.left)
	end, _ = r.Search(a.right + 1)
	return start, max(start, end)
}

func (a area) link(rows []grid.Row, address string) {
	if a.fragment != "" {
		address += "#" + a.fragment
	}
	for _, r := range rows {
		for i, end := a.span(r); i < end; i++ {
			r.Cells[i] = r.Cells[i].WithLink(address)
		}
	}
}

// merge puts the area's first cell in each of its rows, and drops what that cell covers.
// A row that only merged cells reach into is not among them, and so is no record.
func (a area) merge(rows []grid.Row) {
	var first []grid.Cell
	for i, r := range rows {
		start, end := a.span(r)
		if r.Number == a.top && start < end && int(r.Cells[start].Column) == a.left {
			first = []grid.Cell{r.Cells[start]}
		}
		rows[i].Cells = slices.Replace(r.Cells, start, end, first...)
	}
}

// plainHyperlink matches a formula that is a call of HYPERLINK, and the address that it spells out.
var plainHyperlink = regexp.MustCompile(`(?i)^[\s=]*HYPERLINK\(\s*"((?:[^"]|"")*)"\s*[,;)]`)

// formulaLink returns the link that a formula makes, or nil.
func formulaLink(formula string) *grid.Details {
	if !strings.Contains(strings.ToUpper(formula), "HYPERLINK(") {
		return nil
	}
	link := &grid.Details{Linked: true}
	if m := plainHyperlink.FindStringSubmatch(formula); m != nil {
		link.Address = unescape(strings.ReplaceAll(m[1], `""`, `"`))
	}
	return link
}
