package xlsx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
)

// An area is a rectangle of cells that are merged, or that have a link.
type area struct {
	left, top, right, bottom int

	isLink         bool
	address        string // of the link
	relationshipID string // leads to the address, less its fragment
	fragment       string // with its #
}

// parseArea reads a <mergeCell> or a <hyperlink>.
func parseArea(e element) (area, error) {
	a := area{isLink: e.name == "hyperlink", relationshipID: e.attribute("id")}
	if location := e.attribute("location"); location != "" {
		a.fragment = "#" + location
	}
	first, last, _ := strings.Cut(strings.ReplaceAll(e.attribute("ref"), "$", ""), ":")
	var firstErr, lastErr error
	a.left, a.top, firstErr = parsePlace(first)
	a.right, a.bottom, lastErr = parsePlace(cmp.Or(last, first))
	return a, cmp.Or(firstErr, lastErr)
}

// applyAreas gives the cells their links, and fills in those that are merged.
func (c sheetContent) applyAreas() error {
	work := 0
	// A sheet lists merged areas before links. Going backwards gives a merged cell its link in each of its rows.
	for _, a := range slices.Backward(c.areas) {
		rows := a.rows(c.rows)
		for _, r := range rows {
			start, end := a.span(r)
			work += 1 + end - start
		}
		if work > maxAreaWork {
			return errAreasTooLarge
		}
		apply := a.merge
		if a.isLink {
			apply = a.link
		}
		if err := apply(rows, c.tally); err != nil {
			return err
		}
	}
	return nil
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

// contents returns the area's top left cell, and reports whether any other has a value.
func (a area) contents(all []grid.Row) (first grid.Cell, others bool) {
	for _, r := range a.rows(all) {
		start, end := a.span(r)
		for _, c := range r.Cells[start:end] {
			if r.Number != a.top || int(c.Column) != a.left {
				return first, true
			}
			first = c
		}
	}
	return first, false
}

// link gives the area's address to each of its cells.
func (a area) link(rows []grid.Row, tally *grid.Tally) error {
	for _, r := range rows {
		start, end := a.span(r)
		for i := start; i < end; i++ {
			r.Cells[i] = r.Cells[i].WithLink(a.address)
		}
		if err := tally.AddText((end - start) * len(a.address)); err != nil {
			return err
		}
	}
	return nil
}

// merge puts the area's first cell in each of its rows, and drops what that cell covers.
// A row that only merged cells reach into is not among them, and so is no record.
func (a area) merge(rows []grid.Row, tally *grid.Tally) error {
	var first []grid.Cell // the top left cell, unless it is empty
	for i, r := range rows {
		start, end := a.span(r)
		if r.Number == a.top && start < end && int(r.Cells[start].Column) == a.left {
			first = []grid.Cell{r.Cells[start]}
		} else if err := tally.AddRow(grid.Row{Number: r.Number, Cells: first}); err != nil {
			return err
		}
		rows[i].Cells = slices.Replace(r.Cells, start, end, first...)
	}
	return nil
}
