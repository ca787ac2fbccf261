package shared

import (
	"errors"
	"testing"
)

func FuzzDecode(f *testing.F) {
	type value struct{ N int }
	good, err := encode(&value{7})
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{string(good), string(good[:20]), `{"v":2}`, `{"v":1,"crc":0}`, ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		v, err := decode[value](stored)
		if (v == nil) != (errors.Is(err, errDamaged) || errors.Is(err, errNewer)) {
			t.Errorf("decode(%q) = %v, %v", stored, v, err)
		}
	})
}
