package sheet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// A survey is what the listed records show of their fields, by name. The objects in one
// field have a survey of their own.
type survey map[string]*listedField

// A listedField is what the listed records show of one field.
type listedField struct {
	kind       kind // of its values other than text
	hasDates   bool // some values are dates or times in ISO 8601
	hasSpace   bool // and some of those have a space in place of the T
	hasDayZero bool // or are the number 0 shown as a date
	hasText    bool // some are other text

	objects []json.RawMessage // the values that are objects
	inner   survey            // of those objects, once a header has led into them
}

func (s survey) add(fields record.Fields) {
	for name, value := range fields {
		if s[name] == nil {
			s[name] = &listedField{}
		}
		s[name].add(value)
	}
}

func (s survey) has(name string) bool { return s[name] != nil }

// spelling returns the listed field that has a name, in any letter case, or "".
func (s survey) spelling(name string) (string, error) {
	if s.has(name) {
		return name, nil
	}
	var similar []string
	for listed := range s {
		if strings.EqualFold(listed, name) {
			similar = append(similar, listed)
		}
	}
	switch len(similar) {
	case 0:
		return "", nil
	case 1:
		return similar[0], nil
	}
	slices.Sort(similar)
	return "", fmt.Errorf("it could be the listed field %s: spell it as one of them", plain.QuoteAll(similar))
}

// locate returns where a column's values go in a record, as the listed records spell it.
// A name such as style.color leads into the object style, unless a field has that very name.
// The survey is of the objects at parent, which is nil for the records themselves.
func (s survey) locate(parent record.Path, name string) (record.Path, error) {
	listed, err := s.spelling(name)
	if err != nil {
		return nil, err
	}
	if listed != "" {
		return parent.Child(listed), nil
	}
	parts := strings.Split(name, ".")
	if slices.Contains(parts, "") { // As in "No."
		return parent.Child(name), nil
	}
	if len(parent)+len(parts) > grid.MaxDepth {
		return nil, grid.ErrTooDeep
	}
	for i := 1; i < len(parts); i++ {
		outer, err := s.spelling(strings.Join(parts[:i], "."))
		if err != nil {
			return nil, err
		}
		if outer != "" && s[outer].mayHoldObjects() {
			return s[outer].fields().locate(parent.Child(outer), strings.Join(parts[i:], "."))
		}
	}

	// No record has the field yet. Within an object, its dots make further objects, unless that object's keys have dots.
	if parent == nil || s.hasDottedName() {
		return parent.Child(name), nil
	}
	if s.has(parts[0]) {
		return nil, fmt.Errorf("the listed values of %s are not objects, so they have no keys", plain.Quote(parts[0]))
	}
	return slices.Concat(parent, parts), nil
}

func (s survey) hasDottedName() bool {
	for name := range s {
		if strings.Contains(name, ".") {
			return true
		}
	}
	return false
}

// at returns the field at a path, or nil if no record has it.
func (s survey) at(path record.Path) *listedField {
	field := s[path[0]]
	if field == nil || len(path) == 1 {
		return field
	}
	return field.fields().at(path[1:])
}

func (f *listedField) add(value json.RawMessage) {
	switch {
	case !record.IsText(value):
		f.kind = f.kind.with(kindOf(value))
		if record.IsObject(value) {
			f.objects = append(f.objects, value)
		}
	case f.hasText || record.IsEmpty(value): // It can show nothing new.
	case isISODate(record.Plain(value)):
		f.hasDates = true
		f.hasSpace = f.hasSpace || strings.Contains(record.Plain(value), " ")
		f.hasDayZero = f.hasDayZero || isOnDayZero(record.Plain(value))
	default:
		f.hasText = true
	}
}

// columnKind returns the type of a column with no suffix, or kindNone if it is plain text.
func (f *listedField) columnKind() kind {
	switch {
	case f.hasText, f.hasDates && f.kind != kindNone:
		return kindNone
	case f.hasDates:
		return kindDate
	}
	return f.kind
}

// mayHoldObjects reports whether the field has an object, or has no value yet.
func (f *listedField) mayHoldObjects() bool {
	return len(f.objects) > 0 || f.kind == kindNone && !f.hasText && !f.hasDates
}

// fields surveys the field's objects. Few files need that, so it is done on demand.
func (f *listedField) fields() survey {
	if f.inner == nil {
		f.inner = survey{}
		for _, object := range f.objects {
			f.inner.add(record.Parse(object))
		}
	}
	return f.inner
}
