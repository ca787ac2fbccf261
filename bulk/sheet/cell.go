package sheet

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// cellText returns the text that a workbook's cell stands for, given what it stores.
func (w *worksheet) cellText(cell, raw string) (string, error) {
	cellType, err := w.file.GetCellType(w.name, cell)
	if err != nil {
		return raw, err
	}
	numeric := cellType == excelize.CellTypeNumber || cellType == excelize.CellTypeUnset
	switch {
	case raw == "" && numeric:
		if formula, _ := w.file.GetCellFormula(w.name, cell); formula != "" { // The cell has just been read.
			return "", errors.New("its formula has no saved result: open the workbook in a spreadsheet, and save it")
		}
	case raw == "":
	case cellType == excelize.CellTypeError:
		return "", fmt.Errorf("its formula gives the error %s", raw)
	case cellType == excelize.CellTypeBool:
		return strings.ToUpper(strconv.FormatBool(raw != "0" && raw != "false")), nil
	case cellType == excelize.CellTypeDate: // It is stored in ISO 8601.
		return strings.TrimSuffix(raw, "T00:00:00"), nil
	case numeric:
		return w.numberText(cell, raw)
	}
	return raw, nil
}

// numberText returns a number with all its digits, however it is shown, or a date in ISO 8601.
func (w *worksheet) numberText(cell, raw string) (string, error) {
	value, err := strconv.ParseFloat(raw, 64)
	if err != nil {
		return raw, fmt.Errorf("%s is stored as a number, but is none", quote(raw))
	}
	format, err := w.formatOf(cell)
	switch {
	case err != nil:
		return raw, err
	case format.elapsed:
		return fmt.Sprintf("PT%.0fS", value*24*60*60), nil
	case format.date || format.clock:
		return w.dateText(value, format)
	}
	number := strictjson.Decimal(raw)
	if strings.ContainsAny(raw, ".eE") {
		// A spreadsheet stores 0.1+0.2 as 0.30000000000000004, and 9.9 perhaps as 9.9000000000000004.
		number = strictjson.Decimal(strconv.FormatFloat(value, 'g', -1, 64))
		if shown := strictjson.Decimal(strconv.FormatFloat(value, 'g', cellDigits, 64)); len(shown) < len(number)-4 {
			number = shown
		}
	}
	if _, err := strconv.ParseUint(number, 10, 64); err == nil { // A postcode may be a number that is shown as 00000.
		number = strings.Repeat("0", max(0, format.width-len(number))) + number
	}
	return number, nil
}

func (w *worksheet) dateText(serial float64, format numberFormat) (string, error) {
	t, err := excelize.ExcelDateToTime(serial, w.date1904)
	if t = t.Round(time.Second); err != nil || t.Year() > 9999 {
		return "", fmt.Errorf("%v is shown as a date, but is none", serial)
	}
	switch {
	case !format.date && serial < 1:
		return t.Format(time.TimeOnly), nil
	case !format.clock && serial == math.Trunc(serial):
		return t.Format(time.DateOnly), nil
	}
	return t.Format("2006-01-02T15:04:05"), nil
}

// A numberFormat is what a cell's format says about the meaning of its number.
type numberFormat struct {
	date, clock, elapsed bool
	width                int // to which zeros pad it
}

var (
	formatLiteral = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm`)
	formatElapsed = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func (w *worksheet) formatOf(cell string) (numberFormat, error) {
	id, err := w.file.GetCellStyle(w.name, cell)
	if format, known := w.formats[id]; known || err != nil {
		return format, err
	}
	var format numberFormat
	if style, err := w.file.GetStyle(id); err == nil { // A workbook need not have styles.
		format = parseFormat(style)
	}
	w.formats[id] = format
	return format, nil
}

func parseFormat(style *excelize.Style) numberFormat {
	if style.CustomNumFmt == nil {
		n := style.NumFmt // The built-in formats are those of ECMA-376, part 1, 18.8.30.
		within := func(low, high int) bool { return low <= n && n <= high }
		return numberFormat{
			date:    within(14, 17) || n == 22 || within(27, 31) || within(34, 36) || within(50, 58) || within(71, 74) || n == 77 || n == 81,
			clock:   within(18, 22) || within(32, 33) || within(45, 47) || within(75, 80),
			elapsed: n == 46 || n == 79,
		}
	}
	code := strings.ToLower(*style.CustomNumFmt)
	bare, _, _ := strings.Cut(formatLiteral.ReplaceAllString(code, ""), ";")
	format := numberFormat{clock: strings.ContainsAny(bare, "hs"), elapsed: formatElapsed.MatchString(code)}
	format.date = strings.ContainsAny(bare, "yd") || strings.Contains(bare, "m") && !format.clock
	if strings.Trim(bare, "0") == "" {
		format.width = len(bare)
	}
	return format
}
