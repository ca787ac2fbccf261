package plain

import (
	"bytes"
	"encoding/json"
	"fmt"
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
func IndentJSON(text []byte) []byte {
	var indented bytes.Buffer
	_ = json.Indent(&indented, bytes.TrimSpace(text), "", "  ") // It is valid.
	return append(escape(indented.Bytes()), '\n')
}

// escape makes JSON safe for a terminal. Controls above U+0020 can only be in its
// strings, where an escape stands for the same character.
func escape(text []byte) []byte {
	safe := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r > '~' && isControl(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}
