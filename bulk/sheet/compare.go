package sheet

import (
	"encoding/json"
	"slices"
	"strings"
)

// A Field is one field of a [Change].
type Field struct {
	Name string `json:"field"`
	// Old is nil if the record lacks the field, as it does in a create.
	Old json.RawMessage `json:"old,omitzero"`
	New json.RawMessage `json:"new"`
}

// compares reports whether a column can make a record differ from its row.
func (v *view) compares(name string) bool {
	_, ok := v.byField[name]
	return ok && name != v.key && v.sends(name) && !slices.Contains(v.omit, name)
}

// diff returns the fields that an update must set, and the number of empty cells
// that leave a value on the server.
func (v *view) diff(listed, row object) (changed []Field, uncleared int) {
	for _, f := range row {
		if old := listed.get(f.name); !equal(old, f.value) && v.compares(f.name) {
			changed = append(changed, Field{f.name, old, f.value})
		}
	}
	for _, f := range listed {
		switch {
		case v.isJSON || row.get(f.name) != nil || !v.compares(f.name) || !hasValue(f.value):
		case v.opts.ClearEmpty:
			changed = append(changed, Field{f.name, f.value, null})
		default:
			uncleared++
		}
	}
	return sortFields(changed), uncleared
}

// newFields returns the fields that a create sends.
func (v *view) newFields(row object) (fields []Field) {
	for _, f := range row {
		fields = append(fields, Field{Name: f.name, New: f.value})
	}
	if !v.isJSON && v.opts.ClearEmpty { // Or the next sync would have the server's defaults to clear.
		for name := range v.byField {
			if row.get(name) == nil && v.compares(name) {
				fields = append(fields, Field{Name: name, New: null})
			}
		}
	}
	return sortFields(slices.DeleteFunc(fields, func(f Field) bool { return !v.sends(f.Name) }))
}

func sortFields(fields []Field) []Field {
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// checkRetyped refuses each column, once, in which an update would turn a listed
// value of another type into text, though no suffix asks for that.
func (v *view) checkRetyped(changed []Field, refused map[string]bool, found *problems) {
	for _, f := range changed {
		c := v.fields[v.byField[f.Name]]
		if c.kind == kindNone && kindOf(f.New) == kindText && kindOf(f.Old).with(kindText) != kindText && !refused[c.name] {
			refused[c.name] = true
			found.at(c.row, c.name, "it is text, but some listed values are not: add a type to its header, or :json if they are to stay mixed")
		}
	}
}
