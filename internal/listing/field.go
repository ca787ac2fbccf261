package listing

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// A field is a value at any depth of a response.
type field struct {
	name        string // dotted, for people to read
	parent, key string // folded
	value       any
	foreign     bool // it is inside an object that is not about paging, as "total" is in "stats.total"
}

// visit calls fn for each field, the outer ones first, and looks into those for which fn is true.
func visit(f record.Fields, fn func(field) bool) {
	root := map[string]any{}
	for name, value := range f {
		root[name] = decode(value)
	}
	queue := []field{{value: root}}
	for i := 0; i < len(queue); i++ {
		for _, child := range queue[i].children() {
			if fn(child) {
				queue = append(queue, child)
			}
		}
	}
}

// children returns the fields of an object, or the objects of a list that are not
// records. One in a list of links is named by its "rel".
func (f field) children() (children []field) {
	add := func(name, key string, value any) {
		children = append(children, field{
			name:   plain.Short(strings.TrimPrefix(f.name+"."+name, "."), 100),
			parent: f.key,
			key:    fold(key),
			value:  value,
		})
	}
	switch v := f.value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			add(name, name, v[name])
		}
	case []any:
		for i, element := range v {
			if object, ok := element.(map[string]any); ok && object["id"] == nil {
				rel, _ := object["rel"].(string)
				delete(object, "rel")
				add(strconv.Itoa(i), rel, object)
			}
		}
	}
	if len(children) > 0 && (f.foreign || f.key != "" && !envelopeNames.match(f.key)) {
		for i := range children {
			children[i].foreign = true
		}
	}
	return children
}

func (field) isAnything() bool { return true }

func (f field) isFlag() bool { return text(f.value) == "true" || text(f.value) == "false" }

func (f field) isFilled() bool { return !isEmpty(f.value) }

// isDenial reports whether f, as the answer to a question, is no.
func (f field) isDenial() bool { return isEmpty(f.value) || strings.EqualFold(text(f.value), "no") }

// isOffsetToken reports whether f is named just "offset", and has a value that is not a number.
func (f field) isOffsetToken() bool {
	_, err := f.number()
	return f.key == "offset" && err != nil && f.isFilled()
}

func (f field) isCount() bool {
	n, err := f.number()
	return err == nil && n >= 0 && n == math.Trunc(n)
}

// isPageCount is isCount, but for a foreign field such as workspace.max_pages, which is a plan's cap.
func (f field) isPageCount() bool {
	name := f.parent + f.key
	isCap := f.foreign && (strings.Contains(name, "max") || strings.Contains(name, "limit"))
	return f.isCount() && !isCap
}

// isPageNumber reports whether f is a count whose name, or whose parent's, speaks of a page.
func (f field) isPageNumber() bool { return f.isCount() && strings.Contains(f.parent+f.key, "page") }

// count returns the value of a field for which isCount is true.
func (f field) count() int {
	n, _ := f.number()
	return int(min(n, math.MaxInt32))
}

func (f field) number() (float64, error) {
	return strconv.ParseFloat(strings.ReplaceAll(text(f.value), ",", ""), 64)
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

// isEmpty reports whether a value is one of the usual ways to say that there is no position.
func isEmpty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return isEmpty(slices.Collect(maps.Values(v)))
	case []any:
		return !slices.ContainsFunc(v, func(v any) bool { return !isEmpty(v) })
	}
	return slices.Contains([]string{"", "0", "-1", "false", "null", "none"}, strings.ToLower(text(v)))
}
