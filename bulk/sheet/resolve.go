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

// resolve settles each column's field and type, and checks the rows under them. It
// changes nothing in the table. With a nil survey, as before the listing, it finds
// only the faults that the file has by itself.
func (t *Table) resolve(listed survey, found *faults.List) *view {
	v := &view{
		Table: t, fields: slices.Clone(t.columns), key: t.opts.Key, omit: slices.Clone(t.opts.Omit),
		byField: map[string]int{}, byName: map[[2]string]int{}, byPath: map[string]int{},
	}
	v.nameFields(listed, found)
	for _, name := range slices.Sorted(maps.Keys(v.byField)) {
		if v.sends(name) {
			v.sent = append(v.sent, v.byField[name])
		}
	}
	if listed != nil {
		for _, i := range slices.Sorted(slices.Values(v.sent)) { // Faults are named from left to right.
			v.checkNesting(v.fields[i], found)
			inferKind(&v.fields[i], listed, found)
		}
	}
	v.commaDecimals = t.semicolons || slices.ContainsFunc(t.rows, v.hasDecimalComma)
	if t.pathColumns == nil {
		v.collection(nil) // Even if there are no rows.
	}
	for _, r := range t.rows {
		v.add(r, found)
	}
	return v
}

// nameFields gives each column the name that the options or the listed records have for it.
func (v *view) nameFields(listed survey, found *faults.List) {
	for _, name := range slices.Concat(v.pathColumns, []string{v.key, v.opts.idField()}, v.omit) {
		i := findColumn(v.fields, name)
		if i >= 0 && (!listed.has(v.fields[i].name) || slices.Contains(v.pathColumns, name)) {
			v.fields[i].name = name
		}
	}
	keyColumn := findColumn(v.fields, v.key)
	for i := range v.fields {
		c := &v.fields[i]
		if c.ignored || c.name == "" && !v.isJSON {
			continue
		}
		isOmitted := slices.Contains(v.omit, c.name)
		if v.sends(c.name) {
			v.locate(i, listed, found)
		}
		if i == keyColumn {
			v.key = c.name
		}
		if isOmitted {
			v.omit = append(v.omit, c.name)
		}
		v.index(i, found)
	}
}

// locate gives a column the path and the spelling of its field in the listed records.
func (v *view) locate(i int, listed survey, found *faults.List) {
	c := &v.fields[i]
	hasSuffix := c.header != v.columns[i].name
	if hasSuffix && !c.mapped && !listed.has(c.name) && listed.has(c.header) { // It only looks like one, as in og:url.
		c.name = c.header
		c.kind = kindNone
	}
	path, err := listed.locate(nil, c.name)
	if err != nil {
		found.At(c.row, c.name, "%w", err)
		path = record.Path{c.name}
	}
	c.path = path
	c.name = path.String()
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

// checkNesting refuses a column for a key of an object, where the file cannot have one.
func (v *view) checkNesting(c column, found *faults.List) {
	switch {
	case len(c.path) == 1:
		return
	case v.isJSON:
		found.At(c.row, c.name, "no listed record has such a field: write it inside the object %s", plain.Quote(c.path[0]))
	case c.name == v.key:
		found.At(c.row, c.name, "it is inside the object %s, and the key must be a field of the record itself", plain.Quote(c.path[0]))
	}
	for n := 1; n < len(c.path) && !v.isJSON; n++ {
		outer := c.path[:n].String()
		if _, ok := v.byField[outer]; ok {
			found.At(c.row, c.name, "it is inside the column %s, so both would set it: keep one of the two", plain.Quote(outer))
		}
	}
}

// inferKind gives a column with no suffix the type of its listed values.
func inferKind(c *column, listed survey, found *faults.List) {
	c.listed = listed.at(c.path)
	if c.kind != kindNone {
		return
	}
	if c.listed == nil {
		_, suffix := cutSuffix(c.name)
		if meant := nearMiss(suffix); meant != kindNone {
			found.At(c.row, c.name, "there is no type :%s: write :%s, or add :text if the whole header is the field's name", suffix, meant)
		}
		return
	}
	c.kind = c.listed.columnKind()
	c.inferred = c.kind != kindNone
	if c.kind == kindJSON {
		found.At(c.row, c.name, "it is text, but the listed values are not: add :json to its header")
		c.kind = kindText // The header's fault is enough to report.
	}
}

// hasDecimalComma reports whether a row has a number that only a decimal comma explains.
func (v *view) hasDecimalComma(r grid.Row) bool {
	return slices.ContainsFunc(r.Cells, func(c grid.Cell) bool {
		return v.isNamed(c) && v.fields[c.Column].kind == kindNumber && needsDecimalComma(strings.TrimSpace(c.Text))
	})
}
