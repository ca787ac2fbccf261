package harborkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// Pages holds the calls on LinkHarbor's pages.
type Pages struct{ client *Client }

const pagesPath = "/v1/pages"

// All yields every page of GET /v1/pages, which is safe to repeat, as [All] does.
// The vendor documents no paging, so begin with the zero [Paging].
func (p *Pages) All(ctx context.Context, paging Paging) iter.Seq2[Page, error] {
	return All[Page](ctx, p.client, pagesPath, paging)
}

// List returns every page of GET /v1/pages, or an error, as [List] does.
func (p *Pages) List(ctx context.Context) ([]Page, error) {
	all, err := List[Page](ctx, p.client, pagesPath)
	return all.Items, err
}

// A Page is a LinkHarbor page. The vendor does not document its fields, so it
// keeps its JSON whole. In a mock, write Page{JSON: []byte(`{"id": 1}`)}.
type Page struct {
	JSON json.RawMessage
}

// Decode fills v from the page, as [json.Unmarshal] does, except that a number
// decoded into an interface becomes a [json.Number] and so keeps every digit.
func (p Page) Decode(v any) error {
	if err := strictjson.Decode(p.JSON, v); err != nil {
		return fmt.Errorf("decoding a page: %w", err)
	}
	return nil
}

// MarshalJSON returns the page's JSON.
func (p Page) MarshalJSON() ([]byte, error) { return p.JSON.MarshalJSON() }

// UnmarshalJSON keeps a copy of data.
func (p *Page) UnmarshalJSON(data []byte) error {
	p.JSON = bytes.Clone(data)
	return nil
}

// String returns the page's JSON.
func (p Page) String() string { return string(p.JSON) }

// A Doer makes JSON calls: a [*Client], a [*LinkHarbor], or a wrapper of one.
type Doer interface {
	Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error
}

// List returns all that [All] yields with the zero [Paging], or an error and no
// items. If the listing changes while it is read, List starts again, twice at most.
func List[T any](ctx context.Context, c Doer, path string, opts ...CallOption) (Listing[T], error) {
	return listing.Collect(func() (Listing[T], error) {
		r := newListReader[T](c, path, Paging{}, opts)
		items := []T{}
		err := r.readAll(ctx, func(item T) bool {
			items = append(items, item)
			return true
		})
		if err != nil {
			return Listing[T]{}, err
		}
		return Listing[T]{items, r.latest.Fields}, nil
	})
}

// A Listing is the items of a route that returns {"items": [...]} or a bare array.
// As the out of [Client.Do] it takes one response, whether or not there are more.
type Listing[T any] struct {
	Items []T
	// Fields holds the other fields of the last response.
	Fields map[string]json.RawMessage
}

// UnmarshalJSON fails unless data is a list, or an object with one under "items".
func (l *Listing[T]) UnmarshalJSON(data []byte) error {
	_, err := l.decode(data, "")
	return err
}

// decode fills l from a response whose list is under in, and returns the list's JSON.
func (l *Listing[T]) decode(data []byte, in string) (json.RawMessage, error) {
	list, fields, err := listing.Split(data, in)
	if err != nil {
		return nil, err
	}
	var items []T
	if err := strictjson.Decode(list, &items); err != nil {
		return nil, fmt.Errorf("in the list: %w", err)
	}
	l.Items = items
	l.Fields = fields
	return list, nil
}

// ErrTruncated means that a listing could not be read whole.
var ErrTruncated = errors.New("the listing is cut short")

// All yields every item of a route that returns {"items": [...]}, a bare array, or
// a list that [Paging.In] names. Each response is fetched when the loop needs it, as
// a call of its own with opts. A 200 without the list is an error, never an empty
// listing. Numbers decode as in [Page.Decode]. An error is the last thing yielded.
//
// The listing is whole, or the error is [ErrTruncated]:
//
//   - A response shows that there is more, and p does not say how to ask for it. The
//     signs are a field or a header about a next page, more items, a continuation or
//     a cursor, and a count of items or pages above what was read. They are known by
//     their words, in any spelling and at any depth outside the list.
//   - The only response is a page, and nothing says that it is the last: it has as many
//     items as its page size, or a link to a later last page.
//   - An item comes again, the items shift, or the total falls. The listing has then
//     changed, or the server ignores p. Items are known by their id if they have one.
//   - There are 100 empty pages in a row, or over 1,000,000 items.
func All[T any](ctx context.Context, c Doer, path string, p Paging, opts ...CallOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r := newListReader[T](c, path, p, opts)
		err := r.readAll(ctx, func(item T) bool { return yield(item, nil) })
		if err != nil {
			yield(*new(T), err)
		}
	}
}

// Paging tells [All] how to ask for a listing's next response. The vendor documents
// no paging, so the names are yours to give. The zero value follows next links on
// the same origin, from a Link header or the body, and otherwise expects one response.
type Paging struct {
	spec listing.Paging
}

// ByCursor sends each response's field, a string or a number, back in the query
// parameter param. It ends when the field is missing, null, empty or 0, or a response
// says that there is no more. The field may be dotted, as in "meta.next".
//
// Any other string is sent back, whatever it spells. If it is one such as "0" or "null",
// and the server then refuses it or starts over, the listing has ended.
func ByCursor(field, param string) Paging {
	return Paging{listing.Paging{Style: listing.ByCursor, Field: field, Param: param}}
}

