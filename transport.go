package harborkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/harborkit/harborkit/internal/ctxerr"
)

// maxHeldBody is the most that is kept in memory of a body that can be read only once.
const maxHeldBody = 32 << 20

// HTTPClient returns an [http.Client] whose requests are paced, authenticated and
// retried like those of [Client.Do], for code that wants one, such as a generated
// client. The options apply to every request; [PathParam] and [CaptureResponse],
// which are about one, are refused.
//
//   - A request's context carries its deadline, [Priority] and observers. A Timeout
//     on the http.Client would include the waits for budget.
//   - The client's credential replaces the request's. A URL of another origin than
//     [Client.BaseURL] gives [ErrInvalidRequest], and is not sent.
//   - A body with no GetBody is held in memory for resending. One over 32 MiB gives
//     [ErrTooLarge], and is not sent.
//   - When retries are over, the last answer is the response, whatever its status.
//     Redirects are not followed. A failed token exchange, a lost answer and a
//     permit that is too far off are errors, as they are from Do.
//   - A response is decompressed, and any echo of the secret or the token in it is
//     redacted. If the body of a non-2xx was cut off or is over 1 MiB, reading it fails.
func (c *Client) HTTPClient(opts ...CallOption) *http.Client {
	return &http.Client{
		Transport:     &transport{c, slices.Clone(opts)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A transport makes a call of each request.
type transport struct {
	client *Client
	opts   []CallOption
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil { // It stays open for the call, as GetBody may read the same file.
		closeBody := sync.OnceFunc(func() { _ = req.Body.Close() }) // It is only read.
		defer closeBody()
		defer context.AfterFunc(req.Context(), closeBody)() // Ends a read that has stalled.
	}
	r, invalid := t.request(req)
	call := t.client.newCall(req.Context(), r)
	if err := call.do(invalid); err != nil && !call.refused(err) {
		return nil, err
	}
	return call.response(req), nil
}

// request converts req.
func (t *transport) request(req *http.Request) (Request, error) {
	target := *req.URL
	target.User, target.Fragment = nil, "" // A user name is a credential too.
	cfg := callConfig{req: Request{Method: req.Method, Path: target.String(), Header: http.Header{}}}
	for name, values := range req.Header {
		// If it is left to ask for compression, net/http undoes it, and answers can be read.
		if name = http.CanonicalHeaderKey(name); name != "Accept-Encoding" {
			cfg.req.Header[name] = append(cfg.req.Header[name], values...)
		}
	}
	err := cfg.build(nil, nil, t.opts)
	if cfg.capture != nil {
		err = errors.New("CaptureResponse cannot be used with HTTPClient")
	}
	if err == nil && req.Body != nil {
		cfg.req.Body, err = resendable(req)
	}
	return cfg.req, err
}

// resendable returns req's body in a form that every attempt can read.
func resendable(req *http.Request) (body Body, err error) {
	body = Body{Length: req.ContentLength, Open: req.GetBody}
	switch {
	case body.Open == nil:
		body, err = hold(req.Body, req.ContentLength)
	case body.Length <= 0: // Not known.
		body.Length, err = io.Copy(io.Discard, req.Body)
	}
	if err != nil && req.Context().Err() != nil {
		err = fmt.Errorf("reading its body: %w", ctxerr.Of(req.Context()))
	}
	return body, err
}

// hold reads r into memory. Its length is as declared, if that is above zero.
func hold(r io.Reader, declared int64) (_ Body, err error) {
	var data []byte
	if declared <= maxHeldBody {
		data, err = io.ReadAll(io.LimitReader(r, maxHeldBody+1))
	}
	switch n := int64(len(data)); {
	case err != nil:
		return Body{}, fmt.Errorf("reading its body: %w", err)
	case max(n, declared) > maxHeldBody:
		return Body{}, fmt.Errorf("%w: at most %d MiB of a body can be held for resending", ErrTooLarge, maxHeldBody>>20)
	case declared > 0 && n != declared:
		return Body{}, fmt.Errorf("its body has %d bytes, but its ContentLength is %d", n, declared)
	}
	return BytesBody("", data), nil
}

// refused reports whether the call's error is its last answer, a non-2xx, rather
// than something that kept another attempt from following that answer.
func (c *call) refused(err error) bool {
	return c.last.resp != nil && c.last.status()/100 != 2 && c.attempt.Number == c.attempts && !errors.Is(err, c.ctx.Err())
}

// response converts the call's last answer.
func (c *call) response(req *http.Request) *http.Response {
	r := c.last.resp
	r.redact(c.secrets())
	resp := &http.Response{
		StatusCode: r.StatusCode, Status: fmt.Sprintf("%d %s", r.StatusCode, http.StatusText(r.StatusCode)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: r.Header, ContentLength: int64(len(r.Body)), Body: io.NopCloser(bytes.NewReader(r.Body)),
	}
	switch declared, err := strconv.ParseInt(r.Header.Get("Content-Length"), 10, 64); {
	case c.last.cut != nil:
		resp.ContentLength, resp.Body = -1, brokenBody{c.wrap(redactError(c.last.cut.Cause, c.secrets()))}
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
