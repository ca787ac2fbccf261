package sheet

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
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
		return canonicalNumber(strings.Replace(text, ",", ".", 1)) // Most are so plain, and the pattern is slow.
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
	number := canonicalNumber(whole + "." + m[3] + m[4])
	if m[1] != "" && m[1] != "+" && number != "0" {
		return "-" + number
	}
	return number
}

func needsDecimalComma(text string) bool {
	return strings.Contains(text, ",") && decimalPoint.read(text) == "" && decimalComma.read(text) != ""
}

// parseNumber returns a cell's text as a JSON number. Only in a file with
// commaDecimals is 9,90 a number, and 1.234 open to two readings.
func parseNumber(text string, commaDecimals bool) (string, error) {
	point := decimalPoint.read(text)
	if point != "" && !commaDecimals && !strings.Contains(text, ",") {
		return point, nil
	}
	comma := decimalComma.read(text)
	switch {
	case point != "" && comma != "" && point != comma:
		return "", fmt.Errorf("it could be %s or %s: leave out a thousands separator, or add a 0 to the decimals", point, comma)
	case point != "":
		return point, nil
	case comma == "":
		return "", errors.New("it is not a number")
	case commaDecimals:
		return comma, nil
	}
	return "", fmt.Errorf("in this file a number has a decimal point: if it is %s, write that", comma)
}

// canonicalNumber gives all decimal numbers of one value the same spelling, which
// is valid JSON, and has an exponent only to spare very many zeros.
func canonicalNumber(text string) string {
	const maxZeros = 64
	unsigned, negative := strings.CutPrefix(strings.ToLower(text), "-")
	mantissa, power, hasPower := strings.Cut(unsigned, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0"
	}
	exponent := int64(len(padded) - len(digits) - len(fraction))
	if hasPower {
		n, err := strconv.ParseInt(power, 10, 32)
		if err != nil { // No program could hold it, so its spelling will do.
			return text
		}
		exponent += n
	}
	switch point := int64(len(digits)) + exponent; {
	case exponent > maxZeros || point < -maxZeros:
		digits += "e" + strconv.FormatInt(exponent, 10)
	case exponent >= 0:
		digits += strings.Repeat("0", int(exponent))
	case point > 0:
		digits = digits[:point] + "." + digits[point:]
	default:
		digits = "0." + strings.Repeat("0", int(-point)) + digits
	}
	if negative {
		return "-" + digits
	}
	return digits
}
