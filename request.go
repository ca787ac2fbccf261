package harborkit

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/harborkit/harborkit/internal/watchdog"
)

const largeBody = 1 << 20 // from this size a body waits for "100 Continue"

// A Request is the input of [Client.Send], which does not modify it.
type Request struct {
	// Method is in any case; empty means GET.
	Method string
	// Path is below the base URL, already escaped, and may have a query. A whole
	// URL is accepted if it has the base URL's origin.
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

	accept string // the default of the Accept header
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

// request returns a request without its body. Its header is its own, as an
// earlier attempt may still be reading the last.
func (c *call) request(ctx context.Context) *http.Request {
	return (&http.Request{
		Method: c.req.Method, URL: c.url, Host: c.url.Host, Header: c.header(),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}).WithContext(ctx)
}

func (c *call) header() http.Header {
	h := make(http.Header, len(c.req.Header)+4)
	for name, values := range c.req.Header {
		name = http.CanonicalHeaderKey(name)
		h[name] = append(h[name], values...)
	}
	values := make([]string, 0, 3) // One allocation for the usual three.
	set := func(name, value string) {
		values = append(values, value)
		h[name] = slices.Clip(values[len(values)-1:])
	}
	setDefault := func(name, value string) {
		if value != "" && h[name] == nil {
			set(name, value)
		}
	}
	setDefault("Accept", c.req.accept)
	setDefault("User-Agent", "harborkit")
	setDefault("Content-Type", c.req.Body.ContentType)
	if c.req.Body.Length >= largeBody {
		// Otherwise a refusal that comes before the body is read looks like a network failure.
		setDefault("Expect", "100-continue")
	}
	switch cred := c.client.service.Credential; {
	case c.token != nil:
		set(cred.header, cred.prefix+c.token.value())
	case !c.exchange:
		set(cred.header, cred.prefix+cred.secret())
	}
	return h
}

func (c *call) setBody(req *http.Request, dog *watchdog.Watchdog) (err error) {
	// net/http resends some requests by itself when a kept connection drops, unless
	// their body cannot be rewound. That is welcome only if it is safe, or nothing was written.
	resent := req.Method == http.MethodGet || req.Method == http.MethodHead ||
		req.Method == http.MethodOptions || req.Method == http.MethodTrace ||
		req.Header["Idempotency-Key"] != nil || req.Header["X-Idempotency-Key"] != nil
	pin := resent && !c.repeatable()

	body := c.req.Body
	if body.Length == 0 {
		if pin {
			req.Body = io.NopCloser(bytes.NewReader(nil))
		}
		return nil
	}
	open := func() (io.ReadCloser, error) { return dog.Upload(body.Open, body.Length) }
	if !pin {
		req.GetBody = open
	}
	req.ContentLength = body.Length
	req.Body, err = open()
	return err
}
