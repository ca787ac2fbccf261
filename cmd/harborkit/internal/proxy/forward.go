package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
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

// localize returns a link to the service as one to the proxy, so that a caller which
// follows it does not take its local token there. Any other link is returned as it is.
func (rl *relay) localize(link string) string {
	parts := linkParts.FindStringSubmatch(link)
	origin, fullPath, rest := parts[1], parts[2], parts[3]
	base := rl.service.base
	path, ok := strings.CutPrefix(fullPath, base.EscapedPath())
	switch {
	case !ok || path != "" && path[0] != '/': // It is relative, or not below the base URL.
		return link
	case origin == "" && path == fullPath: // It already leads to the proxy.
		return link
	case origin == "" || isSameServer(origin, base):
		return "http://" + rl.host + path + rest
	}
	return link
}

func (rl *relay) localizeHeader(h http.Header) {
	for _, name := range []string{"Location", "Content-Location"} {
		for i, link := range h[name] {
			h[name][i] = rl.localize(link)
		}
	}
	for i, links := range h["Link"] {
		h["Link"][i] = route.ReplaceLinks(links, rl.localize)
	}
}

// localizeBody replaces the links to a listing's other pages in resp, which holds body,
// and reports whether there were any. Every other byte stays, and none is copied.
func (rl *relay) localizeBody(resp *http.Response, body []byte) (changed bool) {
	var pieces []io.Reader
	done := 0 // how much of body is in pieces
	length := len(body)
	for _, link := range listing.PageLinks(body) {
		local := rl.localize(link.URL)
		if local == link.URL {
			continue
		}
		quoted := record.Encode(local)
		pieces = append(pieces, bytes.NewReader(body[done:link.Start]), bytes.NewReader(quoted))
		done = link.End
		length += len(quoted) - (link.End - link.Start)
	}
	if pieces == nil {
		return false
	}
	resp.Body = io.NopCloser(io.MultiReader(append(pieces, bytes.NewReader(body[done:]))...))
	resp.ContentLength = int64(length)
	resp.Header.Set("Content-Length", strconv.Itoa(length))
	return true
}

// linkParts splits a link into its origin, if it has one, its path and the remainder.
var linkParts = regexp.MustCompile(`(?is)^((?:https?:)?//[^/?#]*)?([^?#]*)(.*)`)

// isSameServer ignores the scheme, as a service behind a gateway often writes http for https.
func isSameServer(origin string, base *url.URL) bool {
	port := func(u *url.URL) string {
		if p := u.Port(); p != "80" && p != "443" {
			return p
		}
		return ""
	}
	u, err := url.Parse(origin)
	return err == nil && strings.EqualFold(u.Hostname(), base.Hostname()) && port(u) == port(base)
}
