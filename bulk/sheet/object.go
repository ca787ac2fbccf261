package sheet

import (
	"encoding/json"
	"slices"
	"strings"
)

// An object is a row or a record, sorted by name. It takes far less memory than a map.
type object []field

type field struct {
	name  string
	value json.RawMessage
}

func (o object) sorted() object {
	slices.SortFunc(o, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return o
}

// get returns a field's value, or nil if it is absent.
func (o object) get(name string) json.RawMessage {
	if i, ok := slices.BinarySearchFunc(o, name, func(f field, name string) int { return strings.Compare(f.name, name) }); ok {
		return o[i].value
	}
	return nil
}

// parseObject returns the fields of valid JSON, which has none unless it is an object.
func parseObject(data json.RawMessage) object {
	var values map[string]json.RawMessage
	_ = json.Unmarshal(data, &values)
	fields := make(object, 0, len(values))
	for name, value := range values {
		fields = append(fields, field{name, value})
	}
	return fields.sorted()
}
