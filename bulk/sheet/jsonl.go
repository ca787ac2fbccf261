package sheet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// readJSON reads objects that follow one another, or are the elements of one array.
func (t *Table) readJSON(text []byte) error {
	dec := json.NewDecoder(bytes.NewReader(text))
	row, counted := 1, 0
	moveToNext := func() {
		next := len(text) - len(bytes.TrimLeft(text[dec.InputOffset():], ", \t\n"))
		row, counted = row+bytes.Count(text[counted:next], []byte("\n")), next
	}
	inArray := bytes.HasPrefix(bytes.TrimSpace(text), []byte("["))
	if inArray {
		_, _ = dec.Token() // The bracket that was just seen.
	}
	for dec.More() {
		moveToNext()
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return fmt.Errorf("row %d is not valid JSON: %w", row, err)
		}
		t.addObject(row, value)
	}
	moveToNext()
	if inArray {
		if _, err := dec.Token(); err != nil {
			return fmt.Errorf(`row %d: the array has no closing "]"`, row)
		}
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("row %d: something follows the last object", row)
	}
	return nil
}

func (t *Table) addObject(row int, value json.RawMessage) {
	o, err := strictjson.Split(value)
	if err != nil {
		t.problems.add("row %d: %v", row, err)
		return
	}
	for _, name := range o.Repeated {
		t.problems.at(row, name, "the field is repeated")
	}
	for _, name := range o.Names() {
		if _, known := t.columns[name]; !known {
			t.columns[name] = column{kindJSON, row}
		}
	}
	t.add(row, parseObject(value))
}
