// Package listing reads listings. It takes and returns values, and makes no request.
//
//   - [Split] finds the list in a response, and [ReadSigns] what the rest of it says about paging.
//   - A [Walk] goes through the responses. It says what to ask for next, and fails unless the
//     listing is whole. Its caller fetches.
//   - [Collect] starts again if a listing changes, and [Shared] lets many callers use one reading.
package listing

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/harborkit/harborkit/internal/record"
)

// Split returns the list of a response, and its other fields. The list is the
// body itself, or else is at the dotted name in, which is "items" if empty.
func Split(body []byte, in string) (json.RawMessage, record.Fields, error) {
	body = bytes.TrimSpace(body)
	if isList(body) {
		return body, nil, nil
	}
	var fields record.Fields
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, nil, errors.New("expected a list, or an object that holds one")
	}
	in = cmp.Or(in, "items")
	list, rest := cut(fields, in)
	if !isList(list) {
		return nil, nil, &NoListError{in, listNames(fields)}
	}
	return list, rest, nil
}

// A NoListError says that a response has no list under the name In.
type NoListError struct {
	In    string
	Lists []string // the names of those that it has
}

func (e *NoListError) Error() string {
	if e.Lists == nil {
		return fmt.Sprintf("expected a list under %q", e.In)
	}
	return fmt.Sprintf("expected a list under %q, but found lists under %q", e.In, e.Lists[:min(len(e.Lists), 5)])
}

func isList(value []byte) bool { return len(value) > 0 && value[0] == '[' }

// cut returns the value at a dotted name, if there is one, and the other fields.
func cut(f record.Fields, name string) (json.RawMessage, record.Fields) {
	rest := maps.Clone(f)
	delete(rest, name)
	outer, inner, dotted := strings.Cut(name, ".")
	if f[name] != nil || !dotted {
		return f[name], rest
	}
	var nested record.Fields
	if err := json.Unmarshal(f[outer], &nested); err != nil {
		return nil, rest
	}
	value, nested := cut(nested, inner)
	rest[outer], _ = json.Marshal(nested) // It has been parsed.
	return value, rest
}

// listNames returns the names of the outermost lists.
func listNames(f record.Fields) (names []string) {
	visit(f, func(at field) bool {
		_, list := at.value.([]any)
		if list {
			names = append(names, at.name)
		}
		return !list
	})
	return names
}
