package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

const (
	maxRequest = 32 << 20       // the longest body that [harborkit.Client.HTTPClient] holds
	maxHeld    = 8 * maxRequest // all bodies in memory, taken together
)

var errFull = errors.New("the proxy holds as many bodies as it may")

// A claim is one request's part of the bytes that the proxy holds.
type claim struct {
	total *atomic.Int64
	bytes int64
}

// request claims room for r's body: at once if its length is known, and otherwise as it is read.
func (c *claim) request(r *http.Request) error {
	switch {
	case r.ContentLength < 0:
		r.Body = &claimingReader{r.Body, c}
	case r.ContentLength <= maxRequest: // The client refuses a longer one unread.
		return c.grow(r.ContentLength)
	}
	return nil
}

// response counts resp's body in place of the request's. It is never refused, as
// its request has been applied, but later requests may be.
func (c *claim) response(resp *http.Response) {
	c.release()
	if resp.Request.Method != http.MethodHead {
		c.bytes = max(0, resp.ContentLength)
		c.total.Add(c.bytes)
	}
}

func (c *claim) grow(n int64) error {
	if c.total.Add(n) > maxHeld {
		c.total.Add(-n)
		return errFull
	}
	c.bytes += n
	return nil
}

func (c *claim) release() {
	c.total.Add(-c.bytes)
	c.bytes = 0
}

type claimingReader struct {
	io.ReadCloser
	claim *claim
}

func (r *claimingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if full := r.claim.grow(int64(n)); full != nil {
		return 0, full
	}
	return n, err
}
