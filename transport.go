package harborkit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/wire"
)

// A transport makes a call of each request.
type transport struct {
	client *Client
	opts   []CallOption
}

// Unwrap returns the transport of [WithHTTPClient], or nil. By it a sync tells a test's fake from a server.
func (t *transport) Unwrap() http.RoundTripper {
	if given := t.client.cfg.httpClient; given != nil {
		return given.Transport
	}
	return nil
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil { // It stays open for the call, as GetBody may read the same file.
		closeBody := sync.OnceFunc(func() { _ = req.Body.Close() }) // It is only read.
		defer closeBody()
		defer context.AfterFunc(req.Context(), closeBody)() // Ends a read that has stalled.
	}
	r, invalid := t.request(req)
	call := t.client.newCall(req.Context(), r)
	err := call.do(invalid)
	if err != nil && !endedInRefusal(call, err) {
		return nil, err
	}
	return lastResponse(call, req), nil
}

// request converts req.
func (t *transport) request(req *http.Request) (Request, error) {
	target := *req.URL
	target.User = nil // A user name is a credential too.
	target.Fragment = ""
	cfg := callConfig{req: Request{Method: req.Method, Path: target.String(), Header: http.Header{}}}
	for name, values := range req.Header {
		name = http.CanonicalHeaderKey(name)
		// If it is left to ask for compression, net/http undoes it, and responses can be read.
		if name != "Accept-Encoding" {
			cfg.req.Header[name] = append(cfg.req.Header[name], values...)
		}
	}
	err := cfg.build(nil, nil, t.opts)
	if cfg.capture != nil || cfg.omit != nil {
		err = errors.New("CaptureResponse and Omit cannot be used with HTTPClient")
	}
	if err == nil && req.Body != nil {
		cfg.req.Body, err = resendable(req)
	}
	return cfg.req, err
}

// resendable returns req's Body in a form that every attempt can read. GetBody is
// not taken on trust, as it is left stale when a Body is replaced.
func resendable(req *http.Request) (body Body, err error) {
	if req.GetBody == nil || req.ContentLength <= maxHeldBody {
		var data []byte
		data, err = hold(req.Body, req.ContentLength)
		body = BytesBody("", data)
	} else {
		body = Body{Length: req.ContentLength, Open: req.GetBody}
		err = checkGetBody(req)
	}
	if err != nil && req.Context().Err() != nil {
		err = fmt.Errorf("reading its body: %w", callctx.Err(req.Context()))
	}
	return body, err
}

// checkGetBody fails unless req's GetBody gives what its Body does.
func checkGetBody(req *http.Request) error {
	first := sha256.New()
	second := sha256.New()
	if _, err := io.Copy(first, req.Body); err != nil {
		return fmt.Errorf("reading its body: %w", err)
	}
	again, err := req.GetBody()
	if err == nil {
		defer again.Close() //nolint:errcheck // It is only read.
		_, err = io.Copy(second, again)
	}
	switch {
	case err != nil:
		return fmt.Errorf("reading its body: %w", err)
	case !bytes.Equal(first.Sum(nil), second.Sum(nil)):
		return fmt.Errorf("%w, and its GetBody gives other bytes", errNotHeld)
	}
	return nil
}

// endedInRefusal reports whether a call's error is its last response, a non-2xx, rather
// than something that kept another attempt from following that response.
func endedInRefusal(c *call, err error) bool {
	refused := c.last.resp != nil && c.last.status()/100 != 2
	anotherBegan := c.attempt.Number > c.attempts
	return refused && !anotherBegan && !errors.Is(err, c.ctx.Err()) && !errors.Is(err, callctx.ErrEarlierAttempt)
}

// lastResponse converts a call's last response.
func lastResponse(c *call, req *http.Request) *http.Response {
	r := c.last.resp
	r.redact(c.secrets())
	resp := &http.Response{
		StatusCode: r.StatusCode, Status: fmt.Sprintf("%d %s", r.StatusCode, http.StatusText(r.StatusCode)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: r.Header, ContentLength: int64(len(r.Body)), Body: wire.NewBody(r.Body), Uncompressed: c.last.uncompressed,
	}
	declared, err := strconv.ParseInt(r.Header.Get("Content-Length"), 10, 64)
	switch {
	case c.last.cut != nil:
		resp.ContentLength = -1
		resp.Body = brokenBody{c.wrap(redactError(c.last.cut.Cause, c.secrets()))}
	case c.req.Method == http.MethodHead && err != nil:
		resp.ContentLength = -1
	case c.req.Method == http.MethodHead:
		resp.ContentLength = declared
	case err == nil && len(r.Body) > 0: // Redaction may have changed it.
		r.Header.Set("Content-Length", strconv.Itoa(len(r.Body)))
	}
	return resp
}

// A brokenBody stands for one that is not whole. It gives none of the part that
// came, which may end in the middle of a secret.
type brokenBody struct{ err error }

func (b brokenBody) Read([]byte) (int, error) { return 0, b.err }
func (brokenBody) Close() error               { return nil }
