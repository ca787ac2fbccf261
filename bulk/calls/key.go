package calls

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// Keys and digests are stored in journals, so no release may change them.

// A keyring gives each call of a file its key.
type keyring struct {
	idLines map[string]int // where each id was seen
	repeats map[string]int // how often each digest has been, among calls without an id
}

func newKeyring() keyring { return keyring{map[string]int{}, map[string]int{}} }

func (k keyring) add(c Call) (string, error) {
	if c.ID == "" {
		d := c.digest()
		k.repeats[d]++
		return fmt.Sprintf("call:%s:%d", d, k.repeats[d]), nil
	}
	if line, seen := k.idLines[c.ID]; seen {
		return "", fmt.Errorf("the id %s is also on line %d", quote(c.ID), line)
	}
	k.idLines[c.ID] = c.Line
	return "id:" + c.ID, nil
}

// digest stands for what the call asks. It ignores the body's spacing, escapes,
// order of fields and spelling of numbers, which change when a tool writes the file anew.
func (c Call) digest() string {
	h := sha256.New()
	writeCanonical(h, c.Method)
	writeCanonical(h, c.Path)
	var body any
	_ = strictjson.Decode(c.Body, &body) // No body is null, and one that is not JSON is never sent.
	writeCanonical(h, body)
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}

// writeCanonical is not json.Marshal, whose escapes vary with the version of Go.
func writeCanonical(w io.Writer, v any) {
	switch v := v.(type) {
	case map[string]any:
		fmt.Fprintf(w, "{%d:", len(v))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			writeCanonical(w, name)
			writeCanonical(w, v[name])
		}
	case []any:
		fmt.Fprintf(w, "[%d:", len(v))
		for _, element := range v {
			writeCanonical(w, element)
		}
	case string:
		fmt.Fprintf(w, `"%d:%s`, len(v), v)
	case nil:
		fmt.Fprint(w, "null,")
	case json.Number:
		fmt.Fprintf(w, "%s,", canonicalNumber(v))
	default: // a boolean
		fmt.Fprintf(w, "%v,", v)
	}
}

// canonicalNumber spells 9.90, 9.9 and 0.99E1 alike, as 99e-1. It works on the text,
// as a float64 would confuse long numbers. One whose exponent is past 32 bits stays as it is.
func canonicalNumber(n json.Number) string {
	mantissa, power, _ := strings.Cut(strings.ToLower(string(n)), "e")
	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	if err != nil {
		return string(n)
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	sign := strings.TrimSuffix(mantissa, unsigned)
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return "0"
	}
	return fmt.Sprintf("%s%se%d", sign, strings.TrimLeft(digits, "0"), exponent+int64(len(whole)-len(digits)))
}
