package memnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
)

var errDropped = fmt.Errorf("memnet: the server dropped the connection: %w", io.EOF)

// Direct returns a transport that calls h on the caller's goroutine, for
// simulations too large to pay for connections.
//
// The response is delivered when h returns, so a handler that waits must watch
// its request's context. A handler that panics with [http.ErrAbortHandler]
// causes a transport error, or a cut-off body if it had flushed its header.
// Any other panic reaches the caller.
func Direct(h http.Handler) http.RoundTripper {
	return direct{h}
}

type direct struct{ handler http.Handler }

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	body := &upload{source: http.NoBody, length: req.ContentLength}
	if req.Body != nil {
		body.source = req.Body
		defer func() { _ = req.Body.Close() }()
	}
	ctx := req.Context()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}

	rec := httptest.NewRecorder()
	aborted := d.serve(rec, inbound(req, body))
	if !aborted {
		_, _ = io.Copy(io.Discard, body) // A failure is kept in body.err.
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case body.err != nil:
		return nil, body.err
	case aborted && !rec.Flushed:
		return nil, errDropped
	}

	resp := rec.Result()
	resp.Request = req
	switch {
	case req.Method == http.MethodHead:
		resp.Body = http.NoBody
	case aborted, resp.ContentLength > int64(rec.Body.Len()):
		resp.Body = io.NopCloser(io.MultiReader(resp.Body, cutOff{}))
	}
	return resp, nil
}

// serve calls the handler and reports whether it aborted.
func (d direct) serve(w http.ResponseWriter, r *http.Request) (aborted bool) {
	defer func() {
		p := recover()
		err, _ := p.(error)
		aborted = errors.Is(err, http.ErrAbortHandler)
		if p != nil && !aborted {
			panic(p)
		}
	}()
	d.handler.ServeHTTP(w, r)
	return false
}

// inbound returns req as a server would present it.
func inbound(req *http.Request, body io.Reader) *http.Request {
	r := req.Clone(req.Context())
	r.Method = cmp.Or(req.Method, http.MethodGet)
	r.Host = cmp.Or(req.Host, req.URL.Host)
	r.RequestURI = req.URL.RequestURI()
	r.URL.Scheme = ""
	r.URL.Host = ""
	r.URL.User = nil
	r.URL.Path = cmp.Or(r.URL.Path, "/")
	r.RemoteAddr = "pipe"
	r.Body = io.NopCloser(body)
	r.GetBody = nil
	if req.ContentLength == 0 && req.Body != nil && req.Body != http.NoBody {
		r.ContentLength = -1
	}
	return r
}

// upload is a request's body. Like a real transport, it fails the request if
// the source fails or does not have the declared length.
type upload struct {
	source       io.Reader
	length, read int64
	err          error
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.source.Read(p)
	u.read += int64(n)
	if errors.Is(err, io.EOF) && u.length > 0 && u.read != u.length {
		err = fmt.Errorf("memnet: a body of %d bytes was declared as %d", u.read, u.length)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		u.err = err
	}
	return n, err
}

// cutOff is the end of a body whose connection broke.
type cutOff struct{}

func (cutOff) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }
