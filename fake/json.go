package fake

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body)) // The writer is a response, which cannot fail.
}

// encode returns the JSON of one of this package's own values, or of a [Record].
func encode(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic("fake: " + err.Error())
	}
	return data
}

// object is a JSON object whose values keep their text, and so their precision.
type object map[string]json.RawMessage

var errNotObject = errors.New("not a JSON object")

func parseObject(data []byte) (object, error) {
	var o object
	if json.Unmarshal(data, &o) != nil || o == nil {
		return nil, errNotObject
	}
	return o, nil
}

// decode returns value as a T, or the zero T if it is missing or something else.
func decode[T any](value json.RawMessage) T {
	var v T
	_ = json.Unmarshal(value, &v)
	return v
}

func absent(value json.RawMessage) bool {
	return value == nil || string(value) == "null"
}

// plain returns a string's text, or any other value as it was written.
func plain(value json.RawMessage) string {
	if len(value) > 0 && value[0] == '"' {
		return decode[string](value)
	}
	return string(value)
}

// readObject parses a request's body, or responds with 400.
func readObject(w http.ResponseWriter, body io.Reader) (object, bool) {
	data, _ := io.ReadAll(body) // It is in memory.
	fields, err := parseObject(data)
	if err != nil {
		harborError{Message: "The body is not a JSON object."}.write(w, http.StatusBadRequest)
	}
	return fields, err == nil
}

func writeItems(w http.ResponseWriter, items []json.RawMessage) {
	writeJSON(w, http.StatusOK, map[string][]json.RawMessage{"items": items})
}

// encodeSeeds returns the JSON of values, if every one is an object.
func encodeSeeds(values []any) ([]json.RawMessage, error) {
	encoded := make([]json.RawMessage, len(values))
	for i, v := range values {
		data, err := json.Marshal(v)
		if err == nil {
			_, err = parseObject(data)
		}
		if err != nil {
			return nil, fmt.Errorf("fake: seed %d of %d (%T): %w", i+1, len(values), v, err)
		}
		encoded[i] = data
	}
	return encoded, nil
}

// record decodes o for the user. A nil object gives a nil Record.
func (o object) record() (r Record) {
	dec := json.NewDecoder(bytes.NewReader(encode(o)))
	dec.UseNumber()
	_ = dec.Decode(&r) // It has just been encoded.
	return r
}

// takeString moves a required string out of o.
func (o object) takeString(name string, to *string) *harborError {
	if json.Unmarshal(o[name], to) != nil || *to == "" {
		return invalid(name, "required", 0)
	}
	delete(o, name)
	return nil
}

// leftOver refuses a field that remains in o.
func (o object) leftOver() *harborError {
	for name := range o {
		return invalid(name, "unknown", 0)
	}
	return nil
}
