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
	tags        tagSet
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
	request, response claim  // the memory that each body takes
	lastErr           error  // of the latest attempt
}

// forward sends a caller's request through the service's client, and passes the response on.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, s *service) {
	rl := &relay{proxy: p, service: s, w: w, host: r.Host, request: claim{memory: p.held}, response: claim{memory: p.held}}
	defer rl.release()
	ctx := harborkit.ContextWithPriority(r.Context(), p.cfg.Priority)
	rl.ctx = callctx.WithHooks(ctx, callctx.Hooks{Send: rl.beforeAttempt, Reserve: rl.response.await})

	w.Header()["Content-Type"] = nil // Or net/http would add one where the service gave none.
	reverse := httputil.ReverseProxy{
		Rewrite:        rl.rewrite,
		Transport:      rl,
		ModifyResponse: rl.prepareResponse,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			rl.release()
			rl.fail(err, r.Body)
		},
	}
	reverse.ServeHTTP(w, r)
}

func (rl *relay) beforeAttempt(callctx.Attempt) (func(callctx.Result), error) {
	rl.response.release() // Any response that is still held was to a probe in an outage.
	return rl.afterAttempt, nil
}

func (rl *relay) afterAttempt(r callctx.Result) {
	rl.lastErr = r.Err
	if r.Err != nil {
		rl.response.release() // The wait for a retry may be long.
	}
}

func (rl *relay) release() {
	rl.request.release()
	rl.response.release()
}

// rewrite points the request at the service, and drops the local credentials.
func (rl *relay) rewrite(r *httputil.ProxyRequest) {
	// Opaque, because net/url would decode a %2F in a path that has a stray byte such as "|".
	// The client escapes those, except for "{", which it takes for a template's.
	in := r.In.URL
	path := strings.ReplaceAll(cmp.Or(in.RawPath, in.EscapedPath()), "{", "%7B")
	r.Out.URL = &url.URL{Opaque: rl.service.BaseURL() + path, RawQuery: in.RawQuery}
	for _, name := range []string{"Authorization", "X-Api-Key", "Expect", "Connection", "Upgrade"} {
		r.Out.Header.Del(name)
	}
	rl.service.tags.restore(r.Out.Header)
}

// RoundTrip sends out without ReverseProxy's context, which would pass on the
// 1xx responses of every attempt: they are not redacted, and Node refuses a 100.
func (rl *relay) RoundTrip(out *http.Request) (*http.Response, error) {
	out = out.WithContext(rl.ctx)
	if out.Body != nil {
		out.Body = &claimingReader{out.Body, &rl.request}
	}
	return rl.service.transport.RoundTrip(out)
}

// prepareResponse readies the service's response for the caller.
func (rl *relay) prepareResponse(resp *http.Response) error {
	rl.request.release()
	rl.localizeHeader(resp.Header)
	_ = http.NewResponseController(rl.w).SetWriteDeadline(time.Now().Add(transferTimeout)) // If this fails, so will the write.

	// A 429 that names no wait gets the one that the client would have guessed.
	if e, ok := errors.AsType[*harborkit.APIError](rl.lastErr); ok && resp.StatusCode == http.StatusTooManyRequests && e.RetryAfter > 0 {
		resp.Header.Set("Retry-After", cmp.Or(resp.Header.Get("Retry-After"), fmt.Sprint(seconds(e.RetryAfter))))
	}
	body, err := wire.Content(resp.Body)
	if encoding := resp.Header.Get("Content-Encoding"); len(body) > 0 && encoding != "" && encoding != "identity" {
		err = errors.New("its body is compressed in a way that was not asked for, and so cannot be checked for the key")
	}
	if err != nil {
		return &withheldError{resp.StatusCode, resp.Header, err}
	}
	rl.response.resize(int64(len(body)))
	changed := rl.localizeBody(resp, body)
	if changed || resp.Uncompressed {
		rl.service.tags.weaken(resp.Header)
	}
	return nil
}

// fail responds to a request for which there is no response to pass on.
func (rl *relay) fail(err error, unread io.Reader) {
	if rl.ctx.Err() != nil {
		panic(http.ErrAbortHandler) // The caller has gone. If it still reads, it must not get an empty 200.
	}
	reply := rl.service.explain(err)
	if reply.status == http.StatusBadGateway && rl.proxy.cfg.OnFailure != nil {
		rl.proxy.cfg.OnFailure(reply.body.Message)
	}
	// Many clients read no response before all of their body has been taken.
	control := http.NewResponseController(rl.w)
	_ = control.EnableFullDuplex()
	reply.write(rl.w)
	_ = control.Flush()
	_, _ = io.Copy(io.Discard, unread)
}
