// Package record compares and combines JSON records. It takes and returns values, and
// makes no request.
//
//   - [Equal] tells whether two values mean the same, and [Respelled] whether a server
//     that was sent one has merely tidied it into the other.
//   - [Overlay] lays a user's changes over the server's value, and keeps what the user's
//     type or file cannot hold. A [Shape] says what that is.
//   - [Lookup] decides whether a create that lost its response has arrived.
package record

import (
	"bytes"
	"encoding/json"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// Fields are those of a JSON object. Their values keep their text, and so every digit.
type Fields map[string]json.RawMessage

// Parse returns the fields of an object, or nil for anything else.
func Parse(data []byte) (f Fields) {
	if json.Unmarshal(data, &f) != nil {
		return nil
	}
	return f
}

// Text returns an id or a key: a string's text, or a number as it was written. It
// is "" if the field is absent or of another kind.
func (f Fields) Text(name string) string {
	switch v := decode(f[name]).(type) {
	case string:
		return v
	case json.Number:
		return string(v)
	}
	return ""
}

// decode returns JSON as maps, slices and scalars, and an absent value as nil.
func decode(value json.RawMessage) (v any) {
	switch { // Most values need no Decoder, which costs several times as much.
	case IsNull(value):
	case IsNumber(value):
		return json.Number(bytes.TrimSpace(value))
	case !IsText(value):
		_ = strictjson.Decode(value, &v)
	case len(value) >= 2 && !bytes.ContainsRune(value, '\\'):
		return string(value[1 : len(value)-1])
	default:
		_ = json.Unmarshal(value, &v)
	}
	return v
}
