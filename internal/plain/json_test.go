package plain_test

import (
	"encoding/json"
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

func TestIndentedJSONIsEscapedToo(t *testing.T) {
	got := string(plain.IndentJSON([]byte(" [1,\r\n\"\u009b\"]\r\n")))
	if want := "[\n  1,\n  \"\\u009b\"\n]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
