package record

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// Null is JSON's.
var Null = json.RawMessage("null")

// IsNull reports whether a value is null or absent.
func IsNull(value json.RawMessage) bool { return len(value) == 0 || value[0] == 'n' }

// IsEmpty reports whether a cell that showed the value would be empty.
func IsEmpty(value json.RawMessage) bool { return IsNull(value) || string(value) == `""` }

// IsNumber reports whether a value is a number.
func IsNumber(value json.RawMessage) bool {
	return len(value) > 0 && (value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}

// Plain returns a string's text, a number in its one spelling, other JSON as it is, and "" for null.
func Plain(value json.RawMessage) string {
	switch {
	case IsNull(value):
		return ""
	case IsNumber(value):
		return strictjson.Decimal(string(value))
	case value[0] == '"':
		text, _ := decode(value).(string)
		return text
	}
	return string(value)
}

// Key is [Plain] less the space around it, which nobody sees in a cell.
func Key(value json.RawMessage) string { return strings.TrimSpace(Plain(value)) }

// Encode returns the JSON of a string or of fields, with text in any script left readable.
func Encode[T string | Fields](v T) json.RawMessage { return encode(v) }

// Readable returns valid JSON on one line, without the escapes that hide text in other scripts.
func Readable(value json.RawMessage) json.RawMessage { return encode(decode(value)) }

func encode(v any) json.RawMessage {
	line, _ := plain.JSONLine(v) // Strings and JSON that has been parsed cannot fail.
	return bytes.TrimSuffix(line, []byte("\n"))
}

// Equal reports whether two values mean the same. An absent one is null, and CRLF is
// LF, as a file does not keep the kind of line end.
func Equal(a, b json.RawMessage) bool {
	if IsNumber(a) && IsNumber(b) && !bytes.Equal(a, b) {
		return Plain(a) == Plain(b)
	}
	return bytes.Equal(a, b) || IsNull(a) == IsNull(b) && equal(decode(a), decode(b))
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
	case json.Number:
		b, ok := b.(json.Number)
		return ok && canonical(a) == canonical(b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	}
	return a == b
}
