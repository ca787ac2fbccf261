package harborkit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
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

// fill replaces {name} in r's path with value.
func (r *Request) fill(name, value string) error {
	path, query, hasQuery := strings.Cut(r.Path, "?")
	switch {
	case !hasParam(path, name):
		return fmt.Errorf("the path has no {%s}", plain.Line(name))
	case value == "" || value == "." || value == "..":
		return fmt.Errorf("{%s} cannot be %q", plain.Line(name), value)
	}
	r.template = cmp.Or(r.template, path)
	r.Path = strings.ReplaceAll(path, "{"+name+"}", url.PathEscape(value))
	if hasQuery {
		r.Path += "?" + query
	}
	return nil
}

func hasParam(path, name string) bool { return strings.Contains(path, "{"+name+"}") }

// checkFilled fails if r's path still has a {name}.
func (r *Request) checkFilled() error {
	if path, _, _ := strings.Cut(r.Path, "?"); strings.Contains(path, "{") {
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
	if err := r.checkFilled(); err != nil && r.PathParams != nil {
		return nil, err
	}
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
