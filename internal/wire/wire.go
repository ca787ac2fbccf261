// Package wire makes one HTTP attempt on net/http: under a timeout, with the
// response read whole and within a bound, and never written twice.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-cleanhttp"
)

const (
	// MaxErrorBody bounds the body of a response that is not a 2xx.
	MaxErrorBody = 1 << 20
	// maxPrealloc is the most that is allocated on the word of a Content-Length.
	maxPrealloc = 32 << 20
	// reserveStep is how much is reserved at a time of any other body.
	reserveStep = 64 << 10
)

// A Transport is an [http.RoundTripper] whose results [Read] takes apart. It is
// safe for concurrent use.
type Transport struct {
	Client  *http.Client  // gives the transport and a total timeout; if nil, our own pool is used
	Timeout time.Duration // the longest time without progress
	MaxBody int64         // of a 2xx
	// Reserve, if set, is asked before n more bytes of a body are read, and may wait.
	Reserve func(ctx context.Context, n int64) error

	pool atomic.Pointer[http.Transport]
}

// RoundTrip sends req, whose body must have its ContentLength and no GetBody.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := req.Context().Err(); err != nil { // From net/http, this error would not say that nothing left.
		if req.Body != nil {
			_ = req.Body.Close() // It is given up either way.
		}
		return nil, &Error{Unsent, err}
	}
	next, limit := t.next()
	ctx, dog := watch(req.Context(), t.Timeout, limit)
	defer func() {
		timedOut := dog.stop()
		if timedOut {
			t.discardPool(next)
		}
	}()
	conn := &connTrace{abort: dog.cancel, hasBody: req.Body != nil}
	req = req.WithContext(conn.attach(ctx))
	if req.Body != nil {
		req.Body = dog.upload(req.Body, req.ContentLength)
	}

	resp, err := next.RoundTrip(req)
	if err != nil || resp == nil {
		return nil, classify(cmp.Or(err, errNoResponse), dog, conn)
	}
	if resp.Body == nil { // Hand-written transports leave it out.
		resp.Body = http.NoBody
		resp.ContentLength = 0
	}
	defer resp.Body.Close() //nolint:errcheck // All that was wanted has been read.
	whole := *resp
	whole.Body = t.readBody(req, resp, dog)
	if resp.StatusCode/100 == 3 {
		if _, err := resp.Location(); err != nil && !errors.Is(err, http.ErrNoLocation) {
			whole.Header = resp.Header.Clone()
			whole.Header.Del("Location") // An http.Client would drop the response for it.
		}
	}
	return &whole, nil
}

// next returns the transport to send with, and its total timeout, if it has one.
// It is looked up at each attempt, so that a mock installed after the client
// was made, as by httpmock.Activate, still keeps it off the network.
func (t *Transport) next() (_ http.RoundTripper, limit time.Duration) {
	if t.Client != nil {
		if t.Client.Transport != nil {
			return t.Client.Transport, t.Client.Timeout
		}
		return http.DefaultTransport, t.Client.Timeout
	}
	_, isStock := http.DefaultTransport.(*http.Transport)
	if !isStock && http.DefaultTransport != nil {
		return http.DefaultTransport, 0
	}
	if t.pool.Load() == nil {
		t.pool.CompareAndSwap(nil, newPool())
	}
	return t.pool.Load(), 0
}

func newPool() *http.Transport {
	pool := cleanhttp.DefaultPooledTransport()
	pool.MaxIdleConnsPerHost = pool.MaxIdleConns
	pool.OnProxyConnectResponse = checkProxy
	pool.HTTP2 = &http.HTTP2Config{
		// Pings find a dead connection even if every caller gives up before the timeout.
		SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second,
		// This much of a body arrives even while it waits for Reserve.
		MaxReceiveBufferPerStream: 1 << 20,
	}
	return pool
}

// discardPool replaces our own pool after a timeout in it, as whatever silenced one
// of its connections has probably silenced the rest. Requests in flight go on.
func (t *Transport) discardPool(used http.RoundTripper) {
	if old, ok := used.(*http.Transport); ok && old == t.pool.Load() {
		t.pool.CompareAndSwap(old, old.Clone())
		old.CloseIdleConnections()
	}
}

// Close closes the idle connections of our own pool. It is not named
// CloseIdleConnections, which go-retryablehttp would call after every failure.
func (t *Transport) Close() {
	if pool := t.pool.Load(); pool != nil {
		pool.CloseIdleConnections()
	}
}

// readBody reads a response's body, as far as it comes and the limit allows.
func (t *Transport) readBody(req *http.Request, resp *http.Response, dog *watchdog) *body {
	limit := t.MaxBody
	if resp.StatusCode/100 != 2 {
		limit = MaxErrorBody
	}
	length := resp.ContentLength
	if req.Method == http.MethodHead {
		length = 0
	}
	if length > limit {
		return &body{failure: overLimit(limit)}
	}

	reserve := func(n int64) error {
		if t.Reserve == nil {
			return nil
		}
		resume := dog.pause()
		defer resume()
		return t.Reserve(req.Context(), n)
	}
	data, err := readAll(&progress{dog: dog, r: resp.Body}, length, limit+1, reserve)
	b := &body{Reader: *bytes.NewReader(data), data: data}
	switch {
	case err != nil:
		b.failure = &Error{Lost, fmt.Errorf("the body was cut off after %d bytes: %w", len(data), dog.explain(err))}
	case int64(len(data)) > limit:
		b.failure = overLimit(limit)
	}
	return b
}
