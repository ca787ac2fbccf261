// Package safejson writes JSON that cannot drive a terminal, and means the same.
package safejson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Line encodes v on one line, which ends in a line break.
func Line(v any) ([]byte, error) { return encode(v, "") }

// Indented encodes v for people to read.
func Indented(v any) ([]byte, error) { return encode(v, "  ") }

func encode(v any, indent string) ([]byte, error) {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	// The encoder escapes controls only below U+0020. Those above can only be in
	// strings, where an escape stands for the same character.
	safe := make([]byte, 0, text.Len())
	for _, r := range text.String() {
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe, nil
}
