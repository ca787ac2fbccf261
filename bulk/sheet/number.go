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
	const neutral = `' ’\x{a0}\x{202f}\x{2009}`
	return notation{regexp.MustCompile(
		`^([-+−]?)(\d*|[1-9]\d{0,2}(?:[` + thousands + `]\d{3})+|[1-9]\d{0,2}(?:[` + neutral + `]\d{3})+)(?:[` + mark + `](\d+))?([eE][-+]?\d{1,9})?$`), mark}
}

var (
	decimalPoint = newNotation(".", ",")
	decimalComma = newNotation(",", ".")
)

// read returns text as a JSON number, or "" if it is none in this notation.
func (n notation) read(text string) string {
	if rest := strings.Trim(text, "0123456789"); text != "" && (rest == "" || rest == n.mark && !strings.HasSuffix(text, rest)) {
		return strictjson.Decimal(strings.Replace(text, ",", ".", 1)) // Most are so plain, and the pattern is slow.
	}
	m := n.FindStringSubmatch(text)
	if m == nil || m[2]+m[3] == "" {
		return ""
	}
	whole := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, m[2])
	number := strictjson.Decimal(whole + "." + m[3] + m[4])
	if m[1] != "" && m[1] != "+" && number != "0" {
		return "-" + number
	}
	return number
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
	switch comma := decimalComma.read(text); {
	case point == "" && comma == "":
		return "", errors.New("it is not a number")
	case point != "" && comma != "" && point != comma:
		return "", fmt.Errorf("it could be %s or %s: leave out a thousands separator, or add a 0 to the decimals", point, comma)
	default:
		return cmp.Or(point, comma), nil
	}
}
