package harborkit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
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
	// Query is added to Path's. Together they may take 16 KiB.
	Query url.Values
	// Header cannot replace the credential.
	Header http.Header
	Body   Body
	// Repeat says whether the request may be resent when it may have been applied.
	Repeat Repeat
	// Decode, if set, is given a 2xx answer. Its error becomes an [*APIError]
	// that shows the status and matches [ErrBadResponse], and is not retried
	// unless it wraps [io.ErrUnexpectedEOF], which marks a body as cut off.
	Decode func(*Response) error

	wantsJSON bool   // it asks for JSON, so an HTML page is not the service's answer
	template  string // Path before PathParam filled it in
}

// Repeat is a request's rule for resending after a 5xx or a lost answer. A 429,
// and a request that provably was not sent, are retried under every rule.
type Repeat int

const (
	// RepeatByMethod resends after a 5xx, and after a lost answer only if the method is idempotent.
	RepeatByMethod Repeat = iota
	// RepeatAlways resends after either, as [Repeatable] does.
	RepeatAlways
	// RepeatNever resends after neither, as [AtMostOnce] does.
	RepeatNever
)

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

// A Response is an answer, read whole.
type Response struct {
	StatusCode int
	Header     http.Header
	Body       []byte
}

// resolve checks r, and returns its URL.
func (r *Request) resolve(base *url.URL) (*url.URL, error) {
	switch {
	case !route.IsToken(r.Method):
		return nil, errors.New("that is not an HTTP method")
	case r.Body.Length < 0 || r.Body.Length > 0 && r.Body.Open == nil:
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

// A CallOption adjusts one call of [Client.Do].
type CallOption func(*callConfig) error

type callConfig struct {
	req     Request
	capture *Response
}

func (c *callConfig) build(in, out any, opts []CallOption) error {
	for _, opt := range opts {
		if opt == nil {
			return errors.New("an option is nil")
		}
		if err := opt(c); err != nil {
			return err
		}
	}
	if path, _, _ := strings.Cut(c.req.Path, "?"); strings.Contains(path, "{") {
		return errors.New(`the path has a {name} without a PathParam (write a plain "{" as %7B)`)
	}
	if out != nil {
		if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
			return fmt.Errorf("out must be a pointer that is not nil, not %T", out)
		}
		if !strings.EqualFold(c.req.Method, http.MethodHead) {
			c.req.Decode = func(r *Response) error { return decodeJSON(r, out) }
		}
	}
	data, err := encodeJSON(in)
	if data != nil {
		c.req.Body = BytesBody(jsonType, data)
	}
	return err
}

func encodeJSON(in any) ([]byte, error) {
	switch in := in.(type) {
	case nil:
		return nil, nil
	case json.RawMessage:
		if in != nil && !json.Valid(in) {
			return nil, errors.New("the body is not valid JSON")
		}
		return in, nil
	}
	data, err := json.Marshal(in)
	if err != nil {
		return nil, fmt.Errorf("encoding the body: %w", err)
	}
	return data, nil
}

func decodeJSON(r *Response, out any) error {
	if r.StatusCode == http.StatusNoContent || r.StatusCode == http.StatusResetContent {
		return nil
	}
	if len(bytes.TrimSpace(r.Body)) == 0 {
		return errors.New("expected JSON, but the body is empty")
	}
	if err := json.Unmarshal(r.Body, out); err != nil {
		return fmt.Errorf("the body (Content-Type %q) is not the JSON expected: %w", r.Header.Get("Content-Type"), err)
	}
	return nil
}

// AtMostOnce never resends a request that may have been applied: a 5xx or a lost
// answer gives [ErrOutcomeUnknown], wrapping the cause. A 429 is still retried.
// Use it for writes that must not be doubled.
func AtMostOnce() CallOption { return repeat(RepeatNever) }

// Repeatable declares the call safe to repeat, so that even a POST or a PATCH is
// resent after a lost answer.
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
		path, query, hasQuery := strings.Cut(c.req.Path, "?")
		switch {
		case !strings.Contains(path, "{"+name+"}"):
			return fmt.Errorf("the path has no {%s}", plain.Line(name))
		case value == "" || value == "." || value == "..":
			return fmt.Errorf("{%s} cannot be %q", plain.Line(name), value)
		}
		c.req.template = cmp.Or(c.req.template, path)
		c.req.Path = strings.ReplaceAll(path, "{"+name+"}", url.PathEscape(value))
		if hasQuery {
			c.req.Path += "?" + query
		}
		return nil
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

// CaptureResponse stores the status, headers and body of the last attempt in r,
// whether or not the call succeeded. If no answer came, r is zero.
func CaptureResponse(r *Response) CallOption {
	return func(c *callConfig) error {
		if r == nil {
			return errors.New("CaptureResponse: the response is nil")
		}
		c.capture = r
		return nil
	}
}
