package sheet

import (
	"bytes"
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
// If [Read] would refuse the workbook for its size, or a value does not fit in a cell,
// that is an error, and nothing is written. A cell holds 32,767 characters.
func WriteWorkbook(w io.Writer, records []json.RawMessage) error {
	l := layout{kinds: map[string]kind{}, needsSuffix: map[string]bool{}}
	for i, value := range records {
		object, err := strictjson.Split(value)
		if err != nil {
			return fmt.Errorf("record %d: %w", i+1, err)
		}
		l.add(object)
	}
	if err := grid.CheckShape(len(records)+1, len(l.names)); err != nil {
		return errUnsyncable(err)
	}
	columns, err := l.columns()
	if err != nil {
		return err
	}
	rows, err := l.rows(columns, records)
	if err != nil {
		return err
	}
	return xlsx.Write(w, columns, rows, stampOf(records))
}

// jsonLines returns records as JSON Lines, unless [Read] would refuse those for their size.
func jsonLines(records []json.RawMessage) ([]byte, error) {
	var data []byte
	var check jsonReader
	for i, value := range records {
		line, err := plain.JSONLine(value)
		if err != nil {
			return nil, err
		}
		data = append(data, line...)
		switch {
		case len(data) > maxFileBytes:
			return nil, errUnsyncable(errFileTooLarge)
		case len(line) > maxRowBytes:
			return nil, errUnsyncable(fmt.Errorf("row %d: %w", i+1, errRowTooLong))
		}
		object, _ := strictjson.Split(line) // What is no object has no cells to count.
		if _, err := check.row(i+1, object); err != nil {
			return nil, errUnsyncable(err)
		}
	}
	if err := grid.CheckShape(len(records), len(check.columns)); err != nil {
		return nil, errUnsyncable(err)
	}
	return data, nil
}

func errUnsyncable(cause error) error {
	return fmt.Errorf("a sync could not read these records back, so list fewer of them, or without saving to a file: %w", cause)
}

// stampOf names an export by its records. A workbook keeps the name through edits, so
// a sync can tell whether a base is that of this export.
func stampOf(records []json.RawMessage) string {
	sum := sha256.New()
	for _, data := range records {
		var compact bytes.Buffer // As a base keeps it.
		_ = json.Compact(&compact, data)
		sum.Write(compact.Bytes())
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// A layout is the columns that some records need.
type layout struct {
	names []string // in order of first appearance
	kinds map[string]kind
	// needsSuffix holds the columns with text that is refused unless the header says :text.
	needsSuffix map[string]bool
}

func (l *layout) add(object strictjson.Object) {
	for _, name := range object.Names() {
		if _, known := l.kinds[name]; !known {
			l.names = append(l.names, name)
		}
		value := object.Take(name)
		valueKind := kindOf(value)
		if valueKind == kindText {
			text := record.Plain(value)
			if xlsx.Unwritable.MatchString(text) {
				valueKind = kindJSON
			} else if lostValue(strings.TrimSpace(text)) != nil {
				l.needsSuffix[name] = true
			}
		}
		l.kinds[name] = l.kinds[name].with(valueKind)
	}
}

// cellTypes has the kinds that a workbook does not store as text.
var cellTypes = map[kind]xlsx.Type{kindNumber: xlsx.Number, kindBool: xlsx.Bool}

func (l *layout) columns() ([]xlsx.Column, error) {
	var columns []xlsx.Column
	for _, name := range l.names {
		header := name
		columnKind := cmp.Or(l.kinds[name], kindText)
		if columnKind != kindText || l.needsSuffix[name] || strings.Contains(name, ":") { // The name's own ending must not pass for a type.
			header += ":" + string(columnKind)
		}
		if name == "" || name != trimHeader(name) || xlsx.Unwritable.MatchString(name) || xlsx.TooLong(header) {
			return nil, fmt.Errorf("no header can name the field %s; JSON Lines can", plain.Quote(name))
		}
		columns = append(columns, xlsx.Column{Header: header, Type: cellTypes[columnKind]})
	}
	return columns, nil
}

// rows lays the records out under a header in row 1.
func (l *layout) rows(columns []xlsx.Column, records []json.RawMessage) ([]grid.Row, error) {
	var tally grid.Tally
	for _, c := range columns {
		if err := tally.AddCell(grid.Cell{Text: c.Header}); err != nil {
			return nil, errUnsyncable(err)
		}
	}
	rows := make([]grid.Row, len(records))
	for i, data := range records {
		cells, err := l.cells(record.Parse(data))
		if err != nil {
			return nil, fmt.Errorf("record %d, %w", i+1, err)
		}
		rows[i] = grid.Row{Number: i + 2, Cells: cells}
		if err := tally.AddRow(rows[i]); err != nil {
			return nil, errUnsyncable(err)
		}
	}
	return rows, nil
}

func (l *layout) cells(fields record.Fields) ([]grid.Cell, error) {
	var cells []grid.Cell
	for i, name := range l.names {
		text := cellText(fields[name], l.kinds[name])
		if xlsx.TooLong(text) {
			return nil, fmt.Errorf("field %s: a cell holds at most %d characters; JSON Lines holds 1 MiB", plain.Quote(name), xlsx.MaxCellLength)
		}
		if l.kinds[name] == kindJSON {
			if err := grid.CheckDepth(text); err != nil {
				return nil, fmt.Errorf("field %s: %w", plain.Quote(name), errUnsyncable(err))
			}
		}
		if text != "" {
			cells = append(cells, grid.Cell{Text: text, Column: int32(i)})
		}
	}
	return cells, nil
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
