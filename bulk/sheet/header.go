package sheet

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
)

// maxHeaderRow is how many rows, not counting empty ones, are searched for the header.
const maxHeaderRow = 1000

// suffixes are the types that a header can end in.
var suffixes = []kind{kindText, kindNumber, kindBool, kindDate, kindURL, kindJSON}

// trimHeader drops spaces, and the invisible marks that come with pasted text.
func trimHeader(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}

// cutSuffix splits a header at its last colon. The suffix is in lower case.
func cutSuffix(header string) (name, suffix string) {
	i := strings.LastIndexByte(header, ':')
	if i < 0 {
		return header, ""
	}
	return trimHeader(header[:i]), strings.ToLower(trimHeader(header[i+1:]))
}

func parseHeader(text string) column {
	header := trimHeader(text)
	name, suffix := cutSuffix(header)
	if slices.Contains(suffixes, kind(suffix)) {
		return column{header: header, name: name, kind: kind(suffix)}
	}
	return column{header: header, name: header}
}

// nearMiss returns the type that an unknown suffix was probably meant for, if any.
func nearMiss(suffix string) kind {
	switch suffix {
	case "int", "integer", "float", "decimal", "numeric":
		return kindNumber
	case "str", "string":
		return kindText
	case "link":
		return kindURL
	}
	if len(suffix) < 3 { // As in title:de.
		return kindNone
	}
	for _, k := range suffixes {
		name := string(k)
		if strings.HasPrefix(suffix, name) || strings.HasPrefix(name, suffix) || oneTypoApart(suffix, name) {
			return k
		}
	}
	return kindNone
}

// oneTypoApart reports whether words differ in one letter, or in the order of two.
func oneTypoApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] { // Drop the start that they share,
		a = a[1:]
		b = b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] { // and the end.
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	isSwap := len(a) == 2 && b == a[1:]+a[:1]
	return len(a) <= 1 && len(b) <= 1 || isSwap
}

// How well a row names the key column.
const (
	matchNone = iota
	matchOtherCase
	matchExact
)

func matchKey(r grid.Row, key string) int {
	match := matchNone
	for _, c := range r.Cells {
		name := parseHeader(c.Text).name
		if name == key {
			return matchExact
		}
		if strings.EqualFold(name, key) {
			match = matchOtherCase
		}
	}
	return match
}

// A headerSearch is offered a file's rows from the top, until it is done. It finds the
// first row that has the key column. If that row spells the key in another case, it may be
// a title or a row of labels, so the next row is the header if it has the exact spelling.
type headerSearch struct {
	key         string
	tried       int
	found, done bool
	hasTitle    bool // the best header so far is not the first row
}

// offer reports whether r is the best header so far.
func (s *headerSearch) offer(r grid.Row) bool {
	if r.IsBlank() {
		return false
	}
	match := matchKey(r, s.key)
	best := match == matchExact || match == matchOtherCase && !s.found
	s.tried++
	s.done = match == matchExact || s.found || s.tried >= maxHeaderRow
	if best {
		s.found = true
		s.hasTitle = s.tried > 1
	}
	return best
}

func errNoHeader(key string) error {
	return fmt.Errorf("no row near the top has the key column %s, so there is no header", plain.Quote(key))
}

// findColumn returns the index of the column with a name, or else with it in another case, or -1.
func findColumn(columns []column, name string) int {
	if i := slices.IndexFunc(columns, func(c column) bool { return c.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}
