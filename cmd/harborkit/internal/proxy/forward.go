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
	"github.com/harborkit/harborkit/internal/wire"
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
	base        *url.URL
	rateLimited string // the "error" of its 429
	weakened    tagSet
}

func newService(c client, repeatable bool, rateLimited string) *service {
	var opts []harborkit.CallOption
	if repeatable {
		opts = append(opts, harborkit.Repeatable())
	}
	base, _ := url.Parse(c.BaseURL()) // The client has checked it.
	return &service{client: c, transport: c.HTTPClient(opts...).Transport, base: base, rateLimited: rateLimited}
}

// A relay is one request on its way through the proxy.
type relay struct {
	proxy             *Proxy
	service           *service
	w                 http.ResponseWriter
	ctx               context.Context
	host              string // by which the caller knows the proxy
	request, response claim
	lastErr           error // of the latest attempt
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, s *service) {
	y := &relay{proxy: p, service: s, w: w, host: r.Host, request: claim{memory: p.held}, response: claim{memory: p.held}}
	y.ctx = callctx.WithHooks(harborkit.ContextWithPriority(r.Context(), p.cfg.Priority), callctx.Hooks{
		Send: func(callctx.Attempt) (func(callctx.Result), error) {
			y.response.release() // Any that is held was a probe's.
			return y.attemptEnded, nil
		},
		Reserve: y.response.await,
	})
	w.Header()["Content-Type"] = nil // Or net/http would add one where the service gave none.
	defer y.release()
	(&httputil.ReverseProxy{
		Rewrite: y.rewrite, Transport: y, ModifyResponse: y.check,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			y.release()
			y.fail(err, r.Body)
		},
	}).ServeHTTP(w, r)
}

func (y *relay) attemptEnded(r callctx.Result) {
	if y.lastErr = r.Err; r.Err != nil {
		y.response.release() // The wait for a retry may be long.
	}
}

func (y *relay) release() {
	y.request.release()
	y.response.release()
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
	y.service.weakened.restore(r.Out.Header)
}

// RoundTrip sends out without ReverseProxy's context, which would pass on the
// 1xx responses of every attempt: they are not redacted, and Node refuses a 100.
func (y *relay) RoundTrip(out *http.Request) (*http.Response, error) {
	out = out.WithContext(y.ctx)
	if out.Body != nil {
		out.Body = &claimingReader{out.Body, &y.request}
	}
	return y.service.transport.RoundTrip(out)
}

// check readies the service's response for the caller.
func (y *relay) check(resp *http.Response) error {
	y.request.release()
	y.localizeHeader(resp.Header)
	_ = http.NewResponseController(y.w).SetWriteDeadline(time.Now().Add(transferTimeout)) // The write will fail too.

	// A 429 that names no wait gets the one that the client would have guessed.
	if e, ok := errors.AsType[*harborkit.APIError](y.lastErr); ok && resp.StatusCode == http.StatusTooManyRequests && e.RetryAfter > 0 {
		resp.Header.Set("Retry-After", cmp.Or(resp.Header.Get("Retry-After"), fmt.Sprint(seconds(e.RetryAfter))))
	}
	body, err := wire.Content(resp.Body)
	if encoding := resp.Header.Get("Content-Encoding"); len(body) > 0 && encoding != "" && encoding != "identity" {
		err = errors.New("its body is compressed in a way that was not asked for, and so cannot be checked for the key")
	}
	if err != nil {
		return &withheldError{resp.StatusCode, resp.Header, err}
	}
	y.response.settle(int64(len(body)))
	if changed := y.localizeBody(resp, body); changed || resp.Uncompressed {
		y.service.weakened.disown(resp.Header)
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
