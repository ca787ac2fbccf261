package harborkit

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/form"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/sensitive"
	"github.com/harborkit/harborkit/internal/strictjson"
)

const jsonType = "application/json"

// A Request is the input of [Client.Send], which does not modify it.
type Request struct {
	// Method is in any case; empty means GET.
	Method string
	// Path is below the base URL, already escaped, and may have a query. A whole
	// URL is accepted if it has the base URL's origin. A "." or ".." segment is
	// refused.
	Path string
	// PathParams gives the value of each {name} in Path, as [PathParam] does. If it
	// is nil, braces in Path are ordinary text.
	PathParams map[string]string
	// Query is added to Path's. Together they may take 16 KiB.
	Query url.Values
	// Header cannot replace the credential.
	Header http.Header
	Body   Body
	// Repeat says whether the request may be resent when it may have been applied.
	Repeat Repeat
	// Decode, if set, is given a 2xx response. Its error becomes an [*APIError]
	// that shows the status and matches [ErrBadResponse], and is not retried
	// unless it wraps [io.ErrUnexpectedEOF], which marks a body as cut off.
	Decode func(*Response) error

	wantsJSON bool   // it asks for JSON, so an HTML page is not the service's response
	template  string // Path before PathParam filled it in
}

func (r *Request) isWrite() bool { return !route.IsRead(r.Method) }

// repeatable reports whether r may be resent when it may have been applied.
func (r *Request) repeatable() bool {
	return !r.isWrite() || r.Repeat == RepeatAlways || r.Repeat != RepeatNever && route.IsIdempotent(r.Method)
}

// fill replaces {name} in r's path with value.
func (r *Request) fill(name, value string) error {
	if !route.HasPlaceholder(r.Path, name) {
		return fmt.Errorf("the path has no {%s}", plain.Line(name))
	}
	if err := route.CheckParam(name, value); err != nil {
		return err
	}
	r.template = cmp.Or(r.template, route.WithoutQuery(r.Path))
	r.Path = route.Params{name: value}.Fill(r.Path)
	return nil
}

// checkFilled fails if r's path still has a {name}.
func (r *Request) checkFilled() error {
	if strings.Contains(route.WithoutQuery(r.Path), "{") {
		return errors.New(`the path has a {name} without a PathParam (write a plain "{" as %7B)`)
	}
	return nil
}

// resolve checks r, fills in its path, and returns its URL.
func (r *Request) resolve(base *url.URL) (*url.URL, error) {
	for name, value := range r.PathParams {
		if err := r.fill(name, value); err != nil {
			return nil, err
		}
	}
	if r.PathParams != nil {
		if err := r.checkFilled(); err != nil {
			return nil, err
		}
	}
	if !route.IsToken(r.Method) {
		return nil, errors.New("that is not an HTTP method")
	}
	if !r.Body.isSound() {
		return nil, errors.New("the body needs its length and an Open function")
	}
	if err := route.CheckHeader(r.Header); err != nil {
		return nil, err
	}
	return route.Resolve(base, r.Path, r.Query)
}

// header returns a copy of r's header, with the defaults.
func (r *Request) header() http.Header {
	const largeBody = 1 << 20
	h := make(http.Header, len(r.Header)+4)
	for name, values := range r.Header {
		name = http.CanonicalHeaderKey(name)
		h[name] = append(h[name], values...)
	}
	setDefault := func(name, value string, applies bool) {
		if applies && h[name] == nil {
			h[name] = []string{value}
		}
	}
	setDefault("Accept", jsonType, r.wantsJSON)
	setDefault("User-Agent", "harborkit", true)
	setDefault("Content-Type", r.Body.ContentType, r.Body.ContentType != "")
	// Otherwise a refusal that comes before the body is read looks like a network failure.
	setDefault("Expect", "100-continue", r.Body.Length >= largeBody)
	return h
}

// Repeat says whether a write is resent after a 5xx or a lost response, when it may
// have been applied. Under every rule, a request is resent after a 429, or if it
// provably was not sent; and a GET, HEAD or OPTIONS is resent after any failure.
type Repeat int

