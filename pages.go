package harborkit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"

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

// List returns the pages in one answer of GET /v1/pages, even if there are more.
// [Pages.All] reads them all, or says that it could not.
func (p *Pages) List(ctx context.Context) ([]Page, error) {
	listing, err := List[Page](ctx, p.client, pagesPath)
	return listing.Items, err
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

// A Doer makes JSON calls: a [*Client], a [*LinkHarbor], or a mock of one.
type Doer interface {
	Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error
}

// List GETs a route that answers {"items": [...]}. It returns that one answer,
// even if there are more, which [All] would follow. A 200 without the list is an
// error, never an empty listing. Numbers decode as in [Page.Decode].
func List[T any](ctx context.Context, c Doer, path string, opts ...CallOption) (Listing[T], error) {
	var listing Listing[T]
	if err := c.Do(ctx, http.MethodGet, path, nil, &listing, opts...); err != nil {
		return Listing[T]{}, err
	}
	return listing, nil
}

// A Listing is the answer of a route that returns {"items": [...]}.
type Listing[T any] struct {
	Items []T
	// Fields holds the answer's other fields, such as a cursor if the route has one.
	Fields map[string]json.RawMessage
}

// UnmarshalJSON fails unless data is an object with a list under "items".
func (l *Listing[T]) UnmarshalJSON(data []byte) error {
	_, err := l.decode(data)
	return err
}

// decode fills l, and returns the JSON of its items.
func (l *Listing[T]) decode(data []byte) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || !bytes.HasPrefix(fields["items"], []byte("[")) {
		return nil, errors.New(`expected an object with a list under "items"`)
	}
	var items []T
	list := fields["items"]
	if err := strictjson.Decode(list, &items); err != nil {
		return nil, fmt.Errorf(`in "items": %w`, err)
	}
	delete(fields, "items")
	l.Items, l.Fields = items, fields
	return list, nil
}

// ErrTruncated means that [All] could not read a listing to its end.
var ErrTruncated = errors.New("the listing is cut short")

// All yields the items of every answer of a route that [List] could read. Each
// answer is fetched when the loop needs it, as a call of its own with opts. An
// error is the last thing yielded.
//
// The error is [ErrTruncated] if a cursor, a link or a page repeats, or if the
// last answer shows that there is more by one of these signs. They are common
// conventions, and not the vendor's:
//
//   - a Link header with rel="next" that was not followed;
//   - "has_more": true;
//   - a "next", "next_cursor", "next_page" or "next_page_token" that is not empty;
//   - an integer "total" above the number of items read.
func All[T any](ctx context.Context, c Doer, path string, p Paging, opts ...CallOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		w, err := newWalk(c, path, p, opts)
		for more := true; more && err == nil; {
			var a listingPage[T]
			if err = w.fetch(ctx, &a); err != nil {
				break
			}
			if len(a.Items) > 0 && !w.firstSight(string(a.digest[:])) {
				err = w.repeated("a page")
				break
			}
			for _, item := range a.Items {
				if !yield(item, nil) {
					return
				}
			}
			more, err = w.advance(len(a.Items), a.Fields)
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}

// A listingPage is one answer of a listing, with a digest of its items to know it again by.
type listingPage[T any] struct {
	Listing[T]
	digest [sha256.Size]byte
}

func (a *listingPage[T]) UnmarshalJSON(data []byte) error {
	items, err := a.decode(data)
	a.digest = sha256.Sum256(items)
	return err
}
