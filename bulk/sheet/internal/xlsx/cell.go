package xlsx

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
)

// The types of a cell, as its t attribute spells them. Any other cell holds a number.
const (
	typeShared  = "s"         // the value is the index of a shared string
	typeInline  = "inlineStr" // the text is in the cell itself
	typeFormula = "str"       // the text is a formula's result
	typeError   = "e"
	typeBool    = "b"
	typeDate    = "d" // in ISO 8601
)

// A rawCell is what a <c> element holds.
type rawCell struct {
	column     int
	typ, style string

	value    string // of its <v>
	inline   []byte // the runs of text in its <is>
	hasValue bool   // it has either, even if empty

	hasFormula bool
	formulaID  string        // of a formula that several cells share
	link       *grid.Details // the link that the formula makes, if any
}

var (
	errUncalculated = errors.New("its formula has no saved result: open the workbook in a spreadsheet, recalculate it (Ctrl+Shift+F9 in LibreOffice), and save it")

	isoMidnight = regexp.MustCompile(`T00:00:00(\.0+)?Z?$`)
)

// parseCell returns a cell's value, without its place or its link. A bad value is a
// fault of the cell, while an error means that the file is damaged.
func parseCell(w *Workbook, raw rawCell) (grid.Cell, error) {
	value := raw.value
	if len(raw.inline) > 0 {
		value = string(raw.inline)
	}
	switch {
	case raw.hasFormula && raw.isUncalculated(value, w.calculateOnOpen):
		return faulty("", errUncalculated), nil
	case value == "":
		return grid.Cell{}, nil
	case raw.isText():
		return grid.Cell{Text: unescape(value)}, nil
	}

	value = strings.TrimSpace(value)
	switch raw.typ {
	case typeShared:
		i, err := strconv.Atoi(value)
		if err != nil || i < 0 || i >= len(w.strings) {
			return grid.Cell{}, fmt.Errorf("it has no text number %s", plain.Quote(value))
		}
		return grid.Cell{Text: w.strings[i]}, nil
	case typeError:
		return faulty(value, fmt.Errorf("it holds the error %s: correct the cell", plain.Quote(value))), nil
	case typeBool:
		if value == "0" || value == "false" {
			return grid.Cell{Text: "FALSE"}, nil
		}
		return grid.Cell{Text: "TRUE"}, nil
	case typeDate:
		date := isoMidnight.ReplaceAllString(value, "")
		if grid.IsDayZero(date) {
			return faulty(value, grid.ErrDayZero), nil
		}
		return grid.Cell{Text: date}, nil
	}
	return w.format(raw.style).cell(value, w.date1904), nil
}

func (raw rawCell) isText() bool { return raw.typ == typeInline || raw.typ == typeFormula }

// isUncalculated reports whether a formula's saved value is missing, or only a placeholder.
// Libraries that cannot calculate save 0 or nothing, and ask for a calculation on opening.
func (raw rawCell) isUncalculated(value string, calculateOnOpen bool) bool {
	switch {
	case !raw.hasValue:
		return true
	case value == "":
		return calculateOnOpen || !raw.isText()
	case value == "0":
		return calculateOnOpen && raw.typ != typeShared && raw.typ != typeBool
	}
	return false
}

func faulty(text string, fault error) grid.Cell {
	return grid.Cell{Text: text}.With(grid.Details{Fault: fault})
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

// parsePlace reads a reference such as B7. Columns count from 0, and rows from 1.
func parsePlace(place string) (column, row int, err error) {
	digits := strings.TrimLeft(place, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	letters := strings.TrimSuffix(place, digits)
	row, err = strconv.Atoi(digits)
	if err != nil || letters == "" || len(letters) > 3 {
		return 0, 0, fmt.Errorf("%s is not the place of a cell", plain.Quote(place))
	}
	for _, letter := range letters {
		column = column*26 + int(letter-'A') + 1
	}
	return column - 1, row, nil
}
