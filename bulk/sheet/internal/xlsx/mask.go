package xlsx

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A mask is a number format that makes a code of the digits, such as a postcode. It is the text before each
// digit's place, each followed by that place, "0" or "#", and then the text after the last.
type mask []string

var (
	// maskSection matches a format's first section, less any colour or locale, unless it has decimals or grouping.
	maskSection = regexp.MustCompile(`^(?:\[(?:\$-\w+|[A-Za-z]+\d*)\])*((?:[-+0# /()]|\\.|"[^"]*")+)(?:;|$)`)
	maskToken   = regexp.MustCompile(`"[^"]*"|\\?.`)
)

// parseMask returns nil for the format of a quantity, such as 0 "kg" or # ##0.
func parseMask(code string) mask {
	section := maskSection.FindStringSubmatch(code)
	if section == nil {
		return nil
	}
	m, zeros := mask{""}, 0
	for _, token := range maskToken.FindAllString(section[1], -1) {
		if token == "0" || token == "#" {
			m, zeros = append(m, token, ""), zeros+strings.Count(token, "0")
		} else {
			m[len(m)-1] += strings.Trim(strings.TrimPrefix(token, `\`), `"`)
		}
	}
	if len(m) == 1 {
		return nil
	}
	marked := slices.ContainsFunc(m[1:len(m)-1], func(text string) bool { return strings.Contains(text, "-") })
	if zeros > 1 || marked || strings.ContainsFunc(m[0], unicode.IsLetter) {
		return m
	}
	return nil
}

// apply lays digits out from the right. Any that have no place go before the first.
func (m mask) apply(digits string) string {
	shown := slices.Clone(m)
	for i := len(m) - 2; i > 0; i -= 2 {
		switch {
		case digits == "":
			shown[i] = strings.Trim(m[i], "#")
		case i == 1:
			shown[i] = digits
		default:
			digits, shown[i] = digits[:len(digits)-1], digits[len(digits)-1:]
		}
	}
	return strings.Join(shown, "")
}
