package calls

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const maxIDBytes = 1024

// fields are a call's members. One that is null is nil.
type fields map[string]json.RawMessage

// fieldsOf splits up a valid JSON value. Decoding into a struct would overlook a
// repeated field, and mend invalid UTF-8 in silence.
func fieldsOf(text json.RawMessage) (fields, error) {
	if err := checkUTF8(text); err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	if first, _ := dec.Token(); first != json.Delim('{') {
		return nil, errors.New(`a call must be a JSON object, such as {"method": "GET", "path": "/v1/pages"}`)
	}
	f := fields{}
	for dec.More() {
		token, _ := dec.Token() // Valid JSON gives no error, here or below.
		name, _ := token.(string)
		var value json.RawMessage
		_ = dec.Decode(&value)
		if !slices.Contains([]string{"method", "path", "body", "id"}, name) {
			return nil, fmt.Errorf(`unknown field %s: a call has "method", "path", "body" and "id"`, quote(name))
		}
		if _, repeated := f[name]; repeated {
			return nil, fmt.Errorf("%q is given twice", name)
		}
		if string(value) == "null" {
			value = nil
		}
		f[name] = value
	}
	return f, nil
}

// text returns a required string.
func (f fields) text(name string) (s string, err error) {
	if f[name] == nil {
		return "", fmt.Errorf("%q is missing", name)
	}
	if json.Unmarshal(f[name], &s) != nil {
		return "", fmt.Errorf("%q must be a string", name)
	}
	return s, nil
}

// id returns the optional id. A number is the same id as the string of its digits.
func (f fields) id() (id string, err error) {
	var number json.Number
	switch {
	case f["id"] == nil:
		return "", nil
	case json.Unmarshal(f["id"], &id) == nil:
	case json.Unmarshal(f["id"], &number) == nil:
		id = number.String()
	default:
		return "", errors.New(`"id" must be a string or a number`)
	}
	if id == "" || len(id) > maxIDBytes {
		return "", fmt.Errorf(`"id" has %d bytes; it must have from 1 to %d`, len(id), maxIDBytes)
	}
	return id, nil
}
