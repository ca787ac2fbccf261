package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// cellDigits is how many digits of a number a spreadsheet keeps.
const cellDigits = 15

const secondsInDay = 24 * 60 * 60

// A numberFormat is what a cell's format says about the meaning of its number.
type numberFormat struct {
	date, clock, elapsed bool
	// mask is set for a code such as 00-000. A telephone number's format has a second, short one for values up to a limit.
	mask, short mask
	limit       float64
}

// builtInFormat follows ECMA-376, part 1, 18.8.30.
func builtInFormat(n int) numberFormat {
	within := func(low, high int) bool { return low <= n && n <= high }
	return numberFormat{
		date:    within(14, 17) || n == 22 || within(27, 31) || within(34, 36) || within(50, 58) || within(71, 74) || n == 77 || n == 81,
		clock:   within(18, 22) || within(32, 33) || within(45, 47) || within(75, 80),
		elapsed: n == 46 || n == 79,
	}
}

var (
	formatLiteral = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm`)
	formatElapsed = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	formatLimit   = regexp.MustCompile(`^\[<=(\d+)\]([^;]*);(.*)`)
)

func parseFormat(code string) numberFormat {
	lower := strings.ToLower(code)
	bare, _, _ := strings.Cut(formatLiteral.ReplaceAllString(lower, ""), ";")
	f := numberFormat{clock: strings.ContainsAny(bare, "hs"), elapsed: formatElapsed.MatchString(lower)}
	f.date = strings.ContainsAny(bare, "yd") || strings.Contains(bare, "m") && !f.clock
	if m := formatLimit.FindStringSubmatch(code); m != nil {
		f.limit, _ = strconv.ParseFloat(m[1], 64) // The pattern has checked it.
		f.short = parseMask(m[2])
		code = m[3]
	}
	f.mask = parseMask(code)
	return f
}

// cell returns the cell of a stored number: all its digits, however few are shown, or a date in ISO 8601.
func (f numberFormat) cell(stored string, date1904 bool) grid.Cell {
	value, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil || strings.Trim(stored, "0123456789.eE+-") != "": // ParseFloat also takes NaN and hexadecimal.
		return faulty(stored, fmt.Errorf("%s is stored as a number, but is none", plain.Quote(stored)))
	case f.elapsed:
		return grid.Cell{Text: fmt.Sprintf("PT%.0fS", value*secondsInDay)}
	case f.date || f.clock:
		text, err := f.dateText(value, date1904)
		if err != nil {
			return faulty(stored, err)
		}
		return grid.Cell{Text: text}
	}
	c := grid.Cell{Text: decimalText(stored, value), IsNumber: true}
	mask := f.mask
	if f.short != nil && value <= f.limit {
		mask = f.short
	}
	if mask == nil || strings.ContainsAny(c.Text, "-.e") {
		return c
	}
	return c.With(grid.Details{Formatted: mask.apply(c.Text)})
}

// decimalText spells a stored number without the noise of binary fractions. A spreadsheet
// stores 0.1+0.2 as 0.30000000000000004, and 9.9 perhaps as 9.9000000000000004.
func decimalText(stored string, value float64) string {
	if len(stored) <= cellDigits || !strings.ContainsAny(stored, ".eE") {
		return strictjson.Decimal(strings.TrimPrefix(stored, "+"))
	}
	exact := strictjson.Decimal(strconv.FormatFloat(value, 'g', -1, 64))
	rounded := strictjson.Decimal(strconv.FormatFloat(value, 'g', cellDigits, 64))
	if len(rounded) < len(exact)-4 { // Rounding has dropped a run of zeros or nines, and not real digits.
		return rounded
	}
	return exact
}

// dateText spells a count of days as a date, a time or both.
func (f numberFormat) dateText(days float64, date1904 bool) (string, error) {
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if date1904 {
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 { // The format counts a 29 February in 1900, which had none.
		epoch = epoch.AddDate(0, 0, 1)
	}
	t := time.Unix(epoch.Unix()+int64(math.Round(min(days, 1e7)*secondsInDay)), 0).UTC()
	switch {
	case f.date && days == 0:
		return "", grid.ErrDayZero
	case days < 0 || f.date && days < 1 || t.Year() > 9999:
		return "", fmt.Errorf("%v is shown as a date, but is none", days)
	case !f.date && days < 1:
		return t.Format(time.TimeOnly), nil
	case !f.clock && days == math.Trunc(days):
		return t.Format(time.DateOnly), nil
	}
	return t.Format("2006-01-02T15:04:05"), nil
}
