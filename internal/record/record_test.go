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

func TestKeysAreNearOrTheSame(t *testing.T) {
	for _, tc := range []struct {
		sent, stored string
		near, same   bool
	}{
		{`"Spring Sale!"`, `"spring-sale"`, true, true},
		{`"don't"`, `"DONT"`, true, true},
		{`"ΟΔΟΣ"`, `"οδος"`, true, true},
		{`"cafe\u0301"`, `"café"`, true, true},
		{`"Top 10 2025"`, `"top-10-2025"`, true, true},
		{`"12"`, `12`, true, true},
		{`9.90`, `"9.9"`, true, true},
		{`"2025-01-01T02:00:00+02:00"`, `"2025-01-01T00:00:00.000Z"`, true, true},
		{`"Café"`, `"cafe"`, true, false},
		{`"Łódź"`, `"lodz"`, true, false},
		{`"Straße"`, `"STRASSE"`, true, false},
		{`"C++"`, `"c"`, true, false},
		{`"row-1-11"`, `"row-11-1"`, true, false},
		{`"v1.10"`, `"v110"`, true, false},
		{`"-5"`, `"5"`, true, false},
		{`1.5`, `15`, true, false},
		{`"1.10"`, `"1.1"`, false, false},
		{`9007199254740993`, `9007199254740992`, false, false},
		{`"shop"`, `"shops"`, false, false},
		{`"🙂"`, `"🙁"`, false, false},
		{`"?"`, `"!"`, false, false},
	} {
		sent, stored := []byte(tc.sent), []byte(tc.stored)
		if near, same := record.Fold(sent) == record.Fold(stored), record.Same(sent, stored); near != tc.near || same != tc.same {
			t.Errorf("%s and %s: near %v and same %v, want %v and %v", sent, stored, near, same, tc.near, tc.same)
		}
	}
	for _, noKey := range []string{``, `null`, `""`, `true`, `["a"]`} {
		if got := record.Fold([]byte(noKey)); got != "" {
			t.Errorf("%s folds to %q", noKey, got)
		}
	}
}

func TestSameValues(t *testing.T) {
	for _, tc := range []struct {
		sent, stored string
		same         bool
	}{
		{`"https://Shop.example"`, `"https://shop.example/"`, true},
		{`"true"`, `true`, true},
		{`""`, ``, true},
		{`null`, `0.0`, true},
		{`{"a":[1,"X"]}`, `{"a":[1.0,"x"],"id":7}`, true},
		{`"x"`, ``, false},
		{`""`, `"x"`, false},
		{`false`, `true`, false},
		{`null`, `"x"`, false},
		{`{"a":1}`, `{}`, false},
		{`{}`, `"x"`, false},
		{`"a"`, `["a"]`, false},
		{`[1,2]`, `[2,1]`, false},
	} {
		if got := record.Same([]byte(tc.sent), []byte(tc.stored)); got != tc.same {
			t.Errorf("%s stored as %s: %v", tc.sent, tc.stored, got)
		}
	}
}
