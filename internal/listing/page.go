// Package listing reads one response of a listing: its items, and what it says
// about the rest. It takes and returns values, and makes no request.
package listing

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// Fields are those of a response outside its list.
type Fields map[string]json.RawMessage

// Split returns the list of a response, and its other fields. The list is the
// body itself, or else is at the dotted name in, which is "items" if empty.
func Split(body []byte, in string) (json.RawMessage, Fields, error) {
	if body = bytes.TrimSpace(body); isList(body) {
		return body, nil, nil
	}
	var fields Fields
	if json.Unmarshal(body, &fields) != nil {
		return nil, nil, errors.New("expected a list, or an object that holds one")
	}
	in = cmp.Or(in, "items")
	list, rest := fields.cut(in)
	if !isList(list) {
		return nil, nil, &NoListError{in, fields.lists()}
	}
	return list, rest, nil
}

func isList(value []byte) bool { return len(value) > 0 && value[0] == '[' }

// cut returns the value at a dotted name, if there is one, and the other fields.
func (f Fields) cut(name string) (json.RawMessage, Fields) {
	value, rest := f[name], maps.Clone(f)
	delete(rest, name)
	var nested Fields
	if outer, inner, dotted := strings.Cut(name, "."); value == nil && dotted && json.Unmarshal(f[outer], &nested) == nil {
		value, nested = nested.cut(inner)
		rest[outer], _ = json.Marshal(nested) // It has been parsed.
	}
	return value, rest
}

// Cursor returns the text at a dotted name, or "" if it is missing or null.
func (f Fields) Cursor(name string) (string, error) {
	value, _ := f.cut(name)
	v := decode(value)
	if text(v) == "" && !isEmpty(v) {
		return "", fmt.Errorf("the cursor %q is not a string or a number", name)
	}
	return text(v), nil
}

// lists returns the names of the outermost lists.
func (f Fields) lists() (names []string) {
	f.visit(func(at field) bool {
		_, list := at.value.([]any)
		if list {
			names = append(names, at.name)
		}
		return !list
	})
	return names
}

// A field is a value at any depth of a response.
type field struct {
	name        string // dotted, for people to read
	parent, key string // folded
	value       any
	foreign     bool // it is below a name that is not about paging
}

// visit calls fn for each field, the outer ones first, and looks into those for
// which fn is true. The records of another list are left out.
func (f Fields) visit(fn func(field) bool) {
	root := map[string]any{}
	for name, value := range f {
		root[name] = decode(value)
	}
	for queue := []field{{value: root}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		add := func(name, key string, value any) {
			name = plain.Short(strings.TrimPrefix(at.name+"."+name, "."), 100)
			child := field{name, at.key, fold(key), value, at.foreign || !envelope.matches(at.key)}
			if fn(child) {
				queue = append(queue, child)
			}
		}
		switch v := at.value.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(v)) {
				add(name, name, v[name])
			}
		case []any:
			for i, element := range v {
				if o, ok := element.(map[string]any); ok && o["id"] == nil {
					rel, _ := o["rel"].(string) // It names an entry in a list of links.
					delete(o, "rel")
					add(strconv.Itoa(i), rel, o)
				}
			}
		}
	}
}

// decode returns nil for a value that is missing.
func decode(value json.RawMessage) (v any) {
	_ = strictjson.Decode(value, &v)
	return v
}

// text returns a string, a number or a truth value as text, and anything else as "".
func text(v any) string {
	switch v.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(v)
	}
	return ""
}

// isEmpty reports whether a value is one of the ways to say "none".
func isEmpty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return isEmpty(slices.Collect(maps.Values(v)))
	case []any:
		return !slices.ContainsFunc(v, func(v any) bool { return !isEmpty(v) })
	}
	return IsNone(text(v))
}

// IsNone reports whether text, in the place of a position, says that there is none.
func IsNone(text string) bool {
	return slices.Contains([]string{"", "0", "-1", "false", "no", "null", "none"}, strings.ToLower(text))
}
