package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
)

const (
	maxEmptyPages = 100 // in a row
	maxListed     = 1_000_000
)

// The remedies that an [ErrTruncated] ends with, apart from [listing.ErrChanged].
var (
	errCheckNames = errors.New("check the style of paging and its names")
	errNameStyle  = plain.Errorf("say how it is paged, with %s, or use %s if one response is all",
		plain.Option("All and ByCursor, ByPage or ByOffset"), plain.Option("Unpaged"))
)

// A walk is one pass over a listing. For each response it takes three steps:
//
//	fetch -> admit its items -> advance
type walk struct {
	Paging
	client Doer
	path   string
	opts   []CallOption

	position string // the value of param, or the link, that gives the next response
	overlap  bool   // that response must begin with the last item read

	// Of the latest response:
	sent     string // its request's path, as the options left it
	response Response
	fields   listing.Fields
	signs    listing.Signs
	length   int  // of its list
	repeated bool // it gives the same next position as the one before

	seen         listing.Seen
	visited      map[string]bool // the cursors and links
	responses    int
	pages, items int           // that have been read
	empty        int           // pages in a row
	total        listing.Count // the last that was about the whole listing
	changed      bool          // the total or the count of pages has moved
	numbered     bool          // as in listing.Report
	first        []listing.Item
}

func newWalk(c Doer, path string, p Paging, opts []CallOption) *walk {
	w := &walk{Paging: p, client: c, path: path, opts: opts, visited: map[string]bool{}}
	if p.style == byOffset {
		w.position = "0"
	}
	return w
}

// fetch decodes the response at the walk's position into out.
func (w *walk) fetch(ctx context.Context, out json.Unmarshaler) error {
	var theirs *Response
	last := func(c *callConfig) error {
		theirs, c.capture = c.capture, &w.response
		w.aim(&c.req)
		w.sent = c.req.Path
		return nil
	}
	w.response = Response{}
	err := w.client.Do(ctx, http.MethodGet, w.path, nil, out, append(slices.Clip(w.opts), last)...)
	if theirs != nil {
		*theirs = w.response
	}
	noList, _ := errors.AsType[*listing.NoListError](err)
	refused := slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity}, w.response.StatusCode)
	switch {
	case noList != nil && noList.Lists != nil:
		return plain.Errorf("%w; name the right one with %s", err, plain.Option("Paging.In"))
	case w.style == byLink && w.position != "" && errors.Is(err, ErrInvalidRequest):
		return w.truncated(errNameStyle, "its next link cannot be followed (%v)", err)
	case w.style == byPage && w.responses == 0 && refused && w.position != "1":
		w.position = map[string]string{"": "0", "0": "1"}[w.position] // The server may insist on a page.
		return w.fetch(ctx, out)
	case w.emptyProbe() && errors.Is(err, ErrNotFound) && !w.signs.More.Found():
		return nil // It counts from 0, and has no items.
	}
	return err
}

// emptyProbe reports whether the only response so far is the first of [ByPage], and is empty.
func (w *walk) emptyProbe() bool { return w.style == byPage && w.responses == 1 && w.length == 0 }

// admit returns the indexes of a response's new items, unless it shows that some were missed.
func (w *walk) admit(items []listing.Item, fields listing.Fields) ([]int, error) {
	var s listing.Signs
	if w.style != unpaged {
		s = listing.ReadSigns(listing.Response{Path: w.sent, Header: w.response.Header, Fields: fields, In: w.in, Items: len(items)})
	}
	w.responses++
	if w.responses == 1 {
		w.first = items
	}
	w.changed = w.changed || w.signs.Pages.Found() && s.Pages.N != w.signs.Pages.N
	stopped := w.signs.GoesOn() && !s.GoesOn()
	w.fields, w.signs, w.length, w.repeated = fields, s, len(items), s.Next == w.signs.Next
	if s.Total.N > len(items) || w.responses == 1 && s.Total.Reached(len(items)) { // Any other may count only this page.
		if s.Total.N < w.total.N {
			return nil, w.truncated(listing.ErrChanged, "%v fell from %d to %d", s.Total, w.total.N, s.Total.N)
		}
		w.changed, w.total = w.changed || w.total.Found() && s.Total.N != w.total.N, s.Total
	}
	afterProbe := w.style == byPage && w.position == "1" && w.responses == 2
	fresh, err := w.seen.Add(items, listing.Join{Overlap: w.overlap, AfterProbe: afterProbe, Changed: w.changed})
	if err != nil {
		return nil, w.truncated(listing.ErrChanged, "%v", err)
	}
	if afterProbe && stopped && len(items) > 0 && len(fresh) == 0 {
		return nil, w.truncated(listing.ErrChanged, "the last page brought nothing new")
	}
	if w.items+len(fresh) > maxListed {
		return nil, w.truncated(errCheckNames, "it has more than %d", maxListed)
	}
	w.items += len(fresh)
	if !afterProbe || len(fresh) == len(items) && w.items > len(fresh) {
		w.pages++ // Page 1 does not count if it brought the probe again, or the probe was empty.
	}
	if w.empty++; len(fresh) > 0 || len(items) > 0 && !w.overlap {
		w.empty = 0
	}
	return fresh, nil
}

