package record

import (
	"bytes"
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
	var names spelling
	names.learn(decode(stored))
	before = names.apply(before, shape)
	after = names.apply(after, shape)
	if fields := Parse(after); IsZeroID(fields[idField]) {
		fields.Set(Path{idField}, Parse(before)[idField])
		after = Encode(fields)
	}
	overlaid := Overlay("", stored, before, after, anyCase{shape})
	e := editBetween(Parse(stored), Parse(asWritten(overlaid.Value, before, after)))
	e.Lost = overlaid.Lost
	return e
}

// asWritten corrects an overlaid value in two ways. [Overlay] takes a new spelling for no change,
// as a spreadsheet respells by itself, but a program that changes a line end or a time's zone
// means it. And a time that was set to zero is cleared with null, and not set to the year 1.
func asWritten(overlaid, before, after json.RawMessage) json.RawMessage {
	switch {
	case bytes.Equal(before, after):
		return overlaid
	case IsObject(overlaid) && IsObject(after):
		fields := Parse(overlaid)
		old := Parse(before)
		changed := Parse(after)
		for _, name := range Names(old, changed) {
			fields.Set(Path{name}, asWritten(fields[name], old[name], changed[name]))
		}
		return Encode(fields)
	case IsList(overlaid) && IsList(after):
		list := elements(overlaid)
		old := elements(before)
		changed := elements(after)
		for i, origin := range pairWithOrigins(changed, old) {
			if origin != unpaired && i < len(list) {
				list[i] = asWritten(list[i], old[origin], changed[i])
			}
		}
		return Encode(list)
	case IsZeroTime(overlaid) && IsTime(before):
		return Null
	case after != nil && Identical(before, after):
		return after
	}
	return overlaid
}

// IsZeroID reports whether an id is absent, or is what a Go value has until the server gives it one.
func IsZeroID(id json.RawMessage) bool {
	text := Plain(id)
	return text == "" || text == "0"
}

func editBetween(stored, wanted Fields) Edit {
	e := Edit{Whole: wanted, Changed: Fields{}, stored: stored}
	for _, name := range Names(stored, wanted) {
		if isUnchanged(stored[name], wanted[name]) {
			continue
		}
		e.Changed[name] = wanted[name]
		if wanted[name] == nil {
			e.Changed[name] = Null
		}
	}
	return e
}

// isUnchanged reports whether a field needs no write. A null for one that the server does
// not show needs one, as that is how a password is cleared.
func isUnchanged(stored, wanted json.RawMessage) bool {
	if stored == nil {
		return wanted == nil
	}
	return reflect.DeepEqual(decode(stored), decode(wanted))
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

// A spelling has the names that the server uses at one place in a record, and below it.
// The elements of a list count as one place, so a new element is spelled like the others.
type spelling struct {
	fields map[string]*spelling
}

func (s *spelling) learn(value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			s.learn(element)
		}
	case map[string]any:
		if s.fields == nil {
			s.fields = map[string]*spelling{}
		}
		for name, inner := range value {
			if s.fields[name] == nil {
				s.fields[name] = new(spelling)
			}
			s.fields[name].learn(inner)
		}
	}
}

// apply respells the names of the structs in value. The keys of a map stay as they are.
func (s *spelling) apply(value json.RawMessage, shape Shape) json.RawMessage {
	switch {
	case s == nil || s.fields == nil:
		return value
	case IsList(value):
		list := elements(value)
		for i, element := range list {
			list[i] = s.apply(element, shape.Element())
		}
		return Encode(list)
	case IsObject(value):
		return Encode(s.applyToFields(Parse(value), shape))
	}
	return value
}

func (s *spelling) applyToFields(fields Fields, shape Shape) Fields {
	own := structFields(shape)
	isFree := func(theirs string) bool { return own[theirs] == nil }
	respelled := Fields{}
	for name, value := range fields {
		inner := fieldOf(shape, name)
		if own != nil && s.fields[name] == nil {
			name = inOtherCase(name, s.fields, isFree)
		}
		respelled[name] = s.fields[name].apply(value, inner)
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
