package harborkit

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
)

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
