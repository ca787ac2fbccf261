package harborkit

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/route"
)

// Paging tells [All] how to ask for a listing's next response. The vendor documents
// no paging, so the names are yours to give. The zero value follows next links on
// the same origin, from a Link header or the body, and otherwise expects one response.
type Paging struct {
	style        pagingStyle
	field, param string
	in, idField  string
}

type pagingStyle int

const (
	byLink pagingStyle = iota
	byCursor
	byPage
	byOffset
	unpaged
)

// ByCursor sends each response's field, a string or a number, back in the query
// parameter param. It ends when the field is missing, null, empty or 0, or a response
// says that there is no more. The field may be dotted, as in "meta.next".
func ByCursor(field, param string) Paging { return Paging{style: byCursor, field: field, param: param} }

// ByPage counts pages in the query parameter param. It ends at an empty page, or at
// one that says there is no more.
//
// The server may count from 0 or from 1. To find out which, the first request goes
// without param, or with 0 if that is refused, and the second asks for page 1.
func ByPage(param string) Paging { return Paging{style: byPage, param: param} }

// ByOffset sends a number of items to skip, from 0, in the query parameter param. Each
// page overlaps the last by one item, which shows a shift. It ends as [ByPage] does.
func ByOffset(param string) Paging { return Paging{style: byOffset, param: param} }

// Unpaged says that one response is the whole listing, whatever else it holds. It is
// for a route with a field that only looks like paging, such as a "total" of clicks.
func Unpaged() Paging { return Paging{style: unpaged} }

// In names the field that holds the list, if that is not "items". It may be dotted,
// as in "data.links". A bare array needs no name.
func (p Paging) In(field string) Paging {
	p.in = field
	return p
}

// IDField names the field that tells items apart, if that is not "id", "_id" or "uuid".
func (p Paging) IDField(field string) Paging {
	p.idField = field
	return p
}

// styleNames are stored in a sync's history.
var styleNames = []string{byLink: "link", byCursor: "cursor", byPage: "page", byOffset: "offset", unpaged: "unpaged"}

// MarshalText returns the paging in a form that every later release reads.
func (p Paging) MarshalText() ([]byte, error) {
	v := url.Values{"by": {styleNames[p.style]}, "field": {p.field}, "param": {p.param}, "in": {p.in}, "id": {p.idField}}
	maps.DeleteFunc(v, func(_ string, value []string) bool { return value[0] == "" })
	return []byte(v.Encode()), nil
}

// UnmarshalText reads what MarshalText returned.
func (p *Paging) UnmarshalText(text []byte) error {
	v, err := url.ParseQuery(string(text))
	style := slices.Index(styleNames, v.Get("by"))
	if err != nil || style < 0 {
		return fmt.Errorf("%q is not a Paging", text)
	}
	*p = Paging{pagingStyle(style), v.Get("field"), v.Get("param"), v.Get("in"), v.Get("id")}
	return nil
}

func (p Paging) check() error {
	if p.param == "" && p.style != byLink && p.style != unpaged || p.field == "" && p.style == byCursor {
		return fmt.Errorf("%w: a name in the Paging is empty", ErrInvalidRequest)
	}
	return nil
}

// aim points req at the walk's position.
func (w *walk) aim(req *Request) {
	switch {
	case w.style == byLink && w.position != "":
		req.Path, req.Query = w.position, nil // A link is complete.
	case w.style == byPage, w.position != "":
		req.Path = route.WithoutParam(req.Path, w.param)
		if req.Query == nil {
			req.Query = url.Values{}
		}
		if req.Query.Del(w.param); w.position != "" {
			req.Query.Set(w.param, w.position)
		}
	}
}

// next returns the position after the latest response, or "" if there is none.
func (w *walk) next(owed bool) (next string, err error) {
	s := w.signs
	switch w.style {
	case byCursor:
		if next, err = w.fields.Cursor(w.field); listing.IsNone(next) && (next != "0" || !owed) {
			next = ""
		}
		if err != nil || next != "" || !s.Link.Found() {
			break
		}
		w.style = byLink
		fallthrough
	case byLink:
		if s.Link.Found() {
			next, err = w.resolve(s.Link.Value)
		}
	case byPage, byOffset:
		if owed || w.mayGoOn() {
			next = w.count()
		}
	}
	if w.empty > 0 && next == w.position {
		return "", err
	}
	return next, err
}

// mayGoOn reports whether a listing that is paged by counting has yet to show its end.
func (w *walk) mayGoOn() bool {
	s := w.signs
	switch {
	case w.empty > 0:
		return s.Next.Found() && !w.repeated
	case s.Next.Found() || w.total.N > w.items:
		return true
	}
	return !s.NoNext && !w.total.Reached(w.items) && (w.style == byOffset || w.changed || !s.Pages.Reached(w.pages))
}

// count returns the next page's number or offset.
func (w *walk) count() string {
	if w.style == byPage {
		page, _ := strconv.Atoi(w.position) // The probe is followed by page 1.
		return strconv.Itoa(page + 1)
	}
	if w.overlap = w.length > 1; w.overlap { // Pages of one item cannot overlap.
		return strconv.Itoa(w.items - 1)
	}
	return strconv.Itoa(w.items)
}

// resolve makes a link absolute, as far as the Doer tells where it sends requests.
func (w *walk) resolve(link string) (string, error) {
	var base string
	if c, ok := w.client.(interface{ BaseURL() string }); ok {
		base = c.BaseURL()
	}
	return route.Follow(base, w.sent, link)
}
