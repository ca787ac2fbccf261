package sheet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// cellDigits is how many digits of a number a spreadsheet keeps.
const cellDigits = 15

// unwritable matches what a workbook's XML cannot hold, or would take for an escape.
var unwritable = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]|_x[[:xdigit:]]{4}_`)

// WriteWorkbook writes JSON objects as an xlsx workbook that [Read] reads back as
// the same values. Headers carry the columns' types, and text is never a formula.
// A number of over 15 digits goes in as text under :number. A column goes in as
// :json if it is nested or mixed, or has text with control characters.
//
// A value that no cell can hold is an error, and then nothing is written. A cell
// holds 32,767 characters.
func WriteWorkbook(w io.Writer, records []json.RawMessage) error {
	l := layout{kinds: map[string]kind{}}
	for i, value := range records {
		o, err := strictjson.Split(value)
		if err != nil {
			return fmt.Errorf("record %d: %w", i+1, err)
		}
		l.add(o.Names(), parseObject(value))
	}
	if len(l.rows) >= excelize.TotalRows || len(l.names) > excelize.MaxColumns {
		return fmt.Errorf("a sheet cannot hold %d records of %d fields", len(l.rows), len(l.names))
	}
	file := excelize.NewFile()
	defer file.Close() //nolint:errcheck // It only removes temporary files.
	if err := l.fill(file); err != nil {
		return err
	}
	return file.Write(w)
}

// A layout is records, and the columns that they need.
type layout struct {
	rows  []object
	names []string // in order of first appearance
	kinds map[string]kind
}

func (l *layout) add(names []string, fields object) {
	for _, name := range names {
		value := fields.get(name)
		column, known := l.kinds[name]
		if !known {
			l.names = append(l.names, name)
		}
		k := kindOf(value)
		if k == kindText && unwritable.MatchString(textOf(value)) {
			k = kindJSON
		}
		l.kinds[name] = column.with(k)
	}
	l.rows = append(l.rows, fields)
}

func (l *layout) fill(file *excelize.File) error {
	const textFormat = 49 // It keeps 007 from becoming 7 when the cell is edited.
	textStyle, styleErr := file.NewStyle(&excelize.Style{NumFmt: textFormat})
	stream, err := file.NewStreamWriter(file.GetSheetName(0))
	if err := errors.Join(styleErr, err); err != nil {
		return err
	}
	cells := make([]any, len(l.names))
	for i, name := range l.names {
		if cells[i], err = l.header(name); err != nil {
			return err
		}
	}
	if err := stream.SetRow("A1", cells); err != nil {
		return err
	}
	for n, fields := range l.rows {
		for i, name := range l.names {
			cells[i] = cellValue(fields.get(name), l.kinds[name])
			if text, ok := cells[i].(string); ok && tooLong(text) {
				return fmt.Errorf("record %d, field %s: a cell holds at most %d characters; JSON Lines has no such limit", n+1, quote(name), excelize.TotalCellChars)
			} else if ok {
				cells[i] = excelize.Cell{StyleID: textStyle, Value: text}
			}
		}
		if err := stream.SetRow(fmt.Sprint("A", n+2), cells); err != nil {
			return err
		}
	}
	return stream.Flush()
}

// header returns a column's header, and settles its kind.
func (l *layout) header(name string) (string, error) {
	header, k := name, l.kinds[name]
	if _, suffix := parseHeader(name); suffix != kindText && (k == kindText || k == kindNone) {
		k = kindJSON // The name's own ending must not pass for the type.
	}
	if l.kinds[name] = k; k != kindText && k != kindNone {
		header += ":" + string(k)
	}
	if name == "" || name != trimHeader(name) || unwritable.MatchString(name) || tooLong(header) {
		return "", fmt.Errorf("no header can name the field %s; JSON Lines can", quote(name))
	}
	return header, nil
}

func tooLong(text string) bool {
	return len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars
}

// cellValue returns a string, a float64, a bool or, for an empty cell, nil.
func cellValue(value json.RawMessage, column kind) any {
	text := textOf(value)
	switch {
	case kindOf(value) == kindNone:
		return nil
	case column == kindJSON:
		return unwritable.ReplaceAllStringFunc(string(encode(decode(value))), func(match string) string {
			runes := []rune(match)
			return fmt.Sprintf(`\u%04x%s`, runes[0], string(runes[1:]))
		})
	case column == kindBool:
		return text == "true"
	case column == kindNumber && len(text)-strings.Count(text, "-")-strings.Count(text, ".") <= cellDigits && !strings.ContainsAny(text, "eE"):
		number, _ := strconv.ParseFloat(text, 64) // It is short and plain.
		return number
	}
	return text
}
