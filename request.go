package harborkit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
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
	case r.Body.Length < 0 || r.Body.Length > 0 && r.Body.Open == nil || r.Body.Length == 0 && r.Body.hasContent():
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
	var err error
	c.req.Body, err = bodyOf(in)
	return err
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
