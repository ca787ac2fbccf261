package plain_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/internal/plain"
)

func TestLineEscapesControlsAndKeepsTheRest(t *testing.T) {
	got, err := plain.JSONLine(json.RawMessage("{\n \"a\": \"\u009b\u202e\x7f <é>\\u001b\", \"n\": 12345678901234567890.10}"))
	want := `{"a":"\u009b\u202e\u007f <é>\u001b","n":12345678901234567890.10}` + "\n"
	if string(got) != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestIndented(t *testing.T) {
	nested := func(s string) string { return strings.Repeat("[", 500) + s + strings.Repeat("]", 500) }
	brackets := `"\"` + strings.Repeat("[", 1000) + `"`
	wide := strings.Repeat("[", 20) + strings.Repeat("1,", 10_000) + "1" + strings.Repeat("]", 20)
	for name, tc := range map[string]struct{ text, want string }{
		"shallow":              {" [1,\r\n\"\u009b\"]\n", "[\n  1,\n  \"\\u009b\"\n]"},
		"brackets in a string": {"[" + brackets + "]", "[\n  " + brackets + "\n]"},
		"deep":                 {nested("1,\r\n \"\u009b\""), nested("1,\n \"\\u009b\"")},
		"less deep, but wide":  {wide, wide},
	} {
		if got := string(plain.IndentJSON([]byte(tc.text))); got != tc.want+"\n" {
			t.Errorf("%s: got %d bytes, %.100q", name, len(got), got)
		}
	}
}
