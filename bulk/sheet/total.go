package sheet

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
)

// People end a table with totals and notes, which must not become records. This file
// finds them. No single sign is enough, as each can be chance: 1, 2 and 3 are ranks too.

const howToKeep = "delete the row or, if it is a record, move it to the top of the table"

// totalWords are what people call a total, in the languages that most write in.
var totalWords = strings.Fields(`total totals subtotal sum razem suma łącznie ogółem summe zwischensumme gesamt gesamtsumme
	gesamtergebnis insgesamt ergebnis celkem součet spolu somme totaux sous-total totale somma soma totaal totalt summa
	yhteensä összesen toplam итого всего разом 合計 総計 合计 总计 합계`)

// checkFooter refuses each row that looks like a total, or like a note under the table.
// The first row is always a record. So is one that could be either, unless isNew says
// that the server lacks its key.
func checkFooter(v *view, isNew func(key string) bool, found *faults.List) {
	if v.isJSON {
		return
	}
	f := footerFinder{v}
	end := len(v.records)
	for end > 0 && f.hasOnlyKey(v.records[end-1]) {
		end--
	}
	body, footer := v.records[:end], v.records[end:]
	endsInTotal := f.checkTotals(body, isNew, found)
	standsOut := f.standsOut(footer, body)
	for _, r := range footer {
		if endsInTotal || standsOut && hasSpacedKey(r) && isNew(r.key) {
			found.At(r.row.Number, v.key, "%s could be a record or a note under the table: %s", plain.Quote(r.key), howToKeep)
		}
	}
}

// A footerFinder tells totals and notes from the records of a view.
type footerFinder struct{ *view }

// standsOut reports whether last rows that have only a key, with spaces in it, are unlike the rest of the table.
func (f footerFinder) standsOut(footer, body []*keyedRow) bool {
	if len(footer) == 0 || len(body) < 2 || slices.ContainsFunc(body, f.hasOnlyKey) {
		return false
	}
	followsEmptyRow := footer[0].row.Number > body[len(body)-1].row.Number+1
	return followsEmptyRow || !slices.ContainsFunc(body, hasSpacedKey)
}

// checkTotals refuses the totals and subtotals among rows, and reports whether the last row is one.
func (f footerFinder) checkTotals(rows []*keyedRow, isNew func(key string) bool, found *faults.List) (endsInTotal bool) {
	var above []*keyedRow // the rows so far that are records
	groupStart := 0       // the index in above of the first row that a subtotal would add up
	for i, r := range rows {
		isLast := i == len(rows)-1
		isLabelled := hasTotalWord(r.key)
		switch {
		case isLabelled && f.sumsIn(r, above[groupStart:]) > 0,
			isLabelled && isLast && (f.sumsIn(r, above) > 0 || len(f.figures(r)) > 0 && leavesGap(r, above)):
			found.At(r.row.Number, f.key, "%s looks like a total of the rows above: %s", plain.Quote(r.key), howToKeep)
			endsInTotal = isLast
		case isLast && f.mayBeTotal(r, above) && isNew(r.key):
			found.At(r.row.Number, f.key, "%s could be a record or a total, as its figures are the sums of the rows above: %s", plain.Quote(r.key), howToKeep)
			endsInTotal = true
		case isLast && f.isHeadedTotal(r, above) && isNew(r.key):
			found.At(r.row.Number, f.key, "%s could be a record or a total, though its figures are not the sums of the rows above: %s", plain.Quote(r.key), howToKeep)
			endsInTotal = true
		default:
			above = append(above, r)
		}
		if isLabelled {
			groupStart = len(above)
		}
	}
	return endsInTotal
}

// mayBeTotal reports whether all of a row's figures are sums, and something else sets it
// apart from the rows above. It is for a row whose key is no word for a total that we know.
func (f footerFinder) mayBeTotal(r *keyedRow, above []*keyedRow) bool {
	figures := f.figures(r)
	if len(above) < 2 || len(figures) == 0 || f.sumsIn(r, above) < len(figures) { // The sum of one row is only the same value again.
		return false
	}
	isOnlyCapital := hasCapitalKey(r) && !slices.ContainsFunc(above, hasCapitalKey)
	if !slices.ContainsFunc(figures, isTelling) {
		return leavesGap(r, above) && isOnlyCapital
	}
	isWord := len(r.key) > 2 && !strings.ContainsFunc(r.key, unicode.IsDigit)
	return leavesGap(r, above) || isOnlyCapital || isWord && len(above) > 2 // Three rows seldom add up to a fourth by chance.
}

