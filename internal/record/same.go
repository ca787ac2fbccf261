package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// Rewritten reports whether a server that holds the listed keys may have made stored of
// sent, which is near it. One that keeps every kind of character in sent had no cause
// to change more than its ends, so there stored is another record's key.
func Rewritten(sent, stored string, listed []string) bool {
	if canonical(strings.Trim(sent, " /")) == canonical(strings.Trim(stored, " /")) {
		return true
	}
	kind := func(r rune) rune {
		switch {
		case unicode.IsUpper(r):
			return 'A'
		case unicode.IsLower(r):
			return 'a'
		}
		return r
	}
	kept := strings.Map(kind, strings.Join(listed, ""))
	return strings.ContainsFunc(sent, func(r rune) bool { return !strings.ContainsRune(kept, kind(r)) })
}

// Same reports whether a server that was sent one value may have stored it as the other:
//
//   - Text may differ in case, spaces and punctuation, unless that changes a number in it.
//   - A number, a time or a truth value may be spelled otherwise, or in quotes.
//   - An object may have gained fields.
//   - An empty value, zero or false may be stored as null, or not at all, and the reverse.
func Same(sent, stored json.RawMessage) bool { return same(decode(sent), decode(stored)) }

func same(sent, stored any) bool {
	if sent == nil || stored == nil {
		return isZero(sent) && isZero(stored)
	}
	switch sent := sent.(type) {
	case map[string]any:
		stored, ok := stored.(map[string]any)
		for name, value := range sent {
			ok = ok && same(value, stored[name])
		}
		return ok
	case []any:
		stored, ok := stored.([]any)
		return ok && slices.EqualFunc(sent, stored, same)
	}
	switch stored.(type) {
	case map[string]any, []any:
		return false
	case json.Number:
		return canonical(asNumber(sent)) == canonical(stored)
	}
	if _, ok := sent.(json.Number); ok {
		return canonical(sent) == canonical(asNumber(stored))
	}
	return simplify(canonical(sent)) == simplify(canonical(stored))
}

func isZero(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	case json.Number:
		return canonical(v) == "0"
	}
	return v == nil || v == "" || v == false
}

// asNumber returns the number that a string holds, and any other value as it is.
func asNumber(v any) any {
	if text, ok := v.(string); ok {
		if n, ok := decode([]byte(text)).(json.Number); ok {
			return n
		}
	}
	return v
}

// canonical returns a scalar as text, with one spelling for each number and each time.
func canonical(v any) string {
	switch v := v.(type) {
	case json.Number:
		return strictjson.Decimal(string(v))
	case string:
		if t, err := time.Parse(time.RFC3339, v); err == nil {
			return t.UTC().Format(time.RFC3339Nano)
		}
	}
	return fmt.Sprint(v)
}

// simplify drops case, spaces and punctuation. It keeps a break between two digits,
// and a leading minus, so that 1-11 is not 11-1, nor -5 5.
func simplify(text string) string {
	var b strings.Builder
	var last rune // the last that was kept
	gap := false  // something has been dropped since
	for _, r := range norm.NFC.String(text) {
		if unicode.IsSpace(r) || unicode.IsPunct(r) {
			gap = true
			continue
		}
		if gap && unicode.IsDigit(r) && (unicode.IsDigit(last) || last == 0 && text[0] == '-') {
			b.WriteByte('-')
		}
		b.WriteRune(foldCase(r))
		last, gap = r, false
	}
	return cmp.Or(b.String(), strings.TrimSpace(text))
}