// ByPage counts pages in the query parameter param. It ends at an empty page, or at
// one that says there is no more.
//
// The server may count from 0 or from 1. To find out which, the first request goes
// without param, or with 0 if that is refused, and the second asks for page 1.
func ByPage(param string) Paging { return Paging{listing.Paging{Style: listing.ByPage, Param: param}} }

// ByOffset sends a number of items to skip, from 0, in the query parameter param. Each
// page overlaps the last by one item, which shows a shift. It ends as [ByPage] does.
func ByOffset(param string) Paging {
	return Paging{listing.Paging{Style: listing.ByOffset, Param: param}}
}

// ByLastID sends the id of each response's last item in the query parameter param, as in
// starting_after=ID. [Paging.IDField] can name the id. It ends as [ByPage] does.
func ByLastID(param string) Paging {
	return Paging{listing.Paging{Style: listing.ByLastID, Param: param}}
}

// Unpaged says that one response is the whole listing, whatever else it holds. It is
// for a route with a field that only looks like paging, such as a "total" of clicks.
func Unpaged() Paging { return Paging{listing.Paging{Style: listing.Unpaged}} }

// In names the field that holds the list, if that is not "items". It may be dotted,
// as in "data.links". A bare array needs no name.
func (p Paging) In(field string) Paging {
	p.spec.In = field
	return p
}

// IDField names the field that tells items apart, if that is not "id", "_id" or "uuid".
func (p Paging) IDField(field string) Paging {
	p.spec.IDField = field
	return p
}

// styleNames are stored in a sync's history.
var styleNames = []string{
	listing.ByLink:   "link",
	listing.ByCursor: "cursor",
	listing.ByPage:   "page",
	listing.ByOffset: "offset",
	listing.ByLastID: "lastid",
	listing.Unpaged:  "unpaged",
}

// MarshalText returns the paging in a form that every later release reads.
func (p Paging) MarshalText() ([]byte, error) {
	s := p.spec
	v := url.Values{"by": {styleNames[s.Style]}, "field": {s.Field}, "param": {s.Param}, "in": {s.In}, "id": {s.IDField}}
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
	p.spec = listing.Paging{Style: listing.Style(style), Field: v.Get("field"), Param: v.Get("param"), In: v.Get("in"), IDField: v.Get("id")}
	return nil
}

// A listReader fetches the responses of one pass over a listing. Its walk says which to
// ask for, and judges what comes.
type listReader[T any] struct {
	doer Doer
	path string
	opts []CallOption
	walk *listing.Walk

	response Response
	latest   listResponse[T]
}

func newListReader[T any](c Doer, path string, p Paging, opts []CallOption) *listReader[T] {
	var baseURL string
	if client, ok := c.(interface{ BaseURL() string }); ok {
		baseURL = client.BaseURL()
	}
	return &listReader[T]{doer: c, path: path, opts: opts, walk: listing.NewWalk(p.spec, baseURL)}
}

// readAll passes each new item to yield, until that returns false.
func (r *listReader[T]) readAll(ctx context.Context, yield func(T) bool) error {
	if r.walk.LacksName() {
		return fmt.Errorf("%w: a name in the Paging is empty", ErrInvalidRequest)
	}
	for {
		if err := r.fetch(ctx); err != nil {
			return err
		}
		fresh, err := r.walk.Admit(r.latest.list, r.latest.Fields, r.response.Header)
		if err != nil {
			return r.truncated(err)
		}
		for _, i := range fresh {
			if !yield(r.latest.Items[i]) {
				return nil
			}
		}
		more, err := r.walk.Advance()
		if err != nil {
			return r.truncated(err)
		}
		if !more {
			callctx.HooksOf(ctx).Listed(r.walk.Report())
			return nil
		}
	}
}

// fetch gets the next page, and lets the walk recover from a refusal.
func (r *listReader[T]) fetch(ctx context.Context) error {
	err := r.get(ctx)
	if err == nil {
		return nil
	}
	switch r.walk.Recover(r.response.StatusCode) {
	case listing.AskAgain:
		return r.fetch(ctx)
	case listing.TakeAsEmpty:
		return nil
	}
	if noList, ok := errors.AsType[*listing.NoListError](err); ok && noList.Lists != nil {
		return plain.Errorf("%w; name the right one with %s", err, plain.Option("Paging.In"))
	}
	if errors.Is(err, ErrInvalidRequest) && r.walk.FollowsLink() {
		return r.truncated(listing.BadLink(err))
	}
	return err
}

// get makes one call, at the walk's position.
func (r *listReader[T]) get(ctx context.Context) error {
	var callersCapture *Response
	aim := func(c *callConfig) error {
		callersCapture = c.capture
		c.capture = &r.response
		c.req.Path, c.req.Query = r.walk.Aim(c.req.Path, c.req.Query)
		return nil
	}
	r.response = Response{}
	r.latest = listResponse[T]{in: r.walk.In}
	err := r.doer.Do(ctx, http.MethodGet, r.path, nil, &r.latest, append(slices.Clip(r.opts), aim)...)
	if callersCapture != nil {
		*callersCapture = r.response
	}
	return err
}

func (r *listReader[T]) truncated(reason error) error {
	path := plain.Short(route.WithoutQuery(r.path), 300)
	return fmt.Errorf("GET %s: %w after %d items: %w", path, ErrTruncated, r.walk.Count(), reason)
}

// A listResponse is one response of a listing, whose list is under the name in.
type listResponse[T any] struct {
	Listing[T]
	in   string
	list json.RawMessage
}

func (r *listResponse[T]) UnmarshalJSON(data []byte) (err error) {
	r.list, err = r.decode(bytes.Clone(data), r.in)
	return err
}