// isHeadedTotal reports whether a row has only figures, after a key such as "Grand total". They need
// not add up, as a total that was typed goes out of date.
func (f footerFinder) isHeadedTotal(r *keyedRow, above []*keyedRow) bool {
	first, _ := utf8.DecodeRuneInString(r.key)
	lastWord := r.key[strings.LastIndexByte(r.key, ' ')+1:]
	return len(above) > 1 && len(f.figures(r)) > 0 && hasTotalWord(lastWord) && !unicode.IsLower(first)
}

// isTelling reports whether a figure would seldom be a sum by chance, as 1, 2 and 3 often are among ranks and flags.
func isTelling(figure grid.Cell) bool {
	return !slices.Contains([]string{"1", "2", "3"}, strings.TrimSpace(figure.Text))
}

// figures returns a row's cells other than its key, if each has a digit. A row with an
// id has none, as it is a record.
func (f footerFinder) figures(r *keyedRow) []grid.Cell {
	var figures []grid.Cell
	for _, c := range r.row.Cells {
		if !f.isNamed(c) || strings.Trim(c.Text, " \t-–—") == "" {
			continue
		}
		name := f.fields[c.Column].name
		if f.identifies(name) {
			continue
		}
		if !f.sends(name) || !strings.ContainsAny(c.Text, "0123456789") {
			return nil
		}
		figures = append(figures, c)
	}
	return figures
}

// sumsIn counts the figures of a row that are the sums of their columns in other rows.
func (f footerFinder) sumsIn(r *keyedRow, others []*keyedRow) int {
	tolerance := 1e-9
	if hasTotalWord(r.key) && len(others) > 1 {
		tolerance = 0.02 // A CSV has the figures as they were shown, and so rounded.
	}
	sums := 0
	for _, c := range f.figures(r) {
		if isSum(c, others, decimalPoint, tolerance) || isSum(c, others, decimalComma, tolerance) {
			sums++
		}
	}
	return sums
}

// isSum reports whether a cell holds the sum of its column in other rows, and is not 0.
// It may be off by a share of itself, which is the tolerance.
func isSum(total grid.Cell, rows []*keyedRow, n notation, tolerance float64) bool {
	want := amount(total.Text, n)
	if want == 0 {
		return false
	}
	sum := 0.0
	for _, r := range rows {
		sum += amount(r.row.Text(int(total.Column)), n)
	}
	return math.Abs(sum-want) <= tolerance*math.Abs(want)
}

// amount reads a number that may have a currency beside it. Other text is 0, as it is in a spreadsheet's sum.
func amount(text string, n notation) float64 {
	text = strings.TrimFunc(text, func(r rune) bool { return r != '-' && !unicode.IsDigit(r) })
	value, _ := strconv.ParseFloat(n.read(text), 64)
	return value
}

// leavesGap reports whether a row leaves empty a column that all the others fill.
func leavesGap(r *keyedRow, others []*keyedRow) bool {
	if len(others) == 0 {
		return false
	}
	for _, c := range others[0].row.Cells {
		isEmpty := func(r *keyedRow) bool { return r.row.Text(int(c.Column)) == "" }
		if isEmpty(r) && !slices.ContainsFunc(others, isEmpty) {
			return true
		}
	}
	return false
}

func (f footerFinder) hasOnlyKey(r *keyedRow) bool {
	return !slices.ContainsFunc(r.row.Cells, func(c grid.Cell) bool {
		return f.isNamed(c) && !f.identifies(f.fields[c.Column].name) && strings.TrimSpace(c.Text) != ""
	})
}

// hasTotalWord reports whether one of a key's words means a total, as in "Grand total:".
func hasTotalWord(key string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(key)) {
		if slices.Contains(totalWords, strings.TrimSuffix(word, ":")) {
			return true
		}
	}
	return false
}

func hasSpacedKey(r *keyedRow) bool { return strings.Contains(r.key, " ") }

func hasCapitalKey(r *keyedRow) bool {
	first, _ := utf8.DecodeRuneInString(r.key)
	return unicode.IsUpper(first)
}
