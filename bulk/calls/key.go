package calls

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// Keys and digests are stored in journals, so no release may change them.

// A keyMaker gives each call of a file its key.
type keyMaker struct {
	idLines map[string]int // where each id was seen
	repeats map[string]int // how often each digest has been seen, among calls without an id
}

func newKeyMaker() keyMaker {
	return keyMaker{idLines: map[string]int{}, repeats: map[string]int{}}
}

// add returns the key of the next call: its id, or else its digest and its number among identical calls.
func (k keyMaker) add(c Call) (string, error) {
	if c.ID == "" {
		d := digestOf(c)
		k.repeats[d]++
		return fmt.Sprintf("call:%s:%d", d, k.repeats[d]), nil
	}
	if line, seen := k.idLines[c.ID]; seen {
		return "", fmt.Errorf("the id %s is also on line %d", quote(c.ID), line)
	}
	k.idLines[c.ID] = c.Line
	return "id:" + c.ID, nil
}

// digestOf stands for what the call asks. It ignores the body's spacing, escapes,
// order of fields and spelling of numbers, which change when a tool writes the file anew.
func digestOf(c Call) string {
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
		fmt.Fprintf(w, "%s,", strictjson.CanonicalNumber(string(v)))
	default: // a boolean
		fmt.Fprintf(w, "%v,", v)
	}
}
