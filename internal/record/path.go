package record

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A Path leads to a value through nested objects. It is never empty.
type Path []string

// String joins the names with dots.
func (p Path) String() string { return strings.Join(p, ".") }

// Child returns the path of a field of the object at p, which may be nil.
func (p Path) Child(name string) Path { return append(slices.Clip(p), name) }

// At returns the value at a path, or nil.
func (f Fields) At(p Path) json.RawMessage {
	if len(p) == 1 {
		return f[p[0]]
	}
	return Parse(f[p[0]]).At(p[1:])
}

// Set puts a value at a path, and makes the objects on the way. A nil value removes the key.
func (f Fields) Set(p Path, value json.RawMessage) {
	if len(p) > 1 {
		inner := Parse(f[p[0]])
		if inner == nil && value == nil {
			return
		}
		inner = inner.Clone()
		inner.Set(p[1:], value)
		value = Encode(inner)
	}
	if value == nil {
		delete(f, p[0])
	} else {
		f[p[0]] = value
	}
}

// Clone returns a copy that can be changed, even if f is nil.
func (f Fields) Clone() Fields {
	clone := make(Fields, len(f))
	maps.Copy(clone, f)
	return clone
}

// Names returns the names that any of the objects has, sorted.
func Names(objects ...Fields) []string {
	total := 0
	for _, f := range objects {
		total += len(f)
	}
	names := slices.Grow([]string(nil), total)
	for _, f := range objects {
		names = slices.AppendSeq(names, maps.Keys(f))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
