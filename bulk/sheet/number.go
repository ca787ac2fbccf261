package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// A notation is one way to write numbers. Its pattern matches the sign, the
// whole part, the fraction and the exponent.
type notation struct {
	*regexp.Regexp
	mark string // before the fraction
}

func newNotation(mark, thousands string) notation {
	const neutral = `' ’\x{a0}\x{202f}\x{2009}` // These group thousands in either notation.
	return notation{regexp.MustCompile(
		`^([-+−]?)(\d*|[1-9]\d{0,2}(?:[` + thousands + `]\d{3})+|[1-9]\d{0,2}(?:[` + neutral + `]\d{3})+)(?:[` + mark + `](\d+))?([eE][-+]?\d{1,9})?$`), mark}
}

var (
	decimalPoint = newNotation(".", ",")
	decimalComma = newNotation(",", ".")
)

// read returns text as a JSON number, or "" if it is none in this notation.
func (n notation) read(text string) string {
	if n.isPlain(text) { // Most numbers are, and the pattern is slow.
		return strictjson.Decimal(strings.Replace(text, ",", ".", 1))
	}
	m := n.FindStringSubmatch(text)
	if m == nil {
		return ""
	}
	sign, whole, fraction, exponent := m[1], m[2], m[3], m[4]
	if whole == "" && fraction == "" {
		return ""
	}
	number := strictjson.Decimal(strings.Map(keepDigit, whole) + "." + fraction + exponent)
	if sign != "" && sign != "+" && number != "0" {
		return "-" + number
	}
	return number
}

// isPlain reports whether text is only digits, with at most one decimal mark, which is not the last.
func (n notation) isPlain(text string) bool {
	rest := strings.Trim(text, "0123456789")
	return text != "" && (rest == "" || rest == n.mark && !strings.HasSuffix(text, n.mark))
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func needsDecimalComma(text string) bool {
	return strings.Contains(text, ",") && decimalPoint.read(text) == "" && decimalComma.read(text) != ""
}

// parseNumber returns a cell's text as a JSON number. 1,234 always has two readings,
// and 1.234 has in a file with commaDecimals.
func parseNumber(text string, commaDecimals bool) (string, error) {
	point := decimalPoint.read(text)
	if point != "" && !commaDecimals && !strings.Contains(text, ",") {
		return point, nil
	}
	comma := decimalComma.read(text)
	switch {
	case point == "" && comma == "":
		return "", errors.New("it is not a number")
	case point != "" && comma != "" && point != comma:
		return "", fmt.Errorf("it could be %s or %s: leave out a thousands separator, or add a 0 to the decimals", point, comma)
	default:
		return cmp.Or(point, comma), nil
	}
}
