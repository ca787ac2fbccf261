// Package strictjson reads JSON that people wrote. Decoding into a struct
// or a map would overlook a repeated field, match names in any case, round large
// numbers and replace invalid UTF-8, all in silence.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf8"
)

// Why a value is refused.
var (
	ErrNotUTF8   = errors.New("the text is not UTF-8: save it in that encoding")
	ErrNotObject = errors.New("it must be a JSON object")
)

// An Object holds the fields of a JSON object that have yet to be taken.
type Object struct {
	// Repeated lists each name that came again. Its last value counts.
	Repeated []string

	names  []string
	values map[string]json.RawMessage
}

// Split returns the fields of value, which must be valid JSON, as a
// [json.RawMessage] is once it has been decoded into.
func Split(value json.RawMessage) (Object, error) {
	if !utf8.Valid(value) {
		return Object{}, ErrNotUTF8
	}
	dec := json.NewDecoder(bytes.NewReader(value))
	first, _ := dec.Token()
	if first != json.Delim('{') {
		return Object{}, ErrNotObject
	}
	o := Object{values: map[string]json.RawMessage{}}
	for dec.More() {
		token, _ := dec.Token() // If this fails, so does Decode.
		name, _ := token.(string)
		var field json.RawMessage
		if err := dec.Decode(&field); err != nil {
			return Object{}, err
		}
		if o.values[name] != nil {
			o.Repeated = append(o.Repeated, name)
		} else {
			o.names = append(o.names, name)
		}
		o.values[name] = field
	}
	return o, nil
}

// Take removes a field and returns its value, which is nil if it is absent or null.
func (o Object) Take(name string) json.RawMessage {
	value := o.values[name]
	delete(o.values, name)
	if string(value) == "null" {
		return nil
	}
	return value
}

// Names lists the fields that have not been taken, in the order of the text.
func (o Object) Names() []string {
	return slices.DeleteFunc(slices.Clone(o.names), func(name string) bool { return o.values[name] == nil })
}

// Decode is [json.Unmarshal], except that a number in an interface keeps every digit.
func Decode(text []byte, dst any) error {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(dst); err != nil {
		return err
	}
	if len(bytes.TrimSpace(text[dec.InputOffset():])) > 0 {
		return errors.New("more text follows the JSON value")
	}
	return nil
}
