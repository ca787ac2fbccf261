package harborkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Pages holds the calls on LinkHarbor's pages.
type Pages struct{ client *Client }

// List returns the pages in one answer of GET /v1/pages, which is safe to
// repeat. The vendor documents no pagination, so none is followed; [List] gives
// the answer's other fields.
func (p *Pages) List(ctx context.Context) ([]Page, error) {
	listing, err := List[Page](ctx, p.client, "/v1/pages")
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
	if err := decodeExactly(p.JSON, v); err != nil {
		return fmt.Errorf("decoding a page: %w", err)
	}
	return nil
}

func decodeExactly(data []byte, v any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(v)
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

// List GETs a route that answers {"items": [...]}. It returns that one answer:
// the vendor documents no pagination, so none is followed. A 200 without the
// list is an error, never an empty listing. Numbers decode as in [Page.Decode].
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
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || !bytes.HasPrefix(fields["items"], []byte("[")) {
		return errors.New(`expected an object with a list under "items"`)
	}
	var items []T
	if err := decodeExactly(fields["items"], &items); err != nil {
		return fmt.Errorf(`in "items": %w`, err)
	}
	delete(fields, "items")
	l.Items, l.Fields = items, fields
	return nil
}
