package sheet

import (
	"maps"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// A survey is what listed records show of their fields, by name.
type survey map[string]listedField

type listedField struct {
	kind    kind // of its values other than text
	hasText bool
}

func (s survey) add(fields record.Fields) {
	for name, value := range fields {
		seen := s[name]
		if k := kindOf(value); k != kindText {
			seen.kind = seen.kind.with(k)
		} else if !record.IsEmpty(value) {
			seen.hasText = true
		}
		s[name] = seen
	}
}

func (s survey) has(name string) bool {
	_, ok := s[name]
	return ok
}

// resolve settles each column's field and type, and checks the rows under them. It
// changes nothing in the table. With a nil survey, as before the listing, it finds
// only the faults that the file has by itself.
func (t *Table) resolve(listed survey, found *faults.List) *view {
	v := &view{
		Table: t, fields: slices.Clone(t.columns), key: t.opts.Key, omit: slices.Clone(t.opts.Omit),
		byField: map[string]int{}, byName: map[[2]string]int{}, byPath: map[string]int{},
	}
	v.nameFields(listed, found)
	for i := range v.fields {
		if c := &v.fields[i]; c.name != "" && !c.ignored && c.kind == kindNone && listed != nil && v.sends(c.name) {
			settleKind(c, listed, found)
		}
	}
	v.commaDecimals = t.semicolons || slices.ContainsFunc(t.rows, v.hasDecimalComma)
	if t.pathColumns == nil {
		v.collection(nil) // Even if there are no rows.
	}
	for _, r := range t.rows {
		v.add(r, found)
	}
	v.checkForTotal(found)
	return v
}

// nameFields gives each column the name that the options or the listed records have for it.
func (v *view) nameFields(listed survey, found *faults.List) {
	spellings := map[string][]string{} // by their lower case
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		spellings[strings.ToLower(name)] = append(spellings[strings.ToLower(name)], name)
	}
	for _, name := range slices.Concat(v.pathColumns, []string{v.key, v.opts.idField()}, v.omit) {
		if i := findColumn(v.fields, name); i >= 0 && (!listed.has(v.fields[i].name) || slices.Contains(v.pathColumns, name)) {
			v.fields[i].name = name
		}
	}
	keyColumn := findColumn(v.fields, v.key)
	for i := range v.fields {
		c := &v.fields[i]
		omitted := slices.Contains(v.omit, c.name)
		switch similar := spellings[strings.ToLower(c.name)]; {
		case c.ignored, c.name == "" && !v.isJSON:
			continue
		case listed.has(c.name) || !v.sends(c.name):
		case !c.mapped && c.header != v.columns[i].name && listed.has(c.header): // What looks like a suffix is not, as in og:url.
			c.name, c.kind = c.header, kindNone
		case len(similar) == 1:
			c.name = similar[0]
		case len(similar) > 1:
			found.At(c.row, c.name, "it could be the listed field %s: spell it as one of them", plain.QuoteAll(similar))
		}
		if i == keyColumn {
			v.key = c.name
		}
		if omitted {
			v.omit = append(v.omit, c.name)
		}
		v.index(i, found)
	}
}

// index enters a column under its field, which no other may have.
func (v *view) index(i int, found *faults.List) {
	c := &v.fields[i]
	first, repeated := v.byField[c.name]
	switch {
	case !repeated:
		v.byField[c.name] = i
	case v.isJSON:
		found.At(c.row, c.header, "it is the same listed field as %s: spell them alike", plain.Quote(v.fields[first].header))
	default:
		found.At(c.row, c.name, "the header is repeated, in columns %s and %s", grid.Letter(first), grid.Letter(i))
		c.kind = kindText // The header's fault is enough to report.
	}
}

// settleKind gives a column with no suffix the type of its listed values.
func settleKind(c *column, listed survey, found *faults.List) {
	field, isListed := listed[c.name]
	_, suffix := cutSuffix(c.name)
	switch meant := nearMiss(suffix); {
	case !isListed && meant != kindNone:
		found.At(c.row, c.name, "there is no type :%s: write :%s, or add :text if the whole header is the field's name", suffix, meant)
	case field.hasText:
	case field.kind == kindJSON:
		found.At(c.row, c.name, "it is text, but the listed values are not: add :json to its header")
		c.kind = kindText // The header's fault is enough to report.
	default:
		c.kind = field.kind
	}
}

// hasDecimalComma reports whether a row has a number that only a decimal comma explains.
func (v *view) hasDecimalComma(r grid.Row) bool {
	return slices.ContainsFunc(r.Cells, func(c grid.Cell) bool {
		return v.isNamed(c) && v.fields[c.Column].kind == kindNumber && needsDecimalComma(strings.TrimSpace(c.Text))
	})
}