// advance moves past a response, and reports whether to fetch another.
func (w *walk) advance() (more bool, err error) {
	s := w.signs
	owed := s.More // a sign that there is more, beyond doubt
	if s.Pages.N > w.pages {
		owed = cmp.Or(owed, s.Pages.Sign)
	}
	next := ""
	// A server that counts from 1 may give the probe an empty last page.
	emptyProbe := w.emptyProbe() && w.position != "1" && !w.total.Reached(0)
	if !s.Last || s.More.Found() || emptyProbe {
		if next, err = w.next(owed.Found() || emptyProbe); err != nil {
			return false, w.truncated(errCheckNames, "%v", err)
		}
	}
	switch {
	case next == "":
		return false, w.end(owed)
	case w.empty >= maxEmptyPages:
		return false, w.truncated(errCheckNames, "%d pages in a row were empty", w.empty)
	case w.visited[next]:
		return false, w.truncated(errCheckNames, "a cursor or link came a second time")
	}
	w.position, w.visited[next] = next, w.style == byCursor || w.style == byLink
	w.numbered = w.numbered || w.counts()
	return true, nil
}

// counts reports whether the position counts pages or items, with no overlap.
func (w *walk) counts() bool {
	switch w.style {
	case byLink:
		return listing.LinkCounts(w.position, w.items)
	case byCursor:
		return listing.IsCount(w.param, w.position, w.items)
	}
	return !w.overlap
}

// report describes a walk that has ended.
func (w *walk) report() listing.Report {
	r := listing.Report{Responses: w.responses, Numbered: w.numbered}
	ended := w.signs.Last || w.signs.NoNext || w.total.Reached(w.items) || w.signs.Pages.Reached(w.pages)
	if w.style == byLink && w.responses == 1 && !ended {
		r.Unmarked = &listing.Unmarked{In: w.in, IDField: w.idField, Items: w.first}
	}
	return r
}

// end checks a response that has no next position, given the sign that there is more, if any.
func (w *walk) end(sign listing.Sign) error {
	s, remedy := w.signs, errCheckNames
	if w.changed {
		remedy = listing.ErrChanged
	} else if w.style == byLink && w.responses == 1 {
		remedy = errNameStyle
	}
	if !s.Last && (w.empty == 0 || !w.repeated) {
		sign = cmp.Or(sign, s.Next)
	}
	// A cursor may echo the request's, so it counts only where none was sent.
	if w.responses == 1 && !s.Last && !s.NoNext && !w.total.Reached(w.items) && !s.Pages.Reached(w.pages) {
		sign = cmp.Or(sign, s.Cursor)
	}
	switch {
	case w.total.N > w.items:
		return w.truncated(remedy, "%v says that there are %d", w.total, w.total.N)
	case sign.Found():
		return w.truncated(remedy, "%v shows that there is more", sign)
	}
	return nil
}

func (w *walk) truncated(remedy error, format string, args ...any) error {
	path, _, _ := strings.Cut(w.path, "?") // A query may be private.
	return fmt.Errorf("GET %s: %w after %d items: %s; %w", plain.Short(path, 300), ErrTruncated, w.items, fmt.Sprintf(format, args...), remedy)
}