const (
	// RepeatByMethod resends a PUT or a DELETE. It resends a POST or a PATCH only
	// after a 503 that names a wait, which is taken to have turned it away.
	RepeatByMethod Repeat = iota
	// RepeatAlways resends any write, as [Repeatable] does.
	RepeatAlways
	// RepeatNever resends none, as [AtMostOnce] does.
	RepeatNever
)

// A Response is a response, read whole.
type Response struct {
	StatusCode int
	Header     http.Header
	Body       []byte
}

// A CallOption adjusts one call of [Client.Do], or of a [Collection].
type CallOption func(*callConfig) error

type callConfig struct {
	req     Request
	capture *Response
	omit    []string // fields to leave out of the body
	noMasks bool     // the body is made from a record that was read, which may have masked secrets

	// For the calls of a [Collection]:
	sibling string // its other path, whose parameters the options may also give
	emptyOK bool   // a 2xx with no body leaves out as it is
}

// build applies the options, and gives the request its body and its decoder.
func (c *callConfig) build(in, out any, opts []CallOption) error {
	for _, opt := range opts {
		if opt == nil {
			return errors.New("an option is nil")
		}
		if err := opt(c); err != nil {
			return err
		}
	}
	if err := c.req.checkFilled(); err != nil {
		return err
	}
	if out != nil {
		if err := c.decodeInto(out); err != nil {
			return err
		}
	}
	body, err := bodyOf(in)
	if err != nil {
		return err
	}
	c.req.Body, err = body.without(c.omit)
	if err != nil || !c.noMasks {
		return err
	}
	if names := record.MaskedSecrets(record.Parse(c.req.Body.json())); names != nil {
		return fmt.Errorf("the write would send the mask in %s as if it were the secret; set that field, or leave it out with Omit", plain.QuoteAll(names))
	}
	return nil
}

// decodeInto makes the request decode its response into out.
func (c *callConfig) decodeInto(out any) error {
	if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
		return fmt.Errorf("out must be a pointer that is not nil, not %T", out)
	}
	if strings.EqualFold(c.req.Method, http.MethodHead) {
		return nil
	}
	c.req.Decode = func(r *Response) error {
		if c.emptyOK && len(bytes.TrimSpace(r.Body)) == 0 {
			return nil
		}
		return decodeJSON(r, out)
	}
	return nil
}

func decodeJSON(r *Response, out any) error {
	if r.StatusCode == http.StatusNoContent || r.StatusCode == http.StatusResetContent {
		return nil
	}
	if len(bytes.TrimSpace(r.Body)) == 0 {
		return errors.New("expected JSON, but the body is empty")
	}
	if err := strictjson.Decode(r.Body, out); err != nil {
		return fmt.Errorf("the body (Content-Type %q) is not the JSON expected: %w", r.Header.Get("Content-Type"), err)
	}
	return nil
}

// AtMostOnce is stricter than the default: a PUT or a DELETE that may have been
// applied is not resent either, and no write is resent after a 503 that names a
// wait. They give [ErrOutcomeUnknown]. It has no effect on a read.
func AtMostOnce() CallOption { return repeat(RepeatNever) }

// Repeatable declares the call safe to repeat, so that even a POST or a PATCH is
// resent after a 5xx or a lost response.
func Repeatable() CallOption { return repeat(RepeatAlways) }

func repeat(r Repeat) CallOption {
	return func(c *callConfig) error {
		c.req.Repeat = r
		return nil
	}
}

// PathParam replaces {name} in the path with value, escaped so that it stays one
// segment. An empty value, "." and ".." are refused, as they name another route.
func PathParam(name, value string) CallOption {
	return func(c *callConfig) error {
		if !route.HasPlaceholder(c.req.Path, name) && route.HasPlaceholder(c.sibling, name) {
			return nil
		}
		return c.req.fill(name, value)
	}
}

// Query adds values to the query.
func Query(values url.Values) CallOption {
	return func(c *callConfig) error {
		if c.req.Query == nil {
			c.req.Query = url.Values{}
		}
		for name, v := range values {
			c.req.Query[name] = append(c.req.Query[name], v...)
		}
		return nil
	}
}

