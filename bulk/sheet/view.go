package sheet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A view is a table's rows as records: what [newView] makes of them.
type view struct {
	*Table
	fields        []column       // the table's columns, with the name and type of each one's field
	byField       map[string]int // the index of each field's column
	sent          []int          // the columns that are sent, in the order of their names
	key           string         // Options.Key, as the listed records spell it
	omit          []string       // Options.Omit, in that spelling too
	commaDecimals bool           // the file's numbers may have a decimal comma

	records     []*keyedRow
	collections []route.Params    // in order of first mention
	byName      map[[2]string]int // the number of the row with a path and a key
	byPath      map[string]int    // the index of each collection
}

// A keyedRow is a row, and which record it stands for.
type keyedRow struct {
	row        grid.Row
	key        string
	collection int
}

// newView settles each column's field and type, and checks the rows under them. It
// changes nothing in the table. With a nil survey, as before the listing, it finds
// only the faults that the file has by itself.
func newView(t *Table, listed survey, found *faults.List) *view {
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

// paths returns where in a record each column that is sent belongs. None lies within another.
func (v *view) paths() []record.Path {
	paths := make([]record.Path, len(v.sent))
	for i, column := range v.sent {
		paths[i] = v.fields[column].path
	}
	return paths
}

// values returns the fields that a row sends, without its empty cells. The columns within an object make up that object.
func (v *view) values(r grid.Row) record.Fields {
	fields := make(record.Fields, len(v.sent))
	for _, column := range v.sent {
		if value := v.valueAt(r, column); value != nil {
			fields.Set(v.fields[column].path, value)
		}
	}
	return fields
}

// value returns one of a row's fields, or nil.
func (v *view) value(r grid.Row, name string) json.RawMessage {
	if column, ok := v.byField[name]; ok {
		return v.valueAt(r, column)
	}
	return nil
}

// valueAt returns the value of a row's cell in a column, or nil.
func (v *view) valueAt(r grid.Row, column int) json.RawMessage {
	if i, ok := r.Search(column); ok {
		return v.cellJSON(r.Cells[i])
	}
	return nil
}

// cellJSON returns a cell's value, or nil if it is empty or has a fault.
func (v *view) cellJSON(c grid.Cell) json.RawMessage {
	if !v.isNamed(c) {
		return nil
	}
	text, err := v.parseCell(c)
	if err != nil || text == "" {
		return nil
	}
	switch v.fields[c.Column].kind {
	case kindNumber, kindBool, kindJSON:
		return json.RawMessage(text)
	}
	value, _ := json.Marshal(text) // A string cannot fail.
	return value
}

// parseCell returns what a cell stands for in its column: JSON for a number, a
// boolean or :json, and otherwise text. It is "" if the cell is empty.
func (v *view) parseCell(c grid.Cell) (string, error) {
	if fault := c.Details().Fault; fault != nil {
		return "", fault
	}
	field := &v.fields[c.Column]
	if v.isJSON {
		return parseJSONField(c.Text, field.listed)
	}
	text, err := v.convert(c, field)
	if err == nil {
		return text, nil
	}
	if field.inferred {
		err = fmt.Errorf("%w (the listed values make the column :%s; to send text, add :text to its header)", err, field.kind)
	}
	return "", fmt.Errorf("%s: %w", plain.Quote(c.Text), err)
}

// convert reads a cell of a table as its column's kind.
func (v *view) convert(c grid.Cell, field *column) (string, error) {
	details := c.Details()
	trimmed := strings.TrimSpace(c.Text)
	text := cmp.Or(details.Formatted, c.Text)
	if v.identifies(field.name) {
		text = strings.TrimSpace(text)
	}
	if field.kind != kindText && field.kind != kindJSON {
		if err := lostValue(trimmed); err != nil {
			return "", err
		}
	}
	switch {
	case field.kind == kindNone && details.Linked && !isAddress(trimmed, details.Address):
		return "", errors.New("the cell is a link: end the header in :url to send its address, or in :text to send this label")
	case field.kind == kindNone || field.kind == kindText:
		return text, nil
	case field.kind == kindURL:
		return parseAddress(trimmed, details)
	case trimmed == "":
		return "", nil
	case field.kind == kindNumber:
		return parseNumber(trimmed, v.commaDecimals && !c.IsNumber)
	case field.kind == kindDate && field.inferred:
		return parseListedDate(trimmed, field.listed)
	case field.kind == kindDate:
		return parseDate(trimmed)
	case field.kind == kindBool:
		return parseBool(trimmed)
	}
	return parseJSON(trimmed)
}

// isNamed reports whether a cell has a header above it.
func (v *view) isNamed(c grid.Cell) bool {
	return v.isJSON || int(c.Column) < len(v.fields) && v.fields[c.Column].name != ""
}

// add checks a row, and enters it under its key and its collection.
func (v *view) add(r grid.Row, found *faults.List) {
	if v.repeatsHeader(r) {
		found.At(r.Number, v.key, "the header is repeated in this row")
		return
	}
	if !v.checkCells(r, found) {
		return
	}
	params, faulty, err := merge.ParamsOf(v.pathColumns, func(name string) json.RawMessage { return v.value(r, name) })
	if err != nil {
		found.At(r.Number, faulty, "%v", err)
	}
	rec := &keyedRow{row: r, key: record.Key(v.value(r, v.key)), collection: v.collection(params)}
	name := [2]string{params.Fill(v.opts.Path), rec.key}
	first, seen := v.byName[name]
	switch {
	case rec.key == "":
		found.At(r.Number, v.key, "the key is empty")
	case rec.key == "```":
		found.At(r.Number, v.key, "``` is Markdown's mark around pasted text, and no key: delete the row")
	case seen && err == nil:
		found.At(r.Number, v.key, "the key %s comes twice: it is in row %d too", plain.Quote(rec.key), first)
	default:
		v.byName[name] = r.Number
		v.records = append(v.records, rec)
	}
}

// collection returns the index of the one with these values in its path, which it adds if need be.
func (v *view) collection(params route.Params) int {
	path := params.Fill(v.opts.Path)
	if _, known := v.byPath[path]; !known {
		v.byPath[path] = len(v.collections)
		v.collections = append(v.collections, params)
	}
	return v.byPath[path]
}

// repeatsHeader reports whether a row is the header again, as where two files were joined.
func (v *view) repeatsHeader(r grid.Row) bool {
	if v.isJSON || len(r.Cells) < 2 || len(r.Cells) != len(v.byField) {
		return false
	}
	for _, c := range r.Cells {
		if !v.isNamed(c) || trimHeader(c.Text) != v.fields[c.Column].header {
			return false
		}
	}
	return true
}

// checkCells finds a row's bad cells, and reports whether those that identify it are sound.
func (v *view) checkCells(r grid.Row, found *faults.List) (identified bool) {
	identified = true
	for _, c := range r.Cells {
		if !v.isNamed(c) {
			if strings.TrimSpace(c.Text) != "" {
				found.Add("row %d, column %s: %s has no header above it", r.Number, grid.Letter(int(c.Column)), plain.Quote(c.Text))
			}
			continue
		}
		if _, err := v.parseCell(c); err != nil {
			name := v.fields[c.Column].name
			found.At(r.Number, name, "%w", err)
			identified = identified && !v.identifies(name)
		}
	}
	return identified
}

// identifies reports whether a column is the key, or part of the path.
func (v *view) identifies(name string) bool {
	return name == v.key || slices.Contains(v.pathColumns, name)
}

// sends reports whether a column is a field of the records, and not only their address.
func (v *view) sends(name string) bool {
	return name == v.key || name != v.opts.idField() && !slices.Contains(v.pathColumns, name)
}

// lacksKey returns a function that tells whether no listed record has a key. Few files call it.
func (v *view) lacksKey(listed []json.RawMessage) func(key string) bool {
	keys := sync.OnceValue(func() map[string]bool {
		keys := make(map[string]bool, len(listed))
		for _, data := range listed {
			keys[record.Key(record.Parse(data)[v.key])] = true
		}
		return keys
	})
	return func(key string) bool { return !keys()[key] }
}
