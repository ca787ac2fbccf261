package sheet

import (
	"bytes"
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

// sorted puts the fields in order, and keeps the last of any that have one name.
func (o object) sorted() object {
	slices.SortStableFunc(o, func(a, b field) int { return strings.Compare(a.name, b.name) })
	kept := o[:0]
	for i, f := range o {
		if i+1 == len(o) || o[i+1].name != f.name {
			kept = append(kept, f)
		}
	}
	return kept
}

// get returns a field's value, or nil if it is absent.
func (o object) get(name string) json.RawMessage {
	if i, ok := slices.BinarySearchFunc(o, name, func(f field, name string) int { return strings.Compare(f.name, name) }); ok {
		return o[i].value
	}
	return nil
}

// parseObject returns the fields of valid JSON, which has none unless it is an object.
// It cuts the text where json.Unmarshal would check and copy it, which took a third of a plan's time.
func parseObject(data json.RawMessage) object {
	fields := make(object, 0, min(64, bytes.Count(data, []byte(`":`))))
	var name json.RawMessage
	for i, start, depth := 0, 1, 0; i < len(data) && data[0] == '{'; i++ {
		switch c := data[i]; {
		case c == '"':
			for i++; data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case depth == 1 && c == ':':
			name, start = bytes.TrimSpace(data[start:i]), i+1
		case depth == 1 && (c == ',' || c == '}') && name != nil:
			fields, start = append(fields, field{textOf(name), bytes.TrimSpace(data[start:i])}), i+1
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return fields.sorted()
}
