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

// IsCount reports whether a parameter counts pages or items, given how many items have been read.
func IsCount(param, value string, items int) bool {
	n, err := strconv.Atoi(value)
	if err != nil || n > items+1 {
		return false
	}
	name := fold(param)
	return !slices.ContainsFunc(notCounting, func(part string) bool { return strings.Contains(name, part) })
}

// LinkCounts reports whether a next link counts pages or items, in its query or at the end of its path.
func LinkCounts(link string, items int) bool {
	target, query, _ := strings.Cut(link, "?")
	params, _ := url.ParseQuery(query) // A malformed pair is no count.
	for name := range params {
		if IsCount(name, params.Get(name), items) {
			return true
		}
	}
	return IsCount(path.Base(path.Dir(target)), path.Base(target), items)
}
