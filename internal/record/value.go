package record

import (
	"bytes"
	"encoding/json"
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

// IsBlank reports whether a value holds nothing: it is null, spaces, an empty list or an empty object.
func IsBlank(value json.RawMessage) bool {
	if IsEmpty(value) {
		return true
	}
	return (IsText(value) || IsList(value) || IsObject(value)) && isBlank(decode(value))
}

// IsNumber reports whether a value is a number.
func IsNumber(value json.RawMessage) bool {
	return len(value) > 0 && (value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}

// IsObject reports whether a value is an object.
func IsObject(value json.RawMessage) bool { return len(value) > 0 && value[0] == '{' }

// IsList reports whether a value is a list.
func IsList(value json.RawMessage) bool { return len(value) > 0 && value[0] == '[' }

// IsText reports whether a value is a string.
func IsText(value json.RawMessage) bool { return len(value) > 0 && value[0] == '"' }

// Plain returns a string's text, a number in its one spelling, other JSON as it is, and "" for null.
func Plain(value json.RawMessage) string {
	switch {
	case IsNull(value):
		return ""
	case IsNumber(value):
		return strictjson.Decimal(string(value))
	case IsText(value):
		text, _ := decode(value).(string)
		return text
	}
	return string(value)
}

// Key is [Plain] less the space around it, which nobody sees in a cell.
func Key(value json.RawMessage) string { return strings.TrimSpace(Plain(value)) }

// Encode returns the JSON of a string, an object or a list, with text in any script left readable.
func Encode[T string | Fields | []json.RawMessage](v T) json.RawMessage { return encode(v) }

// Readable returns valid JSON on one line, without the escapes that hide text in other scripts.
func Readable(value json.RawMessage) json.RawMessage { return encode(decode(value)) }

func encode(v any) json.RawMessage {
	line, _ := plain.JSONLine(v) // Strings and JSON that has been parsed cannot fail.
	return bytes.TrimSuffix(line, []byte("\n"))
}
