package record_test

import (
	"testing"

	"github.com/harborkit/harborkit/internal/record"
)

func TestTextKeepsEveryDigit(t *testing.T) {
	fields := record.Parse([]byte(`{"n": 9007199254740993, "s": "a\/b", "null": null, "list": [1]}`))
	for name, want := range map[string]string{"n": "9007199254740993", "s": "a/b", "null": "", "list": "", "absent": ""} {
		if got := fields.Text(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	if fields := record.Parse([]byte(`[1]`)); fields != nil {
		t.Errorf("a list has the fields %v", fields)
	}
}
