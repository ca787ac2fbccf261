package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/strictjson"
	"github.com/harborkit/harborkit/internal/wire"
)

// Routes say where a [Collection] is. Take them from the vendor's reference. Only
// Path is required.
type Routes struct {
	// Path is listed by GET and added to by POST. It may hold a {name}, which each
	// call fills in with [PathParam].
	Path string
	// ItemPath addresses one record, and has one {id}. By default the items of /links
	// are at /links/{id}, and those of /links/ are at /links/{id}/.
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
// If the response to a write is only a receipt, such as {"ok": true, "id": 7}, or lacks a value
// that was sent, the record is fetched. If that fails, the error is [ErrBadResponse], and the
// write was applied.
type Collection[T any] struct{ *resource }

// NewCollection returns the collection that c reaches at r. It does no I/O.
//
// If c is not a client of this package and does not embed one, [Collection.Create]
// waits and retries by the default settings.
func NewCollection[T any](c Doer, r Routes) *Collection[T] {
	return &Collection[T]{newResource(c, r, record.ShapeOf[T]())}
}

// Doer returns what the collection makes its calls with.
func (c *Collection[T]) Doer() Doer { return c.doer }

// Routes returns the collection's routes, with their defaults filled in.
func (c *Collection[T]) Routes() Routes { return c.routes }

// All yields every record of GET Path, as [All] does.
func (c *Collection[T]) All(ctx context.Context, opts ...CallOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for data, err := range c.all(ctx, opts) {
			v, err := c.decode(data, err)
			if !yield(v, err) || err != nil {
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

// Edit reads a record, lets change alter it, and writes only what differs, zero values
// too. Fields that T lacks stay, at any depth. It returns the record as it was stored.
// If nothing differs, or change returns an error, which Edit returns, nothing is written.
//
//   - A PATCH or a POST has the top-level fields that changed. An object or a list among
//     them is the server's own, with the changes laid over it. A PUT has the whole record
//     in that way, with its id and any other field that only the server sets. If the server
//     refuses those, name them in [Omit].
//   - An element of a list keeps the fields that T lacks if it has an id, is unchanged, or
//     is the only one that changed and has kept its place. If a field would be lost all the
//     same, the error is [ErrInvalidRequest], and nothing is written.
//   - So it is if a secret that the server masks, such as "password": "********", would be sent back.
//   - If a key that was removed from a map is still there afterwards, as where a PATCH
//     merges objects, a second write sets it to null. An [Opt] made absent is left alone.
//   - A time that was set to zero is sent as null.
//
// Edit does not lock the record, so it overwrites what others change in the fields that
// it sends, between its read and its write. A header such as If-Match goes only on the write.
//
// The write is retried after a 5xx, as Update's is. If it then fails and may have been
// applied, the error is [ErrOutcomeUnknown], as another Edit would make the change twice.
func (c *Collection[T]) Edit(ctx context.Context, id string, change func(*T) error, opts ...CallOption) (T, error) {
	var none T
	if change == nil {
		return none, c.refuse(errors.New("the function that makes the change is nil"))
	}
	stored, err := c.get(ctx, id, append(slices.Clip(opts), asRead))
	if err != nil {
		return none, err
	}
	value, readable, err := c.read(stored)
	if err != nil {
		return none, err
	}

	if err := change(&value); err != nil {
		return none, err
	}
	after, err := json.Marshal(&value)
	if err != nil {
		return none, c.refuse(err)
	}
	if !record.IsObject(after) {
		return none, c.refuse(errors.New("the changed record is not a JSON object"))
	}

	edit := record.NewEdit(stored, c.shape.Read(readable), after, c.shape, c.routes.IDField)
	if len(edit.Lost) > 0 {
		return none, c.refuse(fmt.Errorf("the change would lose %s, which %T lacks; add that to the type, or change one element of a list at a time",
			plain.QuoteAll(edit.Lost), value))
	}
	if len(edit.Changed) == 0 {
		return c.decode(stored, nil)
	}
	return c.decode(c.edit(ctx, id, edit, opts))
}

// Update sends just what it is given, by UpdateMethod at ItemPath, and returns the record.
// So an object in changes may replace the server's whole object, and a PUT replaces the
// whole record. To change a record and keep the fields that T lacks, use [Collection.Edit].
//
// It is [Repeatable], unless opts say otherwise. To tell a field that is to be left
// alone from one that is to be cleared, use [Opt].
func (c *Collection[T]) Update(ctx context.Context, id string, changes any, opts ...CallOption) (T, error) {
	return c.decode(c.update(ctx, id, changes, opts))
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
	value, _, err := c.read(data)
	return value, err
}

// read returns a record as a T, and the JSON that it was read from. In that, the id has
// been made a string or a number if T needs the other kind.
func (c *Collection[T]) read(data json.RawMessage) (T, json.RawMessage, error) {
	var value, none T
	if record.IsNull(data) {
		return none, nil, c.errorf("%w: a record does not fit %T: the response has none", ErrBadResponse, none)
	}
	err := strictjson.Decode(data, &value)
	if err == nil {
		return value, data, nil
	}
	if errors.As(err, new(*json.UnmarshalTypeError)) {
		var again T
		data = withOtherKindOfID(data, c.routes.IDField)
		if strictjson.Decode(data, &again) == nil {
			return again, data, nil
		}
	}
	return none, nil, c.errorf("%w: a record does not fit %T: %w", ErrBadResponse, none, err)
}

// withOtherKindOfID returns a record whose id is a string if it was a number, and the reverse.
// It returns data as it is if the id cannot be both.
func withOtherKindOfID(data json.RawMessage, idField string) json.RawMessage {
	fields := record.Parse(data)
	id := fields.Text(idField)
	switch {
	case record.IsNumber(fields[idField]):
		fields[idField] = record.Encode(id)
	case record.IsNumber([]byte(id)) && json.Valid([]byte(id)):
		fields[idField] = []byte(id)
	default:
		return data
	}
	return record.Encode(fields)
}

// A resource is the part of a [Collection] that is not generic. Its records are JSON.
type resource struct {
	doer    Doer
	routes  Routes       // with the defaults
	invalid error        // what is wrong with those
	shape   record.Shape // of the collection's type
	creates creates
}

func newResource(d Doer, r Routes, shape record.Shape) *resource {
	if r.IDField != "" {
		r.Paging = r.Paging.IDField(r.IDField)
	}
	r.IDField = cmp.Or(r.IDField, "id")
	r.ItemPath = cmp.Or(r.ItemPath, defaultItemPath(r.Path))
	r.UpdateMethod = cmp.Or(strings.ToUpper(r.UpdateMethod), http.MethodPatch)

	res := &resource{doer: d, routes: r, shape: shape}
	switch {
	case d == nil:
		res.invalid = errors.New("the collection's Doer is nil")
	case strings.TrimSpace(r.Path) == "":
		res.invalid = errors.New("Routes.Path is empty")
	case strings.Count(r.ItemPath, "{id}") != 1:
		res.invalid = fmt.Errorf("the item path %q needs exactly one {id}; a parent's id needs another name", r.ItemPath)
	case !slices.Contains([]string{http.MethodPatch, http.MethodPut, http.MethodPost}, r.UpdateMethod):
		res.invalid = fmt.Errorf("Routes.UpdateMethod is %q, not PATCH, PUT or POST", r.UpdateMethod)
	}
	return res
}

// defaultItemPath adds {id} to a collection's path, and keeps its last slash and its query.
func defaultItemPath(collection string) string {
	path := route.WithoutQuery(collection)
	query := collection[len(path):]
	if len(path) > 1 && strings.HasSuffix(path, "/") {
		return path + "{id}/" + query
	}
	return strings.TrimSuffix(path, "/") + "/{id}" + query
}

// errorf names the collection in an error.
func (r *resource) errorf(format string, args ...any) error {
	return fmt.Errorf("collection %s: %w", plain.Short(route.WithoutQuery(r.routes.Path), 300), fmt.Errorf(format, args...))
}

func (r *resource) refuse(cause error) error { return r.errorf("%w: %w", ErrInvalidRequest, cause) }

// applied is the error of a write that worked, but whose record could not be fetched. It does
// not wrap the read's error, or a caller would take its 404 or 500 for a failure of the write.
func (r *resource) applied(cause error) error {
	return r.errorf("%w: the write was applied, but its record was not in the response, and could not be fetched: %s", ErrBadResponse, cause.Error())
}

func (r *resource) all(ctx context.Context, opts []CallOption) iter.Seq2[json.RawMessage, error] {
	if r.invalid != nil {
		return func(yield func(json.RawMessage, error) bool) { yield(nil, r.refuse(r.invalid)) }
	}
	return All[json.RawMessage](ctx, r.doer, r.routes.Path, r.routes.Paging, opts...)
}

// doItem makes a call at a record's path. The id is filled in first, so that a mock sees it.
func (r *resource) doItem(ctx context.Context, method, id string, in, out any, opts []CallOption) error {
	if r.invalid != nil {
		return r.refuse(r.invalid)
	}
	item := Request{Path: r.routes.ItemPath}
	if err := item.fill("id", id); err != nil {
		return r.refuse(err)
	}
	first := func(c *callConfig) error {
		c.req.template = item.template
		c.sibling = r.routes.Path
		return nil
	}
	return r.doer.Do(ctx, method, item.Path, in, out, slices.Concat([]CallOption{first}, opts)...)
}

func (r *resource) get(ctx context.Context, id string, opts []CallOption) (json.RawMessage, error) {
	var response json.RawMessage
	if err := r.doItem(ctx, http.MethodGet, id, nil, &response, opts); err != nil {
		return nil, err
	}
	data := r.recordIn(response, id, nil)
	if data == nil {
		return nil, r.errorf("%w: it holds no record with an %q; check Routes.IDField", ErrBadResponse, r.routes.IDField)
	}
	return data, nil
}

func (r *resource) update(ctx context.Context, id string, changes any, opts []CallOption) (json.RawMessage, error) {
	in, sent, err := r.encode(changes)
	if err != nil {
		return nil, r.refuse(err)
	}
	var response json.RawMessage
	opts = slices.Concat([]CallOption{Repeatable(), emptyOK}, opts)
	if err := r.doItem(ctx, r.routes.UpdateMethod, id, in, &response, opts); err != nil {
		return nil, err
	}
	data := r.recordIn(response, id, sent)
	if !record.IsReceipt(data, r.routes.IDField, sent) {
		return r.fillIn(ctx, id, data, sent, append(opts, asRead))
	}
	data, err = r.get(ctx, id, append(opts, asRead))
	if err != nil {
		return nil, r.applied(err)
	}
	return data, nil
}

// fillIn returns the record in a write's response, and fetches it first if the response has only
// a part of it. If the route refuses to be read by id, that part is all that there is to return.
func (r *resource) fillIn(ctx context.Context, id string, data json.RawMessage, sent record.Fields, reads []CallOption) (json.RawMessage, error) {
	if id == "" || !record.IsPartial(data, sent, r.shape) {
		return data, nil
	}
	whole, err := r.get(ctx, id, reads)
	switch {
	case isRefusal(err):
		return data, nil
	case err != nil:
		return nil, r.applied(err)
	}
	return whole, nil
}

// edit sends e, and then a null for each key that e removes and the server has kept.
func (r *resource) edit(ctx context.Context, id string, e record.Edit, opts []CallOption) (json.RawMessage, error) {
	data, err := r.sendEdit(ctx, id, e, opts)
	if err != nil {
		return nil, err
	}
	kept := e.Leftovers(data)
	if len(kept) == 0 {
		return data, nil
	}

	data, err = r.sendEdit(ctx, id, record.Clearing(data, kept), opts)
	if err != nil { // It is not wrapped, as it would be taken for the whole edit's.
		return nil, r.errorf("%w: the write was applied, but the server kept %q, and setting that to null failed: %s", ErrBadResponse, kept, err.Error())
	}
	kept = e.Leftovers(data)
	if len(kept) > 0 {
		return nil, r.errorf("%w: the write was applied, but the server keeps %q, even when that is set to null", ErrBadResponse, kept)
	}
	return data, nil
}

// sendEdit makes one update. Resending that request is safe, as it sets the same values. Running
// the whole Edit again is not: a function that adds 1 would add 2. So a job is told that the write
// is not repeatable, and a failure that may have been applied is an [ErrOutcomeUnknown].
func (r *resource) sendEdit(ctx context.Context, id string, e record.Edit, opts []CallOption) (json.RawMessage, error) {
	body := e.Changed
	if r.routes.UpdateMethod == http.MethodPut {
		body = e.Whole
	}
	hooks := callctx.HooksOf(ctx)
	maybeApplied := false
	ctx = callctx.ReplaceSend(ctx, func(a callctx.Attempt) (func(callctx.Result), error) {
		if a.Write {
			a.Repeatable = false
			a.Declared = false
		}
		done, err := hooks.Send(a)
		return func(result callctx.Result) {
			maybeApplied = maybeApplied || result.Effect != callctx.NotApplied
			done(result)
		}, err
	})
	data, err := r.update(ctx, id, record.Encode(body), append(slices.Clip(opts), noMasks))
	knownApplied := errors.Is(err, ErrBadResponse) && !errors.Is(err, ErrNetwork) && !errors.Is(err, wire.ErrWebPage)
	if err != nil && maybeApplied && !knownApplied && !errors.Is(err, ErrOutcomeUnknown) {
		return nil, unknownError{err}
	}
	return data, err
}

// emptyOK lets a write's response have no body.
func emptyOK(c *callConfig) error {
	c.emptyOK = true
	return nil
}

// noMasks refuses a body in which a secret is only the server's mask of it.
func noMasks(c *callConfig) error {
	c.noMasks = true
	return nil
}

// asRead lets a write's options serve the reads around it. It undoes those that are only
// for the write, such as an If-Match header.
func asRead(c *callConfig) error {
	c.capture = nil
	c.emptyOK = false
	c.req.Repeat = RepeatByMethod
	maps.DeleteFunc(c.req.Header, onlyForWrite)
	return nil
}

func onlyForWrite(header string, _ []string) bool {
	return strings.HasPrefix(header, "If-") || strings.HasPrefix(header, "Content-") || strings.HasSuffix(header, "Idempotency-Key")
}

// recordIn returns the record that a response is or wraps, or nil. The id is "" if the record is new.
func (r *resource) recordIn(response json.RawMessage, id string, sent record.Fields) json.RawMessage {
	return record.In(response, r.routes.IDField, r.routes.Key, id, sent)
}

// encode returns a body that can be sent more than once, and the fields that it is known to hold.
func (r *resource) encode(value any) (in any, sent record.Fields, err error) {
	body, err := bodyOf(value)
	if err != nil || body.Open == nil && body.Length == 0 {
		return nil, nil, err
	}
	v := reflect.Indirect(reflect.ValueOf(value))
	switch value := v.Interface().(type) {
	case Form:
		return body, value.fields(), nil
	case Body:
		return body, nil, nil
	}
	reader, _ := body.Open() // It is JSON, in memory.
	data, _ := io.ReadAll(reader)
	sent = record.Parse(data)
	if id, ok := sent[r.routes.IDField]; ok && v.Kind() == reflect.Struct && record.IsZeroID(id) {
		delete(sent, r.routes.IDField)
		data, err = json.Marshal(sent)
	}
	return json.RawMessage(data), sent, err
}

func (r *resource) create(ctx context.Context, fields any, opts []CallOption) (json.RawMessage, error) {
	c, err := newCreation(ctx, r, fields, opts)
	if err != nil {
		return nil, r.refuse(err)
	}
	leave := r.creates.join(c, callctx.IsBackground(ctx))
	defer leave()
	defer c.report(callctx.MaybeApplied) // Unless it has been settled.
	return c.run(ctx)
}

// An Opt is a field that is absent, null or a value, as a PATCH needs to leave a field
// alone, clear it or set it. The zero Opt is absent. Its field must be tagged omitzero:
//
//	Title harborkit.Opt[string] `json:"title,omitzero"`
type Opt[T any] struct {
	value     T
	set, null bool
}

// Set returns an Opt that holds v, which may be T's zero value.
func Set[T any](v T) Opt[T] { return Opt[T]{value: v, set: true} }

// Null returns an Opt that is null.
func Null[T any]() Opt[T] { return Opt[T]{null: true} }

// Get returns the value, and whether there is one.
func (o Opt[T]) Get() (T, bool) { return o.value, o.set }

// IsNull reports whether o is null.
func (o Opt[T]) IsNull() bool { return o.null }

// IsZero reports whether o is absent.
func (o Opt[T]) IsZero() bool { return !o.set && !o.null }

// String returns the value as [fmt.Sprint] does, or else "<null>" or "<absent>".
func (o Opt[T]) String() string {
	switch {
	case o.set:
		return fmt.Sprint(o.value)
	case o.null:
		return "<null>"
	}
	return "<absent>"
}

// LogValue makes package slog log the value, or null. An absent Opt is left out of the line.
func (o Opt[T]) LogValue() slog.Value {
	switch {
	case o.set:
		return slog.AnyValue(o.value)
	case o.null:
		return slog.AnyValue(nil)
	}
	return slog.GroupValue()
}

// MarshalJSON fails if o is absent, since a null in its place would clear the field.
func (o Opt[T]) MarshalJSON() ([]byte, error) {
	switch {
	case o.null:
		return []byte("null"), nil
	case o.set:
		return json.Marshal(&o.value)
	}
	return nil, errors.New(`an absent Opt cannot be encoded: tag its field omitzero, as in json:"name,omitzero"`)
}

// UnmarshalJSON makes o null or a value. Numbers decode as in [Client.Do].
func (o *Opt[T]) UnmarshalJSON(data []byte) error {
	var value *T
	if err := strictjson.Decode(data, &value); err != nil {
		return err
	}
	if value == nil {
		*o = Null[T]()
	} else {
		*o = Set(*value)
	}
	return nil
}