// Header sets a request header. It cannot replace the credential.
func Header(name, value string) CallOption {
	return func(c *callConfig) error {
		if c.req.Header == nil {
			c.req.Header = http.Header{}
		}
		c.req.Header.Set(name, value)
		return nil
	}
}

// Omit leaves top-level fields out of the request's body, which must be a JSON object. Use it
// with a [Collection.Edit] by PUT, if the server refuses the fields that only it sets.
func Omit(fields ...string) CallOption {
	return func(c *callConfig) error {
		c.omit = append(c.omit, fields...)
		return nil
	}
}

// CaptureResponse stores the status, headers and body of the last attempt in r,
// whether or not the call succeeded. If no response came, r is zero.
func CaptureResponse(r *Response) CallOption {
	return func(c *callConfig) error {
		if r == nil {
			return errors.New("CaptureResponse: the response is nil")
		}
		c.capture = r
		return nil
	}
}

// A Body is a request's content, which every attempt reads anew. The zero value is no body.
type Body struct {
	ContentType string
	// Length is the exact number of bytes that each reader gives.
	Length int64
	// Open returns a reader of the whole content. An earlier attempt may still be
	// using its reader, so they must not share a position. Each is closed.
	Open func() (io.ReadCloser, error)
}

// BytesBody returns a body of data, which must not change while it is in use.
func BytesBody(contentType string, data []byte) Body {
	return Body{
		ContentType: contentType,
		Length:      int64(len(data)),
		Open:        func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// isSound reports whether b has both a length and a reader, or has no content.
func (b Body) isSound() bool {
	if b.Length == 0 {
		return !b.hasContent()
	}
	return b.Length > 0 && b.Open != nil
}

// hasContent reports whether b's reader gives a first byte.
func (b Body) hasContent() bool {
	if b.Open == nil {
		return false
	}
	r, err := b.Open()
	if err != nil {
		return true
	}
	defer r.Close() //nolint:errcheck // It is only read.
	n, _ := io.CopyN(io.Discard, r, 1)
	return n > 0
}

// without returns b less some fields of the JSON object that it holds.
func (b Body) without(names []string) (Body, error) {
	if len(names) == 0 || b.Length == 0 {
		return b, nil
	}
	fields := record.Parse(b.json())
	if fields == nil {
		return Body{}, errors.New("the body is not a JSON object, so Omit cannot leave fields out")
	}
	for _, name := range names {
		delete(fields, name)
	}
	return BytesBody(b.ContentType, record.Encode(fields)), nil
}

// secrets returns the values of b's secret fields, such as a password, if it is JSON.
func (b Body) secrets() []string { return sensitive.ValuesIn(b.json()) }

// json returns b's content if that is JSON, and otherwise nil.
func (b Body) json() []byte {
	if !strings.Contains(b.ContentType, "json") || b.Open == nil || b.Length > maxHeldBody {
		return nil
	}
	r, err := b.Open()
	if err != nil {
		return nil
	}
	defer r.Close()                                    //nolint:errcheck // It is only read.
	data, _ := io.ReadAll(io.LimitReader(r, b.Length)) // A part of JSON does not parse.
	return data
}

// bodyOf returns the body that [Client.Do] sends for in.
func bodyOf(in any) (Body, error) {
	v := reflect.ValueOf(in)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return Body{}, fmt.Errorf("the body is a nil %T; pass nil to send none", in)
	}
	switch in := in.(type) {
	case nil:
		return Body{}, nil
	case Body:
		return in, nil
	case *Body:
		return *in, nil
	case Form:
		return in.Body()
	case *Form:
		return in.Body()
	case json.RawMessage:
		return rawBody(in, "json.RawMessage")
	case json.Marshaler, encoding.TextMarshaler:
		return encodedBody(in)
	case io.Reader:
		data, err := hold(in, 0)
		if err != nil {
			return Body{}, err
		}
		return rawBody(data, v.Type().String())
	}
	v = reflect.Indirect(v)
	switch {
	case v.Kind() == reflect.Pointer, v.Kind() == reflect.Interface && !v.IsNil(): // As &file is.
		return bodyOf(v.Interface())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return rawBody(v.Bytes(), fmt.Sprintf("%T", in))
	case v.Kind() == reflect.String && isJSONDocument(v.String()):
		return Body{}, errors.New("the body is a string of JSON, which would be sent in quotes; make it a json.RawMessage")
	case hasOnlyUnexportedFields(v.Type()):
		return Body{}, fmt.Errorf("the body is a %T, which has no exported field and would be sent as {}", in)
	}
	return encodedBody(in)
}

// rawBody sends JSON as it is, and nothing for nil.
func rawBody(data []byte, typeName string) (Body, error) {
	if data == nil {
		return Body{}, nil
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return Body{}, fmt.Errorf("the body, a %s, is not valid JSON (%w); a Body can hold other content", typeName, err)
	}
	return BytesBody(jsonType, data), nil
}

func encodedBody(in any) (Body, error) {
	data, err := json.Marshal(in)
	if err != nil {
		return Body{}, fmt.Errorf("encoding the body: %w", err)
	}
	return BytesBody(jsonType, data), nil
}

func hasOnlyUnexportedFields(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() == 0 {
		return false
	}
	return !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

func isJSONDocument(s string) bool {
	return strings.IndexAny(strings.TrimSpace(s), "{[") == 0 && json.Valid([]byte(s))
}

// maxHeldBody is the most that is kept in memory of a body that can be read only once.
const maxHeldBody = 32 << 20

var errNotHeld = fmt.Errorf("%w: at most %d MiB of a body can be held for resending", ErrTooLarge, maxHeldBody>>20)

// hold reads r into memory. Its length must be as declared, if that is above zero.
func hold(r io.Reader, declared int64) ([]byte, error) {
	if declared > maxHeldBody {
		return nil, errNotHeld
	}
	data, err := io.ReadAll(io.LimitReader(r, maxHeldBody+1))
	n := int64(len(data))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading its body: %w", err)
	case n > maxHeldBody:
		return nil, errNotHeld
	case declared > 0 && n != declared:
		return nil, fmt.Errorf("its body has %d bytes, but its ContentLength is %d", n, declared)
	}
	return data, nil
}

// A FormFile is a file in a [Form]. Its content type comes from its first bytes; the
// extension decides only for text, ZIP containers and unknown bytes.
type FormFile struct {
	Field string
	// Path is a regular file, which is streamed from disk for each attempt, and not held
	// open while the call waits. Its last element is the name that the server is given.
	Path string
	// Data, unless it is nil, is sent in place of a file, and Path only names it.
	Data []byte
}

// read learns the file's size, digest and type.
func (f FormFile) read() (*form.File, error) {
	if f.Path == "" {
		return nil, errors.New("a file's Path is empty")
	}
	file := &form.File{Field: f.Field, Path: f.Path, Content: form.InMemory(f.Data)}
	if f.Data == nil {
		content, err := form.OnDisk(f.Path)
		if err != nil {
			return nil, file.Named(err)
		}
		file.Content = content
	}
	if err := file.Fingerprint(); err != nil {
		return nil, file.Named(err)
	}
	return file, nil
}

// A Form is a multipart form. Pass it to [Client.Do] or a [Collection] in place of a
// JSON value, or give its [Form.Body] to [Client.Send].
type Form struct {
	Fields url.Values
	// Files are sent after the fields, in this order. Several may have the same field.
	Files []FormFile
}

// Body checks the form and reads its files once. A call whose file has changed since
// then fails with [ErrInvalidRequest], rather than send other bytes.
func (f Form) Body() (b Body, err error) {
	encoder, err := form.New(f.Fields)
	if err != nil {
		return b, err
	}
	for _, part := range f.Files {
		file, err := part.read()
		if err != nil {
			return b, err
		}
		encoder.Files = append(encoder.Files, file)
	}
	b.ContentType, b.Length, b.Open = encoder.Encode()
	return b, nil
}

// fields returns the text fields as JSON: a string each, or a list of them if there are several.
func (f Form) fields() record.Fields {
	fields := record.Fields{}
	for name, values := range f.Fields {
		if len(values) == 1 {
			fields[name] = record.Encode(values[0])
		} else {
			fields[name], _ = json.Marshal(values) // Strings cannot fail.
		}
	}
	return fields
}
