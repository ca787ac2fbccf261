package sheet

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harborkit/harborkit/internal/plain"
)

// lineEnds makes each kind of line end a line feed. CR CR LF is what a script on Windows often writes.
var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decodeText returns data as UTF-8 with plain line ends. A byte order mark
// overrides the encoding that is named.
func decodeText(data []byte, name string) (string, error) {
	encoding, err := htmlindex.Get(cmp.Or(name, "UTF-8"))
	if err != nil {
		return "", plain.Errorf("there is no encoding %s: %s takes names such as windows-1252, shift_jis and utf-16le",
			plain.Quote(name), plain.Option("Options.Encoding"))
	}
	var decoded strings.Builder
	decoded.Grow(len(data))
	_, err = io.Copy(&decoded, transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(encoding.NewDecoder())))
	text := decoded.String()

	// A decoder puts U+FFFD for what it cannot read, and UTF-16 taken for bytes is full of NULs.
	const replacement = "\ufffd"
	isReplaced := strings.Count(text, replacement) > bytes.Count(data, []byte(replacement))
	if err != nil || isReplaced || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", encodingError(data, text, name)
	}
	if strings.Contains(text, "\r") {
		text = lineEnds.Replace(text)
	}
	return text, nil
}

// encodingError says where data failed to decode as text.
func encodingError(data []byte, text, name string) error {
	before := text[:max(0, strings.IndexAny(text, "\x00\ufffd"))]
	line := 1 + strings.Count(lineEnds.Replace(before), "\n")
	if name == "" && bytes.HasPrefix(data, []byte(before)) && !bytes.Contains(data, []byte{0}) {
		return offerEncodings(line, data, len(before))
	}
	return plain.Errorf("line %d is not %s text, or has a NUL: save the file as UTF-8, or name its encoding with %s",
		line, cmp.Or(name, "UTF-8"), plain.Option("Options.Encoding"))
}

// offerEncodings shows the part of a line around an offset in the two likeliest encodings.
// Nearly any bytes are valid in both, so only a reader can tell which is right.
func offerEncodings(line int, data []byte, offset int) error {
	const reach = 30
	start := max(offset-reach, bytes.LastIndexAny(data[:offset], "\r\n")+1)
	part := data[start:min(len(data), offset+reach)]
	if end := bytes.IndexAny(part, "\r\n"); end >= 0 {
		part = part[:end]
	}
	central, _ := charmap.Windows1250.NewDecoder().Bytes(part) // These decoders cannot fail.
	western, _ := charmap.Windows1252.NewDecoder().Bytes(part)
	return plain.Errorf("line %d is not UTF-8: it reads %s in windows-1250, and %s in windows-1252; name the right encoding with %s, or save the file as UTF-8",
		line, plain.Quote(string(central)), plain.Quote(string(western)), plain.Option("Options.Encoding"))
}
