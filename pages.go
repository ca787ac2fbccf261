package harborkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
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
		w, items := newWalk(c, path, Paging{}, opts), []T{}
		err := readAll(ctx, w, func(item T) bool {
			items = append(items, item)
			return true
		})
		if err != nil {
			return Listing[T]{}, err
		}
		return Listing[T]{items, w.fields}, nil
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
	l.Items, l.Fields = items, fields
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
//   - An item comes again, the items shift, or the total falls. The listing has then
//     changed, or the server ignores p. Items are known by their id if they have one.
//   - There are 100 empty pages in a row, or over 1,000,000 items.
func All[T any](ctx context.Context, c Doer, path string, p Paging, opts ...CallOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		w := newWalk(c, path, p, opts)
		if err := readAll(ctx, w, func(item T) bool { return yield(item, nil) }); err != nil {
			yield(*new(T), err)
		}
	}
}

// readAll passes each new item of a walk to yield, until that returns false.
func readAll[T any](ctx context.Context, w *walk, yield func(T) bool) error {
	if err := w.check(); err != nil {
		return err
	}
	for more := true; more; {
		r := listResponse[T]{in: w.in}
		if err := w.fetch(ctx, &r); err != nil {
			return err
		}
		fresh, err := w.admit(listing.Items(r.list, w.idField), r.Fields)
		if err != nil {
			return err
		}
		for _, i := range fresh {
			if !yield(r.Items[i]) {
				return nil
			}
		}
		if more, err = w.advance(); err != nil {
			return err
		}
	}
	callctx.HooksOf(ctx).Listed(w.report())
	return nil
}

// A listResponse is one response of a walk.
type listResponse[T any] struct {
	Listing[T]
	in   string
	list json.RawMessage
}

func (r *listResponse[T]) UnmarshalJSON(data []byte) (err error) {
	r.list, err = r.decode(bytes.Clone(data), r.in)
	return err
}
