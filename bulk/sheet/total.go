package sheet

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
)

// totalLabel matches what people call a total in English, Polish, German and Czech.
var totalLabel = regexp.MustCompile(`^(?i:(grand |sub)?totals?|sum|razem|suma( końcowa)?|łącznie|ogółem|` +
	`summe|gesamt(summe|ergebnis)?|insgesamt|ergebnis|celkem|(celkový )?součet):?$`)

// checkForTotal refuses a last row that is plainly a total. One sign could be chance, as
// in the ranks 1, 2 and 3, so it takes two. A row with an id is always a record.
func (v *view) checkForTotal(found *faults.List) {
	if v.isJSON || len(v.records) < 2 {
		return
	}
	last, above := v.records[len(v.records)-1], v.records[:len(v.records)-1]
	figures := slices.DeleteFunc(slices.Clone(last.row.Cells), func(c grid.Cell) bool {
		return !v.isNamed(c) || v.identifies(v.fields[c.Column].name) || strings.Trim(c.Text, " \t-–—") == ""
	})
	if len(figures) == 0 || slices.ContainsFunc(figures, func(c grid.Cell) bool {
		return !strings.ContainsAny(c.Text, "0123456789") || !v.sends(v.fields[c.Column].name)
	}) {
		return
	}
	labelled := totalLabel.MatchString(last.key)
	sums := len(slices.DeleteFunc(slices.Clone(figures), func(c grid.Cell) bool { return !isSum(c, above) }))
	summed := labelled && sums > 0 || len(above) > 1 && sums == len(figures) // With one row above, a sum is only the same value again.
	gap := slices.ContainsFunc(above[0].row.Cells, func(c grid.Cell) bool {
		isEmpty := func(r *keyedRow) bool { return r.row.Text(int(c.Column)) == "" }
		return isEmpty(last) && !slices.ContainsFunc(above, isEmpty)
	})
	if labelled && summed || labelled && gap || summed && gap {
		found.At(last.row.Number, v.key, "%s looks like a total of the rows above: delete the row or, if it is a record, move it up", plain.Quote(last.key))
	}
}

// isSum reports whether a cell holds the sum of its column in other rows, and is not 0.
func isSum(total grid.Cell, rows []*keyedRow) bool {
	return slices.ContainsFunc([]notation{decimalPoint, decimalComma}, func(n notation) bool {
		read := func(text string) float64 {
			text = strings.TrimFunc(text, func(r rune) bool { return r != '-' && !unicode.IsDigit(r) }) // As a currency.
			value, _ := strconv.ParseFloat(n.read(text), 64)                                            // A sum leaves out text.
			return value
		}
		want, sum := read(total.Text), 0.0
		if want == 0 {
			return false
		}
		for _, r := range rows {
			sum += read(r.row.Text(int(total.Column)))
		}
		return math.Abs(sum-want) <= 1e-9*math.Abs(want)
	})
}
