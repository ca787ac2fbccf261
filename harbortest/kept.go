package harbortest

import (
	"encoding/json"
	"maps"
	"slices"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"
)

// keptFields returns, sorted, the names of the JSON fields and parameters that still hold text after redaction.
func keptFields(interactions []*cassette.Interaction) []string {
	kept := fieldSet{}
	for _, i := range interactions {
		for _, text := range []string{i.Request.URL, i.Request.Body, i.Response.Body} {
			kept.addInside(text)
		}
	}
	return slices.Sorted(maps.Keys(kept))
}

// A fieldSet holds the names of fields that have text in them.
type fieldSet map[string]bool

// addInside adds the fields of text if it is JSON, and otherwise its parameters.
func (s fieldSet) addInside(text string) {
	if isBinary(text) {
		return
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err == nil {
		s.add("", value)
		return
	}
	for _, m := range parameter.FindAllStringSubmatch(text, -1) {
		s.add(unescape(m[1]), m[2])
	}
}

// add adds a field if its value is text, and any fields inside that value. An outermost value has no name.
func (s fieldSet) add(name string, value any) {
	switch value := value.(type) {
	case string:
		if name != "" && value != "" && value != redacted && !isTime(value) {
			s[name] = true
		}
		s.addInside(value)
	case []any:
		for _, item := range value {
			s.add(name, item)
		}
	case map[string]any:
		for field, item := range value {
			s.add(field, item)
		}
	}
}
