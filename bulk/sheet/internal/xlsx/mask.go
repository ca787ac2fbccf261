package xlsx

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A mask is a number format that makes a code of the digits, such as a postcode. Its odd
// elements are the places for digits, "0" or "#", and its even ones the text around them.
// So 00-0 is {"", "0", "", "0", "-", "0", ""}.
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
	m := mask{""}
	zeros := 0
	for _, token := range maskToken.FindAllString(section[1], -1) {
		if token == "0" {
			zeros++
		}
		if token == "0" || token == "#" {
			m = append(m, token, "")
		} else {
			m[len(m)-1] += strings.Trim(strings.TrimPrefix(token, `\`), `"`)
		}
	}
	if len(m) == 1 {
		return nil
	}
	hasDash := slices.ContainsFunc(m[1:len(m)-1], func(text string) bool { return strings.Contains(text, "-") })
	hasPrefix := strings.ContainsFunc(m[0], unicode.IsLetter)
	if zeros > 1 || hasDash || hasPrefix {
		return m
	}
	return nil
}

// apply fills the places with digits, from the right. The first place takes all that are left.
func (m mask) apply(digits string) string {
	shown := slices.Clone(m)
	for i := len(m) - 2; i > 0; i -= 2 {
		switch {
		case digits == "":
			shown[i] = strings.Trim(m[i], "#") // A 0 shows as itself, and a # as nothing.
		case i == 1:
			shown[i] = digits
		default:
			shown[i] = digits[len(digits)-1:]
			digits = digits[:len(digits)-1]
		}
	}
	return strings.Join(shown, "")
}
