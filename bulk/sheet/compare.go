package sheet

import (
	"encoding/json"
	"maps"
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
func (t *Table) compares(name string) bool {
	_, ok := t.columns[name]
	return ok && name != t.opts.Key && t.sends(name) && !slices.Contains(t.opts.Omit, name)
}

// diff returns the fields that an update must set, and the number of empty cells
// that leave a value on the server.
func (t *Table) diff(listed, row object) (changed []Field, uncleared int) {
	for _, f := range row {
		if old := listed.get(f.name); !equal(old, f.value) && t.compares(f.name) {
			changed = append(changed, Field{f.name, old, f.value})
		}
	}
	for _, f := range listed {
		switch {
		case !t.hasCells || row.get(f.name) != nil || !t.compares(f.name) || !hasValue(f.value):
		case t.opts.ClearEmpty:
			changed = append(changed, Field{f.name, f.value, null})
		default:
			uncleared++
		}
	}
	return sortFields(changed), uncleared
}

// newFields returns the fields that a create sends.
func (t *Table) newFields(row *record) (fields []Field) {
	for _, f := range row.fields {
		fields = append(fields, Field{Name: f.name, New: f.value})
	}
	if t.hasCells && t.opts.ClearEmpty { // Or the next sync would have the server's defaults to clear.
		for name := range t.columns {
			if row.fields.get(name) == nil && t.compares(name) {
				fields = append(fields, Field{Name: name, New: null})
			}
		}
	}
	return sortFields(slices.DeleteFunc(fields, func(f Field) bool { return !t.sends(f.Name) }))
}

func sortFields(fields []Field) []Field {
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// A survey is what the listings have shown of their fields.
type survey struct {
	kinds map[string]kind // by field, of its values other than text
	texts map[string]bool // the fields that have text somewhere
	// retyped holds the fields in which an update would change a value's kind.
	retyped map[string]bool
}

func newSurvey() survey { return survey{map[string]kind{}, map[string]bool{}, map[string]bool{}} }

func (s survey) addListed(fields object) {
	for _, f := range fields {
		k := kindOf(f.value)
		if k == kindText {
			k, s.texts[f.name] = kindNone, s.texts[f.name] || hasValue(f.value)
		}
		s.kinds[f.name] = s.kinds[f.name].with(k)
	}
}

func (s survey) addChanged(fields []Field) {
	for _, f := range fields {
		if kindOf(f.New) == kindText && kindOf(f.Old).with(kindText) != kindText {
			s.retyped[f.Name] = true
		}
	}
}

// checkColumns finds the columns that were surely meant for the listed fields, and do not fit them.
func (t *Table) checkColumns(s survey, p *problems) {
	byLowerCase := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.kinds)) {
		byLowerCase[strings.ToLower(name)] = name
	}
	for _, name := range slices.Sorted(maps.Keys(t.columns)) {
		c := t.columns[name]
		k, listed := s.kinds[name]
		switch similar, ok := byLowerCase[strings.ToLower(name)]; {
		case !t.sends(name):
		case !listed && ok:
			p.at(c.row, name, "the listed field is %s, which differs only in letter case: rename the column", quote(similar))
		case c.kind != kindText || k == kindNone:
		case !s.texts[name]:
			p.at(c.row, name, "it is text, but the listed values are not: add :%s to its header", k)
		case s.retyped[name]:
			p.at(c.row, name, "it is text, but some listed values are not: add :%s to its header, or :json if they are to stay mixed", k)
		}
	}
}
