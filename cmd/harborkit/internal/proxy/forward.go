package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
)

// A client is either service's.
type client interface {
	BaseURL() string
	HTTPClient(...harborkit.CallOption) *http.Client
	Remaining() harborkit.Remaining
}

// A service is where requests are forwarded to.
type service struct {
	client
	transport   http.RoundTripper
	rateLimited string // the "error" of its 429
}

func newService(c client, repeatable bool, rateLimited string) *service {
	var opts []harborkit.CallOption
	if repeatable {
		opts = append(opts, harborkit.Repeatable())
	}
	return &service{c, c.HTTPClient(opts...).Transport, rateLimited}
}

// A relay is one request on its way through the proxy.
type relay struct {
	proxy   *Proxy
	service *service
	w       http.ResponseWriter
	ctx     context.Context
	claim   claim
	lastErr error // of the latest attempt
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, s *service) {
	y := &relay{proxy: p, service: s, w: w, claim: claim{total: &p.held}}
	y.ctx = callctx.WithHooks(harborkit.ContextWithPriority(r.Context(), p.cfg.Priority), callctx.Hooks{
		Send: func(callctx.Attempt) (func(callctx.Result), error) {
			return func(r callctx.Result) { y.lastErr = r.Err }, nil
		},
	})
	w.Header()["Content-Type"] = nil // Or net/http would add one where the service gave none.
	defer y.claim.release()
	(&httputil.ReverseProxy{
		Rewrite: y.rewrite, Transport: y, ModifyResponse: y.check,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			y.claim.release()
			y.fail(err, r.Body)
		},
	}).ServeHTTP(w, r)
}

func (y *relay) rewrite(r *httputil.ProxyRequest) {
	// Opaque, because net/url would decode a %2F in a path that has a stray byte such as "|".
	// The client escapes those, except for "{", which it takes for a template's.
	in := r.In.URL
	path := strings.ReplaceAll(cmp.Or(in.RawPath, in.EscapedPath()), "{", "%7B")
	r.Out.URL = &url.URL{Opaque: y.service.BaseURL() + path, RawQuery: in.RawQuery}
	for _, name := range []string{"Authorization", "X-Api-Key", "Expect", "Connection", "Upgrade"} {
		r.Out.Header.Del(name)
	}
}

// RoundTrip sends out without ReverseProxy's context, which would pass on the
// 1xx responses of every attempt: they are not redacted, and Node refuses a 100.
func (y *relay) RoundTrip(out *http.Request) (*http.Response, error) {
	out = out.WithContext(y.ctx)
	if err := y.claim.request(out); err != nil {
		return nil, err
	}
	return y.service.transport.RoundTrip(out)
}

// check readies the service's response for the caller.
func (y *relay) check(resp *http.Response) error {
	y.claim.response(resp)
	_ = http.NewResponseController(y.w).SetWriteDeadline(time.Now().Add(transferTimeout)) // The write will fail too.

	// A 429 that names no wait gets the one that the client would have guessed.
	if e, ok := errors.AsType[*harborkit.APIError](y.lastErr); ok && resp.StatusCode == http.StatusTooManyRequests && e.RetryAfter > 0 {
		resp.Header.Set("Retry-After", cmp.Or(resp.Header.Get("Retry-After"), fmt.Sprint(seconds(e.RetryAfter))))
	}
	_, err := resp.Body.Read(nil) // Only a body that is not whole fails.
	switch encoding := resp.Header.Get("Content-Encoding"); {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil && encoding != "" && encoding != "identity":
		err = errors.New("its body is compressed in a way that was not asked for, and so cannot be checked for the key")
	}
	if err != nil {
		return &withheldError{resp.StatusCode, resp.Header, err}
	}
	return nil
}

// fail responds to a request for which there is no response to pass on.
func (y *relay) fail(err error, unread io.Reader) {
	if y.ctx.Err() != nil {
		panic(http.ErrAbortHandler) // The caller has gone. If it still reads, it must not get an empty 200.
	}
	own := y.service.explain(err)
	if own.status == http.StatusBadGateway && y.proxy.cfg.OnFailure != nil {
		y.proxy.cfg.OnFailure(own.body.Message)
	}
	// Many clients read no response before all of their body has been taken.
	control := http.NewResponseController(y.w)
	_ = control.EnableFullDuplex()
	own.write(y.w)
	_ = control.Flush()
	_, _ = io.Copy(io.Discard, unread)
}
