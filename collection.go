package harborkit

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"

	"github.com/harborkit/harborkit/internal/listing"
)

// Routes say where a [Collection] is. Take them from the vendor's reference. Only
// Path is required.
type Routes struct {
	// Path is listed by GET and added to by POST. It may hold a {name}, which each
	// call fills in with [PathParam].
	Path string
	// ItemPath addresses one record, and has one {id}: Path + "/{id}" by default.
	ItemPath string
	// UpdateMethod is PATCH by default, and may be PUT or POST.
	UpdateMethod string
	// IDField holds a record's id, which is a string or a number: "id" by default.
	IDField string
	// Key is a field that you send, and that no two records share. With it,
	// [Collection.Create] can find out whether a failed request was applied.
	Key string
	// Paging says how the listing is paged.
	Paging Paging
}

// A Collection reads and writes the records of one route as values of T. It is safe
// for concurrent use. Make one and keep it, so that its creates can share listings.
//
// Every method retries a 5xx with backoff. An id is escaped as one segment of the
// path; an empty one, "." and ".." give [ErrInvalidRequest], and so do faulty
// [Routes]. T's id may be a string where the server's is a number, and the reverse.
//
// A write takes any body that [Client.Do] does, such as a struct, a map or a [Form].
// A struct's zero id is left out. A response may wrap the record, as in {"data": {...}}.
// If a write's does not hold it, it is fetched. If that fails, the error is
// [ErrBadResponse], and the write was applied.
type Collection[T any] struct{ *resource }

// NewCollection returns the collection that c reaches at r. It does no I/O.
//
// If c is not a client of this package and does not embed one, [Collection.Create]
// waits and retries by the default settings.
func NewCollection[T any](c Doer, r Routes) *Collection[T] { return &Collection[T]{newResource(c, r)} }

// Doer returns what the collection makes its calls with.
func (c *Collection[T]) Doer() Doer { return c.doer }

// Routes returns the collection's routes, with their defaults filled in.
func (c *Collection[T]) Routes() Routes { return c.routes }

// All yields every record of GET Path, as [All] does.
func (c *Collection[T]) All(ctx context.Context, opts ...CallOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for data, err := range c.all(ctx, opts) {
			if v, err := c.decode(data, err); !yield(v, err) || err != nil {
				return
			}
		}
	}
}

// List returns every record, or an error and none. If the listing changes while it is
// read, List starts again, twice at most.
func (c *Collection[T]) List(ctx context.Context, opts ...CallOption) ([]T, error) {
	return listing.CollectAll(func() iter.Seq2[T, error] { return c.All(ctx, opts...) })
}

// Get returns a record, by GET ItemPath.
func (c *Collection[T]) Get(ctx context.Context, id string, opts ...CallOption) (T, error) {
	return c.decode(c.get(ctx, id, opts))
}

// Create adds a record, by POST Path, and returns it. It retries without doubling it:
// after a 5xx or a lost response, it backs off and looks for [Routes.Key] in the listing.
//
//   - A record with the key, in any letter case, and equal values is the result, even if
//     it was there before. Values are equal if they differ only in how a number, a truth
//     value or an instant is spelled, or in null against absent.
//   - So is a record that the server has tidied, as by trimming text or adding a slash to a
//     URL, but only if the listing lacked it before that POST. Create knows that on a resend.
//   - Any other record with a similar key gives [ErrOutcomeUnknown], which names it.
//   - If there is none, Create sends again, within [WithMaxRetries] and unless it has
//     [AtMostOnce]. A listing may lag, so it first keeps looking for 5 s. After a lost
//     response or a gateway's error the write may still be running, and it looks for 30 s.
//     Numbered pages can skip a record, so there it takes two listings that lack the key.
//   - After sending again it looks once more. A double gives ErrOutcomeUnknown with both ids.
//
// The error is ErrOutcomeUnknown too if there is no key, the listing cannot be read
// whole, or ctx leaves no time to look. After any other error but [ErrBadResponse],
// the record was not created.
//
// Create does not look before its first attempt, so calling it twice makes two records.
//
// The listing is read with the [PathParam], [Query] and [Header] options in opts. If
// new records shift its pages, this Collection's other creates wait while it is read.
func (c *Collection[T]) Create(ctx context.Context, fields any, opts ...CallOption) (T, error) {
	return c.decode(c.create(ctx, fields, opts))
}

// Update sets fields of a record, by UpdateMethod at ItemPath, and returns the record.
// It is [Repeatable], unless opts say otherwise. To tell a field that is to be left
// alone from one that is to be cleared, use [Opt].
func (c *Collection[T]) Update(ctx context.Context, id string, changes any, opts ...CallOption) (T, error) {
	return c.decode(c.update(ctx, id, changes, slices.Concat([]CallOption{Repeatable(), emptyOK}, opts)))
}

// Delete removes a record, by DELETE ItemPath. A 404 gives [ErrNotFound], unless an
// earlier attempt of this call may have removed it.
func (c *Collection[T]) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return c.doItem(ctx, http.MethodDelete, id, nil, nil, opts)
}

// decode returns a record as a T, unless there is an error.
func (c *Collection[T]) decode(data json.RawMessage, err error) (T, error) {
	if err != nil {
		return *new(T), err
	}
	v, err := decodeRecord[T](data, c.routes.IDField)
	if err != nil {
		return *new(T), c.errorf("%w: a record does not fit %T: %w", ErrBadResponse, v, err)
	}
	return v, nil
}
