package strictjson_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/harborkit/harborkit/internal/strictjson"
)

func TestFieldsKeepTheirOrderAndTheirText(t *testing.T) {
	o, err := strictjson.Split([]byte(`{"z": 1, "a": null, "Z": [ 1.10 ], "\u007a": 2, "m": {}}`))
	if err != nil || !slices.Equal(o.Names(), []string{"z", "a", "Z", "m"}) || !slices.Equal(o.Repeated, []string{"z"}) {
		t.Fatalf("names %q, repeated %q, %v", o.Names(), o.Repeated, err)
	}
	for name, want := range map[string]string{"z": "2", "Z": "[ 1.10 ]", "a": "", "absent": ""} {
		if got := o.Take(name); string(got) != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if left := o.Names(); !slices.Equal(left, []string{"m"}) {
		t.Errorf("%q are left, want m alone", left)
	}
}

func TestOnlyAnObjectInUTF8IsSplit(t *testing.T) {
	for text, want := range map[string]error{
		`null`: strictjson.ErrNotObject, `[{}]`: strictjson.ErrNotObject, "{\"a\": \"caf\xe9\"}": strictjson.ErrNotUTF8,
	} {
		if _, err := strictjson.Split([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
	if _, err := strictjson.Split([]byte(`{"a": 1, oops}`)); err == nil {
		t.Error("text that is not JSON was split")
	}
}

func TestDecodeKeepsEveryDigit(t *testing.T) {
	var v any
	if err := strictjson.Decode([]byte("12345678901234567890123"), &v); err != nil || v != json.Number("12345678901234567890123") {
		t.Errorf("got %v, %v", v, err)
	}
}
