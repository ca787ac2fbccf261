package record

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// An Edit is a change to one record, in the forms that a request needs.
type Edit struct {
	// Whole is the record as it is to be, for a PUT.
	Whole Fields
	// Changed has the top-level fields that differ, for a PATCH. One that is removed is null.
	Changed Fields
	// Lost is [Overlaid.Lost]. Unless it is empty, the edit must not be sent.
	Lost []string

	stored Fields
}

// NewEdit lays over a stored record the changes between two encodings of a Go value that
// was read from it. A struct's fields take the letter case that the server gives them,
// as encoding/json reads them in any case. An id that was emptied is left alone.
func NewEdit(stored, before, after json.RawMessage, shape Shape, idField string) Edit {
	before = inServersCase(before, []json.RawMessage{stored}, shape)
	after = inServersCase(after, []json.RawMessage{stored}, shape)
	if fields := Parse(after); IsZeroID(fields[idField]) {
		fields.Set(Path{idField}, Parse(before)[idField])
		after = Encode(fields)
	}
	overlaid := Overlay("", stored, before, after, anyCase{shape})
	e := editBetween(Parse(stored), Parse(overlaid.Value))
	e.Lost = overlaid.Lost
	return e
}

// IsZeroID reports whether an id is absent, or is what a Go value has until the server gives it one.
func IsZeroID(id json.RawMessage) bool {
	text := Plain(id)
	return text == "" || text == "0"
}

func editBetween(stored, wanted Fields) Edit {
	e := Edit{Whole: wanted, Changed: Fields{}, stored: stored}
	for _, name := range Names(stored, wanted) {
		if Identical(stored[name], wanted[name]) {
			continue
		}
		e.Changed[name] = wanted[name]
		if wanted[name] == nil {
			e.Changed[name] = Null
		}
	}
	return e
}

// Leftovers returns the keys that e removes and that result, the record after e was
// sent, still has. A server whose PATCH merges objects (RFC 7396) keeps them all.
func (e Edit) Leftovers(result json.RawMessage) []Path {
	return leftovers(nil, e.stored, e.Whole, Parse(result))
}

func leftovers(at Path, stored, wanted, result Fields) (paths []Path) {
	for _, name := range Names(stored) {
		old := stored[name]
		switch {
		case IsObject(old) && IsObject(wanted[name]):
			paths = append(paths, leftovers(at.Child(name), Parse(old), Parse(wanted[name]), Parse(result[name]))...)
		case wanted[name] == nil && !IsNull(old) && Equal(old, result[name]):
			paths = append(paths, at.Child(name))
		}
	}
	return paths
}

// Clearing returns the edit that sets keys of a stored record to null.
func Clearing(stored json.RawMessage, keys []Path) Edit {
	wanted := Parse(stored)
	for _, key := range keys {
		wanted.Set(key, Null)
	}
	return editBetween(Parse(stored), wanted)
}

// inServersCase respells the names of the structs in value as the examples spell them.
// The examples are the server's values at the same place: several, inside a list.
func inServersCase(value json.RawMessage, examples []json.RawMessage, shape Shape) json.RawMessage {
	switch {
	case IsList(value):
		var inner []json.RawMessage
		for _, example := range examples {
			inner = append(inner, elements(example)...)
		}
		return Encode(elementsInServersCase(elements(value), inner, shape.Element()))
	case IsObject(value):
		return Encode(fieldsInServersCase(Parse(value), examples, shape))
	}
	return value
}

func elementsInServersCase(list, examples []json.RawMessage, shape Shape) []json.RawMessage {
	const enough = 100 // It bounds the work on a long list.
	examples = examples[:min(len(examples), enough)]
	for i, element := range list {
		list[i] = inServersCase(element, examples, shape)
	}
	return list
}

func fieldsInServersCase(fields Fields, examples []json.RawMessage, shape Shape) Fields {
	examplesOf := map[string][]json.RawMessage{}
	for _, example := range examples {
		for name, value := range Parse(example) {
			examplesOf[name] = append(examplesOf[name], value)
		}
	}
	own := structFields(shape)
	respelled := Fields{}
	for name, value := range fields {
		inner := fieldOf(shape, name)
		if own != nil && examplesOf[name] == nil {
			name = inOtherCase(name, examplesOf, func(theirs string) bool { return own[theirs] == nil })
		}
		respelled[name] = inServersCase(value, examplesOf[name], inner)
	}
	return respelled
}

// inOtherCase returns the first key of m that is name in any letter case and is free, or else name.
func inOtherCase[V any](name string, m map[string]V, isFree func(string) bool) string {
	var found []string
	for other := range m {
		if strings.EqualFold(other, name) && isFree(other) {
			found = append(found, other)
		}
	}
	if found == nil {
		return name
	}
	return slices.Min(found)
}

// structFields returns the fields of a shape by their JSON names, or nil if it is not a struct's.
func structFields(shape Shape) map[string]Shape {
	s, ok := shape.(*typeShape)
	if !ok || s.inner.Kind() != reflect.Struct || s.encodesItself() {
		return nil
	}
	return s.fields()
}

// anyCase is a shape that finds a struct's field in any letter case.
type anyCase struct{ Shape }

func (s anyCase) Field(name string) Shape {
	field := s.Shape.Field(name)
	if field == nil {
		own := structFields(s.Shape)
		field = own[inOtherCase(name, own, func(string) bool { return true })]
	}
	if field == nil {
		return nil
	}
	return anyCase{field}
}

func (s anyCase) Element() Shape { return anyCase{s.Shape.Element()} }
