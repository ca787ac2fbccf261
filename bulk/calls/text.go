package calls

import (
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// ReadBody returns the text of one call's body, whose encoding and limit are as
// for a call in [Read]. It does not check that the text is JSON.
func ReadBody(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(decoded(r), maxCallBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxCallBytes:
		return nil, fmt.Errorf("the body is longer than the limit of %d MiB", maxCallBytes>>20)
	case !utf8.Valid(text):
		return text, strictjson.ErrNotUTF8
	}
	return text, nil
}

// decoded drops a byte order mark, and turns what it marks as UTF-16 into UTF-8.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
