package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// A resource is a [Collection] whose records are still JSON.
type resource struct {
	doer    Doer
	routes  Routes // with the defaults
	invalid error  // what is wrong with those
	creates creates
}

func newResource(d Doer, r Routes) *resource {
	if r.IDField != "" {
		r.Paging = r.Paging.IDField(r.IDField)
	}
	if path, query, hasQuery := strings.Cut(r.Path, "?"); r.ItemPath == "" {
		if r.ItemPath = strings.TrimSuffix(path, "/") + "/{id}"; hasQuery {
			r.ItemPath += "?" + query
		}
	}
	r.IDField, r.UpdateMethod = cmp.Or(r.IDField, "id"), cmp.Or(strings.ToUpper(r.UpdateMethod), http.MethodPatch)
	res := &resource{doer: d, routes: r}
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

// errorf names the collection in an error.
func (r *resource) errorf(format string, args ...any) error {
	path, _, _ := strings.Cut(r.routes.Path, "?") // A query may be private.
	return fmt.Errorf("collection %s: %w", plain.Short(path, 300), fmt.Errorf(format, args...))
}

func (r *resource) refuse(cause error) error { return r.errorf("%w: %w", ErrInvalidRequest, cause) }

// applied is the error of a write whose record is missing. It does not wrap its cause,
// which would be taken for the write's.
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
	item := Request{Path: r.routes.ItemPath}
	if err := cmp.Or(r.invalid, item.fill("id", id)); err != nil {
		return r.refuse(err)
	}
	first := func(c *callConfig) error {
		c.req.template, c.sibling = item.template, r.routes.Path
		return nil
	}
	return r.doer.Do(ctx, method, item.Path, in, out, slices.Concat([]CallOption{first}, opts)...)
}

func (r *resource) get(ctx context.Context, id string, opts []CallOption) (data json.RawMessage, err error) {
	if err := r.doItem(ctx, http.MethodGet, id, nil, &data, opts); err != nil {
		return nil, err
	}
	if data = r.recordIn(data, id, nil); data == nil {
		return nil, r.errorf("%w: it holds no record with an %q; check Routes.IDField", ErrBadResponse, r.routes.IDField)
	}
	return data, nil
}

func (r *resource) update(ctx context.Context, id string, changes any, opts []CallOption) (data json.RawMessage, err error) {
	in, sent, err := r.encode(changes)
	if err != nil {
		return nil, r.refuse(err)
	}
	if err := r.doItem(ctx, r.routes.UpdateMethod, id, in, &data, opts); err != nil {
		return nil, err
	}
	data = r.recordIn(data, id, sent)
	if !record.IsReceipt(data, r.routes.IDField, sent) {
		return data, nil
	}
	if data, err = r.get(ctx, id, append(slices.Clip(opts), asRead)); err != nil {
		return nil, r.applied(err)
	}
	return data, nil
}

// emptyOK lets a write's response have no body.
func emptyOK(c *callConfig) error {
	c.emptyOK = true
	return nil
}

// asRead takes from a write's options what does not suit the reads that follow it.
func asRead(c *callConfig) error {
	c.capture, c.emptyOK, c.req.Repeat = nil, false, RepeatByMethod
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
	if id := sent[r.routes.IDField]; v.Kind() == reflect.Struct && slices.Contains([]string{`""`, "0", `"0"`, "null"}, string(id)) {
		delete(sent, r.routes.IDField)
		data, err = json.Marshal(sent)
	}
	return json.RawMessage(data), sent, err
}

// decodeRecord returns a record as a T, whose id may be of the other kind: a string or a number.
func decodeRecord[T any](data json.RawMessage, idField string) (v T, err error) {
	if len(data) == 0 || string(data) == "null" {
		return v, errors.New("the response has none")
	}
	err = strictjson.Decode(data, &v)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); !mismatch {
		return v, err
	}
	fields := record.Parse(data)
	switch id := fields.Text(idField); {
	case id == "":
		return v, err
	case fields[idField][0] != '"':
		fields[idField] = []byte(`"` + id + `"`)
	default:
		fields[idField] = []byte(id)
	}
	var again T
	if data, e := json.Marshal(fields); e == nil && strictjson.Decode(data, &again) == nil {
		return again, nil
	}
	return v, err
}
