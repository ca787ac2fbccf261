package sheet

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func FuzzParseObjectAgreesWithUnmarshal(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{ }`, `7`, `null`, `"{"`, `[{"a":1}]`, `{"":null,"a":1,"a":2}`,
		"{ \"a\" :\n[1, {\"b\": \"]\"}] ,\t\"c\": {} }", `{"\u0061\":":"\\","b":"\",}"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var value json.RawMessage
		if !utf8.Valid(text) || json.Unmarshal(text, &value) != nil {
			return
		}
		var want map[string]json.RawMessage
		_ = json.Unmarshal(value, &want) // What is not an object has no fields.
		got := parseObject(value)
		if len(got) != len(want) {
			t.Errorf("got %s, want %s", got, want)
		}
		for name, value := range want {
			if !bytes.Equal(got.get(name), value) {
				t.Errorf("%q is %s, want %s", name, got.get(name), value)
			}
		}
	})
}
