package sheet

import (
	"bytes"
	"cmp"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harborkit/harborkit/internal/plain"
)

var lineEnd = regexp.MustCompile(`\r+\n|\r`)

// decodeText returns data as UTF-8 with plain line ends. A byte order mark
// overrides the encoding that is named.
func decodeText(data []byte, name string) ([]byte, error) {
	name = cmp.Or(name, "UTF-8")
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return nil, plain.Errorf("there is no encoding %s: %s takes names such as windows-1252, shift_jis and utf-16le",
			quote(name), plain.Option("Options.Encoding"))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), data)
	// A decoder puts U+FFFD for what it cannot read, and UTF-16 taken for bytes is full of NULs.
	replacement := []byte(string(utf8.RuneError))
	if err != nil || !utf8.Valid(text) || bytes.Contains(text, []byte{0}) || bytes.Count(text, replacement) > bytes.Count(data, replacement) {
		row := 1 + bytes.Count(text[:max(0, bytes.IndexAny(text, "\x00\ufffd"))], []byte("\n"))
		return nil, plain.Errorf("line %d is not %s text, or has a NUL: save the file as UTF-8, or name its encoding with %s, such as windows-1252",
			row, name, plain.Option("Options.Encoding"))
	}
	if bytes.Contains(text, []byte("\r")) {
		text = lineEnd.ReplaceAll(text, []byte("\n"))
	}
	return text, nil
}
