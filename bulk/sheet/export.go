package sheet

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/bulk/sheet/internal/xlsx"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// WriteWorkbook writes JSON objects as an xlsx workbook that [Read] reads back as
// the same values. Headers carry the columns' types, and text is never a formula.
// A number of over 15 digits goes in as text under :number. A column goes in as
// :json if it is nested or mixed, or has text with control characters. The header
// stays in view, and the columns fit their cells.
//
// A value that no cell can hold is an error, and then nothing is written. A cell
// holds 32,767 characters.
func WriteWorkbook(w io.Writer, records []json.RawMessage) error {
	l := layout{rows: records, kinds: map[string]kind{}, marked: map[string]bool{}}
	for i, value := range records {
		o, err := strictjson.Split(value)
		if err != nil {
			return fmt.Errorf("record %d: %w", i+1, err)
		}
		l.add(o)
	}
	if len(l.rows) >= grid.MaxRows || len(l.names) > grid.MaxColumns {
		return fmt.Errorf("a sheet cannot hold %d records of %d fields", len(l.rows), len(l.names))
	}
	columns, rows, err := l.table()
	if err != nil {
		return err
	}
	return xlsx.Write(w, columns, rows, stampOf(records))
}

// stampOf names an export by its records. A workbook keeps the name through edits, so
// a sync can tell whether a base is that of this export.
func stampOf(records []json.RawMessage) string {
	sum := sha256.New()
	for _, data := range records {
		sum.Write(data)
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// A layout is records, and the columns that they need.
type layout struct {
	rows  []json.RawMessage
	names []string // in order of first appearance
	kinds map[string]kind
	// marked holds the columns with text that is refused unless the header says :text.
	marked map[string]bool
}

func (l *layout) add(o strictjson.Object) {
	for _, name := range o.Names() {
		value := o.Take(name)
		column, known := l.kinds[name]
		if !known {
			l.names = append(l.names, name)
		}
		k := kindOf(value)
		if text := record.Plain(value); k == kindText && xlsx.Unwritable.MatchString(text) {
			k = kindJSON
		} else if k == kindText && lostValue(strings.TrimSpace(text)) != nil {
			l.marked[name] = true
		}
		l.kinds[name] = column.with(k)
	}
}

// cellTypes has the kinds that a workbook does not store as text.
var cellTypes = map[kind]xlsx.Type{kindNumber: xlsx.Number, kindBool: xlsx.Bool}

// table lays the records out in rows and cells.
func (l *layout) table() (columns []xlsx.Column, rows []grid.Row, _ error) {
	for _, name := range l.names {
		c := column{header: name, name: name, kind: cmp.Or(l.kinds[name], kindText)}
		if c.kind != kindText || l.marked[name] || strings.Contains(name, ":") { // The name's own ending must not pass for a type.
			c.header += ":" + string(c.kind)
		}
		if name == "" || name != trimHeader(name) || xlsx.Unwritable.MatchString(name) || xlsx.TooLong(c.header) {
			return nil, nil, fmt.Errorf("no header can name the field %s; JSON Lines can", plain.Quote(name))
		}
		columns = append(columns, xlsx.Column{Header: c.header, Type: cellTypes[c.kind]})
	}
	for n, data := range l.rows {
		r, fields := grid.Row{Number: n + 2}, record.Parse(data)
		for i, name := range l.names {
			if text := cellText(fields[name], l.kinds[name]); xlsx.TooLong(text) {
				return nil, nil, fmt.Errorf("record %d, field %s: a cell holds at most %d characters; JSON Lines has no such limit", n+1, plain.Quote(name), xlsx.MaxCellLength)
			} else if text != "" {
				r.Cells = append(r.Cells, grid.Cell{Text: text, Column: int32(i)})
			}
		}
		rows = append(rows, r)
	}
	return columns, rows, nil
}

// cellText returns what stands for a value in a column, which is "" for null.
func cellText(value json.RawMessage, column kind) string {
	if column != kindJSON || kindOf(value) == kindNone {
		return record.Plain(value)
	}
	return xlsx.Unwritable.ReplaceAllStringFunc(string(record.Readable(value)), func(match string) string {
		runes := []rune(match)
		return fmt.Sprintf(`\u%04x%s`, runes[0], string(runes[1:]))
	})
}
