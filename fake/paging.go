package fake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sort"
	"strconv"
)

// PageStyle is a way to page a [Collection]. Styles can be combined with |.
//
// Assumption: LinkHarbor documents no paging, so these names are common
// conventions. A position that is not a whole number in its range gets a 400.
type PageStyle int

const (
	// PageByLink gives a Link header with rel="next" on every page but the last.
	PageByLink PageStyle = 1 << iota
	// PageByCursor takes ?cursor=, and gives "next_cursor", which is null on the last page.
	PageByCursor
	// PageByNumber takes ?page=, from 1, and gives "has_more".
	PageByNumber
	// PageByOffset takes ?offset=, from 0, and gives "total".
	PageByOffset
)

// Paginate makes the listing come in pages of size records, or in one response if
// size is 0. It panics if size is negative or style is zero.
func (c *Collection) Paginate(size int, style PageStyle) {
	if size < 0 || style == 0 {
		panic(fmt.Sprintf("fake: a collection cannot have pages of size %d in style %d", size, style))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pageSize, c.pageStyle = size, style
}

func (c *Collection) list(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	records, query := c.visible(), r.URL.Query()
	if c.pageSize == 0 {
		writeItems(w, encodeRecords(records))
		return
	}
	start, ok := c.pageStart(records, query)
	if !ok {
		harborError{Message: "There is no such position in the listing."}.write(w, http.StatusBadRequest)
		return
	}
	end := start + min(c.pageSize, len(records)-start)
	more, cursor := end < len(records), json.RawMessage("null")
	if more {
		// A cursor names the last record given, so a delete does not shift the pages after it.
		serial := strconv.Itoa(records[end-1].serial)
		cursor = encode(serial)
		if query.Set("cursor", serial); c.pageStyle&PageByLink != 0 {
			w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, r.URL.EscapedPath(), query.Encode()))
		}
	}
	body := object{"items": encode(encodeRecords(records[start:end]))}
	if c.pageStyle&PageByCursor != 0 {
		body["next_cursor"] = cursor
	}
	if c.pageStyle&PageByNumber != 0 {
		body["has_more"] = encode(more)
	}
	if c.pageStyle&PageByOffset != 0 {
		body["total"] = encode(len(records))
	}
	writeJSON(w, http.StatusOK, body)
}

// pageStart returns the index of the first record that query asks for.
func (c *Collection) pageStart(records []*record, query url.Values) (start int, ok bool) {
	number := func(name string, least int) int {
		n, err := strconv.Atoi(query.Get(name))
		ok = err == nil && n >= least
		return n - least
	}
	switch ok = true; {
	case query.Has("cursor") && c.pageStyle&(PageByCursor|PageByLink) != 0:
		after := number("cursor", 0)
		start = sort.Search(len(records), func(i int) bool { return records[i].serial > after })
	case query.Has("page") && c.pageStyle&PageByNumber != 0:
		start = min(number("page", 1), len(records)) * c.pageSize
	case query.Has("offset") && c.pageStyle&PageByOffset != 0:
		start = number("offset", 0)
	}
	return min(start, len(records)), ok
}
