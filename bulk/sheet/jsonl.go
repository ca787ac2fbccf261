package sheet

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// readJSON reads objects that follow one another, or are the elements of one array.
func (t *Table) readJSON(text []byte) error {
	for v, err := range strictjson.Lines(bytes.NewReader(text), "row", maxFileBytes) {
		if err != nil {
			return fmt.Errorf("row %d: %w", v.Line, err)
		}
		t.addObject(v.Line, v.Text)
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
