package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// Equal reports whether two values mean the same. At any depth, they may differ in:
//
//   - the spelling of a number, a truth value or an instant, as in 9.90 and "9.9";
//   - a fraction of a second that one of them does not keep;
//   - null against absent;
//   - CRLF against LF, as a file does not keep the kind of line end.
func Equal(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || equal(decode(a), decode(b), sameInstantRoughly)
}

// Identical is [Equal], but every fraction of a second counts. It is for two values
// from the same side, such as a cell before and after an edit.
func Identical(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || equal(decode(a), decode(b), sameInstant)
}

func equal(a, b any, sameTime func(a, b string) bool) bool {
	switch a := a.(type) {
	case nil:
		return b == nil
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && equalObjects(a, b, sameTime)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, func(a, b any) bool { return equal(a, b, sameTime) })
	case string:
		if b, ok := b.(string); ok {
			return withLF(a) == withLF(b) || sameTime(a, b)
		}
	}
	return sameNumber(a, b)
}

func equalObjects(a, b map[string]any, sameTime func(a, b string) bool) bool {
	for name, value := range a {
		if !equal(value, b[name], sameTime) {
			return false
		}
	}
	for name, value := range b {
		if value != nil && a[name] == nil {
			return false
		}
	}
	return true
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func sameNumber(a, b any) bool {
	number := numberIn(a)
	return number != "" && number == numberIn(b)
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// numberIn returns the one spelling of the number that v is or spells, or "" if there
// is none. True counts as 1 and false as 0, as many databases store them so.
func numberIn(v any) string {
	switch v := v.(type) {
	case json.Number:
		return strictjson.Decimal(string(v))
	case bool:
		if v {
			return "1"
		}
		return "0"
	case string:
		if jsonNumber.MatchString(v) {
			return strictjson.Decimal(v)
		}
		if lower := strings.ToLower(v); lower == "true" || lower == "false" {
			return numberIn(lower == "true")
		}
	}
	return ""
}

// Respelled reports whether a server that was sent one value may have tidied it into the
// other. It is for confirming a write of our own. Beyond [Equal], the values may differ in:
//
//   - letter case and spaces;
//   - a URL's added scheme or last slash;
//   - a date's added midnight, or a time's added UTC;
//   - the order of a list;
//   - null against empty text, an empty list or an empty object;
//   - fields that the server added to an object.
func Respelled(sent, stored json.RawMessage) bool {
	return bytes.Equal(sent, stored) || respelled(decode(sent), decode(stored))
}

func respelled(sent, stored any) bool {
	if sent == nil || stored == nil {
		return isBlank(sent) && isBlank(stored)
	}
	switch sent := sent.(type) {
	case map[string]any:
		stored, ok := stored.(map[string]any)
		return ok && respelledObject(sent, stored)
	case []any:
		stored, ok := stored.([]any)
		return ok && len(sent) == len(stored) && !slices.Contains(pair(sent, stored, equalRoughly, respelled), unpaired)
	case string:
		if stored, ok := stored.(string); ok && respelledText(sent, stored) {
			return true
		}
	}
	return sameNumber(sent, stored)
}

func equalRoughly(a, b any) bool { return equal(a, b, sameInstantRoughly) }

func respelledObject(sent, stored map[string]any) bool {
	for name, value := range sent {
		if !respelled(value, stored[name]) {
			return false
		}
	}
	return true
}

func isBlank(v any) bool {
	switch v := v.(type) {
	case string:
		return strings.TrimSpace(v) == ""
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return v == nil
}

func respelledText(sent, stored string) bool {
	if respelledTime(sent, stored) {
		return true
	}
	sent = tidy(sent)
	stored = tidy(stored)
	switch {
	case sent == stored:
		return true
	case sent == "" || stored == "":
		return false
	case strings.ReplaceAll(sent, " ", "") == stored, strings.ReplaceAll(stored, " ", "") == sent:
		return true // As with a phone number. Spaces that have only moved may change the meaning.
	}
	sent = strings.TrimSuffix(sent, "/")
	stored = strings.TrimSuffix(stored, "/")
	return stored == sent || stored == "https://"+sent || stored == "http://"+sent
}

// tidy returns text in one letter case, with single spaces between its words.
func tidy(text string) string {
	words := strings.Fields(norm.NFC.String(text))
	return strings.Map(foldCase, strings.Join(words, " "))
}

func foldCase(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// Fold returns what is left of a key under any likely rewriting: its letters and digits,
// in one case, without accents or a URL's scheme. Keys that fold alike are near each other.
// It is "" only for a value that cannot be a key: one that is empty, or is no string or number.
func Fold(key json.RawMessage) string {
	if !IsText(key) && !IsNumber(key) {
		return ""
	}
	text := canonicalText(Plain(key))
	letters := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			return foldCase(r)
		}
		return -1
	}, norm.NFKD.String(scheme.ReplaceAllString(text, "")))
	return cmp.Or(plainLetters.Replace(letters), text)
}

var scheme = regexp.MustCompile(`^(?i:https?)://`)

// plainLetters respells the Latin letters that Unicode does not split into a letter and an accent.
var plainLetters = strings.NewReplacer("ł", "l", "đ", "d", "ø", "o", "ß", "ss", "æ", "ae", "œ", "oe")

// Canonical returns one spelling of a value, for hashing. Null, absent and empty text
// are alike in it, as they are in a cell.
func Canonical(value json.RawMessage) json.RawMessage { return encode(canonicalValue(decode(value))) }

func canonicalValue(v any) any {
	switch v := v.(type) {
	case json.Number:
		return strictjson.Decimal(string(v))
	case string:
		if v == "" {
			return nil
		}
		return canonicalText(v)
	case []any:
		for i, element := range v {
			v[i] = canonicalValue(element)
		}
	case map[string]any:
		for name, value := range v {
			v[name] = canonicalValue(value)
			if v[name] == nil {
				delete(v, name)
			}
		}
	}
	return v
}

// unpaired is the partner of an element that has none.
const unpaired = -1

// pair returns, for each element of a, the index of its partner in b. Each test pairs
// what the earlier ones have left, and tries the element in the same place first.
func pair[E any](a, b []E, tests ...func(a, b E) bool) []int {
	partners := slices.Repeat([]int{unpaired}, len(a))
	taken := make([]bool, len(b))
	try := func(i, j int, test func(a, b E) bool) {
		if partners[i] == unpaired && !taken[j] && test(a[i], b[j]) {
			partners[i] = j
			taken[j] = true
		}
	}
	for _, test := range tests {
		for i := range min(len(a), len(b)) {
			try(i, i, test)
		}
		for i := range a {
			for j := 0; j < len(b) && partners[i] == unpaired; j++ {
				try(i, j, test)
			}
		}
	}
	return partners
}
