package record_test

import (
	"bytes"
	"testing"

	"github.com/harborkit/harborkit/internal/record"
)

func TestValuesAreEqualRespelledOrDifferent(t *testing.T) {
	const different, respelled, equal = 0, 1, 2
	for _, tc := range []struct {
		sent, stored string
		want         int
	}{
		{`9.90`, `9.9`, equal},
		{`9.90`, `"9.9"`, equal},
		{`"TRUE"`, `true`, equal},
		{`false`, `0`, equal},
		{`null`, ``, equal},
		{`{"a":1,"b":null}`, `{"a":1.0}`, equal},
		{`"a\r\nb"`, `"a\nb"`, equal},
		{`"2027-01-01T02:00:00+02:00"`, `"2027-01-01T00:00:00.000Z"`, equal},
		{`"2026-12-31T05:36:55.165Z"`, `"2026-12-31 05:36:55.165+00"`, equal},
		{`"2027-01-01T00:00:00.123456Z"`, `"2027-01-01T00:00:00.123Z"`, equal},
		{`"2027-01-01T00:00:00.9Z"`, `"2027-01-01T00:00:01Z"`, equal},

		{`" Our  Shop"`, `"our shop"`, respelled},
		{`"cafe\u0301"`, `"café"`, respelled},
		{`"+48 600 100"`, `"+48600100"`, respelled},
		{`"shop.example"`, `"https://shop.example/"`, respelled},
		{`"2027-01-31"`, `"2027-01-31T00:00:00+01:00"`, respelled},
		{`"2027-01-31T10:00"`, `"2027-01-31T10:00:00Z"`, respelled},
		{`"9.9"`, `"9.90"`, respelled},
		{`[1,2]`, `[2,1]`, respelled},
		{`null`, `""`, respelled},
		{`[]`, ``, respelled},
		{`{"a":[{"n":"X"}]}`, `{"a":[{"n":"x","id":1}],"id":7}`, respelled},

		{`false`, `true`, different},
		{`false`, ``, different},
		{`null`, `0`, different},
		{`"00123"`, `123`, different},
		{`"A long title"`, `"A long tit"`, different},
		{`"/abc1"`, `"/AbC-1"`, different},
		{`"C#"`, `"C"`, different},
		{`"1 11"`, `"11 1"`, different},
		{`"secret"`, `"********"`, different},
		{`"http://a.example"`, `"https://a.example"`, different},
		{`9007199254740993`, `9007199254740992`, different},
		{`"2027-01-01T00:00:00.4Z"`, `"2027-01-01T00:00:00.5Z"`, different},
		{`"2027-01-31"`, `"2027-01-31T01:00:00Z"`, different},
		{`{"a":1}`, `{}`, different},
		{`[1,1]`, `[1,2]`, different},
		{`"a"`, `["a"]`, different},
	} {
		sent, stored := []byte(tc.sent), []byte(tc.stored)
		isEqual, isRespelled := record.Equal(sent, stored), record.Respelled(sent, stored)
		if isEqual != (tc.want == equal) || isRespelled != (tc.want != different) {
			t.Errorf("%s stored as %s: equal %v, respelled %v", sent, stored, isEqual, isRespelled)
		}
	}
}

func TestAnEditOfAFractionOfASecondIsAnEdit(t *testing.T) {
	if record.Identical([]byte(`"2027-01-01T00:00:00Z"`), []byte(`"2027-01-01T00:00:00.1Z"`)) {
		t.Error("the two are identical")
	}
}

func TestKeysAreNearIfOnlyTheirSpellingDiffers(t *testing.T) {
	for _, tc := range []struct {
		sent, stored string
		near         bool
	}{
		{`"Spring Sale!"`, `"spring-sale"`, true},
		{`"ΟΔΟΣ"`, `"οδος"`, true},
		{`"12"`, `12`, true},
		{`9.90`, `"9.9"`, true},
		{`"2025-01-01T02:00:00+02:00"`, `"2025-01-01T00:00:00.000Z"`, true},
		{`"Łódź"`, `"lodz"`, true},
		{`"Straße"`, `"STRASSE"`, true},
		{`"C++"`, `"c"`, true},
		{`"shop.example"`, `"https://shop.example/"`, true},
		{`"1.10"`, `"1.1"`, false},
		{`9007199254740993`, `9007199254740992`, false},
		{`"shop"`, `"shops"`, false},
		{`"🙂"`, `"🙁"`, false},
	} {
		if near := record.Fold([]byte(tc.sent)) == record.Fold([]byte(tc.stored)); near != tc.near {
			t.Errorf("%s and %s: near is %v", tc.sent, tc.stored, near)
		}
	}
	for _, noKey := range []string{``, `null`, `""`, `true`, `["a"]`} {
		if got := record.Fold([]byte(noKey)); got != "" {
			t.Errorf("%s folds to %q", noKey, got)
		}
	}
}

func TestCanonicalSpellsEqualCellsAlike(t *testing.T) {
	a := record.Canonical([]byte(`{"n":9.90,"at":"2027-01-01T02:00:00+02:00","gone":null,"empty":""}`))
	b := record.Canonical([]byte(`{"at":"2027-01-01T00:00:00Z","n":9.9}`))
	if !bytes.Equal(a, b) || bytes.Equal(a, record.Canonical([]byte(`{"n":9.9}`))) {
		t.Errorf("got %s and %s", a, b)
	}
}
