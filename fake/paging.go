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
	c.pageSize = size
	c.pageStyle = style
}

func (c *Collection) list(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	records := c.visible()
	query := r.URL.Query()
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
	more := end < len(records)
	cursor := json.RawMessage("null")
	if more {
		// A cursor names the last record given, so a delete does not shift the pages after it.
		serial := strconv.Itoa(records[end-1].serial)
		cursor = encode(serial)
		if c.pageStyle&PageByLink != 0 {
			query.Set("cursor", serial)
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

// pageStart returns the index of the first record that query asks for, and whether the position is valid.
func (c *Collection) pageStart(records []*record, query url.Values) (start int, ok bool) {
	switch {
	case query.Has("cursor") && c.pageStyle&(PageByCursor|PageByLink) != 0:
		after, err := strconv.Atoi(query.Get("cursor"))
		start = sort.Search(len(records), func(i int) bool { return records[i].serial > after })
		return start, err == nil && after >= 0
	case query.Has("page") && c.pageStyle&PageByNumber != 0:
		page, err := strconv.Atoi(query.Get("page"))
		pagesBefore := min(page-1, len(records)) // The cap prevents an overflow.
		return min(pagesBefore*c.pageSize, len(records)), err == nil && page >= 1
	case query.Has("offset") && c.pageStyle&PageByOffset != 0:
		offset, err := strconv.Atoi(query.Get("offset"))
		return min(offset, len(records)), err == nil && offset >= 0
	}
	return 0, true
}
