package strictjson_test

import (
	"testing"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// Journals hold keys that are made from the canonical spellings, so those must never change.
func TestANumberHasOneSpellingToStoreAndOneToRead(t *testing.T) {
	for _, c := range []struct{ number, canonical, decimal string }{
		{"9.90", "99e-1", "9.9"},
		{"-1.2E+3", "-12e2", "-1200"},
		{"-0.0015", "-15e-4", "-0.0015"},
		{"7", "7e0", "7"},
		{"-0.0", "0", "0"},
		{"10e400", "1e401", "1e401"},
		{"1e-400", "1e-400", "1e-400"},
		{"1.0E9999999999", "1.0E9999999999", "1.0E9999999999"},
	} {
		if canonical, decimal := strictjson.CanonicalNumber(c.number), strictjson.Decimal(c.number); canonical != c.canonical || decimal != c.decimal {
			t.Errorf("%s is %s and %s, want %s and %s", c.number, canonical, decimal, c.canonical, c.decimal)
		}
	}
}
