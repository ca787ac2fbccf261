package safejson_test

import (
	"encoding/json"
	"testing"

	"github.com/harborkit/harborkit/internal/safejson"
)

func TestLineEscapesControlsAndKeepsTheRest(t *testing.T) {
	got, err := safejson.Line(json.RawMessage("{\n \"a\": \"\u009b\u202e\x7f <é>\\u001b\", \"n\": 12345678901234567890.10}"))
	want := `{"a":"\u009b\u202e\u007f <é>\u001b","n":12345678901234567890.10}` + "\n"
	if string(got) != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestIndented(t *testing.T) {
	if got, err := safejson.Indented([]int{1}); string(got) != "[\n  1\n]\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := safejson.Indented(json.RawMessage("{")); got != nil || err == nil {
		t.Errorf("invalid JSON gave %q, %v", got, err)
	}
}
