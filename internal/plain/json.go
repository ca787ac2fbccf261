package plain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// JSONLine encodes v on one line, which ends in a line break and cannot drive a terminal.
func JSONLine(v any) ([]byte, error) {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return escape(text.Bytes()), nil
}

// IndentJSON lays out valid JSON for people to read, and ends it in a line break.
// Indentation grows with the square of the nesting, so text that it would swell
// out of proportion keeps the layout that it has.
func IndentJSON(text []byte) []byte {
	const indent, allowance, growth = "  ", 64 << 10, 4
	text = bytes.TrimSpace(text)
	var indented bytes.Buffer
	if indents(text)*int64(len(indent)) <= allowance+growth*int64(len(text)) && json.Indent(&indented, text, "", indent) == nil {
		text = indented.Bytes()
	}
	return append(escape(text), '\n')
}

// indents returns an upper bound on the sum of the depths of text's lines, once it is indented.
func indents(text []byte) (sum int64) {
	var depth int64
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			sum += 2 * depth // for its first line and its last
		case c == ']' || c == '}':
			depth--
		case c == ',':
			sum += depth
		}
	}
	return sum
}

// escape makes valid JSON safe. Controls above U+0020 can only be in its strings,
// where an escape stands for the same character, and a carriage return only outside them.
func escape(text []byte) []byte {
	safe := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		switch {
		case r > '~' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			safe = fmt.Appendf(safe, `\u%04x`, r)
		case r != '\r':
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}
