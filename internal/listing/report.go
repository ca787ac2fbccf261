package listing

import (
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A Report says how a listing was read, once it has been read to its end.
type Report struct {
	// Responses is how many it took.
	Responses int
	// Numbered means that a page was asked for by counting pages or items, with no
	// overlap. If a record is deleted between two such pages, another is skipped unseen.
	Numbered bool
	// Unmarked is set if the caller named no paging, and the only response had no sign
	// either way: neither that there is more, nor that it is all.
	Unmarked *Unmarked
}

// Unmarked is a response that may be a whole listing, or only its first page.
type Unmarked struct {
	In, IDField string // as the caller named them
	Items       []Item
}

// notCounting are parts of the names of parameters whose number is an id or a page's size.
var notCounting = []string{"cursor", "after", "before", "since", "token", "marker", "id", "limit", "size", "per", "max", "count", "top"}

// countOf returns a parameter's number, if it may count pages or items.
func countOf(param, value string) (n int, ok bool) {
	name := fold(param)
	if slices.ContainsFunc(notCounting, func(part string) bool { return strings.Contains(name, part) }) {
		return 0, false
	}
	n, err := strconv.Atoi(value)
	return n, err == nil
}

// countIn returns the number of the page or the item that a link leads to, if it has one
// in its query or at the end of its path. Of several it takes the least, as an id is seldom small.
func countIn(link string) (n int, ok bool) {
	target, query, _ := strings.Cut(link, "?")
	params, _ := url.ParseQuery(query) // A malformed pair is no count.
	params.Add(path.Base(path.Dir(target)), path.Base(target))
	var counts []int
	for name := range params {
		if n, ok := countOf(name, params.Get(name)); ok {
			counts = append(counts, n)
		}
	}
	if counts == nil {
		return 0, false
	}
	return slices.Min(counts), true
}
