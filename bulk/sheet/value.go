package sheet

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// A kind is the type of a value or a column, spelled as in a header's suffix.
type kind string

const (
	kindNone   kind = "" // null, absent, or not known yet
	kindText   kind = "text"
	kindNumber kind = "number"
	kindBool   kind = "bool"
	kindJSON   kind = "json"

	// The values of these columns are text.
	kindDate kind = "date"
	kindURL  kind = "url"
)

var null = json.RawMessage("null")

func kindOf(value json.RawMessage) kind {
	if len(value) == 0 {
		return kindNone
	}
	switch value[0] {
	case 'n':
		return kindNone
	case '"':
		return kindText
	case 't', 'f':
		return kindBool
	case '{', '[':
		return kindJSON
	}
	return kindNumber
}

// with returns the kind of a column that holds values of both kinds.
func (k kind) with(other kind) kind {
	switch {
	case k == kindNone:
		return other
	case other == kindNone || other == k:
		return k
	}
	return kindJSON
}

// hasValue reports whether a cell that showed value would not be empty.
func hasValue(value json.RawMessage) bool { return kindOf(value) != kindNone && string(value) != `""` }

// textOf returns a string's text, a number in its one spelling, other JSON as it is, and "" for null.
func textOf(value json.RawMessage) (text string) {
	switch kindOf(value) {
	case kindNone:
		return ""
	case kindText:
		if !bytes.Contains(value, []byte(`\`)) {
			return string(value[1 : len(value)-1])
		}
		_ = json.Unmarshal(value, &text) // It is a string.
		return text
	case kindNumber:
		return strictjson.Decimal(string(value))
	}
	return string(value)
}

// encode returns the JSON of a string or of decoded JSON, with text in any script left readable.
func encode[T any](v T) json.RawMessage {
	line, _ := plain.JSONLine(v) // Those cannot fail.
	return bytes.TrimSuffix(line, []byte("\n"))
}

// decode returns valid JSON as maps, slices and scalars, and an absent value as nil.
func decode(value json.RawMessage) (v any) {
	_ = strictjson.Decode(value, &v)
	return v
}

// equal reports whether two values mean the same. An absent one is null, and CRLF is LF.
func equal(a, b json.RawMessage) bool {
	switch k := kindOf(a); {
	case bytes.Equal(a, b):
		return true
	case k != kindOf(b):
		return false
	case k == kindJSON:
		return equalDecoded(decode(a), decode(b))
	}
	return equalText(textOf(a), textOf(b))
}

// equalText overlooks the kind of line end, which a file does not keep.
func equalText(a, b string) bool {
	return strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
}

func equalDecoded(a, b any) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && equalText(a, b)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && strictjson.Decimal(string(a)) == strictjson.Decimal(string(b))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equalDecoded)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equalDecoded)
	}
	return a == b
}
