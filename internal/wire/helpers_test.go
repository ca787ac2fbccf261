package wire

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/harborkit/harborkit/internal/testing/memnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// succeeded is the kind of an attempt that did not fail.
const succeeded Kind = 0

// A result is what a caller learns of an attempt.
type result struct {
	status int
	body   string
	kind   Kind
	err    error
}

func over(c *http.Client) *Transport {
	return &Transport{Client: c, Timeout: 30 * time.Second, MaxBody: 1 << 20}
}

// own returns a transport on its own pool, after adjust has changed that.
func own(t *testing.T, adjust func(*http.Transport)) *Transport {
	tr := over(nil)
	pool := newPool()
	adjust(pool)
	tr.pool.Store(pool)
	t.Cleanup(tr.Close)
	return tr
}

const inMemory = "https://service.test/?private=1"

// piped returns a transport to h over real HTTP/1.1, in memory.
func piped(t *testing.T, h http.HandlerFunc) *Transport {
	srv := memnet.Serve(h)
	t.Cleanup(srv.Close)
	return over(srv.Client())
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func mocked(f roundTripFunc) *Transport { return over(&http.Client{Transport: f}) }

func request(ctx context.Context, method, url, body string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		panic(err)
	}
	if body != "" {
		req.Body = io.NopCloser(strings.NewReader(body))
		req.ContentLength = int64(len(body))
	}
	return req
}

func attempt(tr *Transport, req *http.Request) (r result) {
	client := http.Client{Transport: tr, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req) //nolint:bodyclose // It is in memory.
	body, failure := Read(resp, err)
	r.body = string(body)
	if resp != nil {
		r.status = resp.StatusCode
	}
	if failure != nil {
		r.kind = failure.Kind
		r.err = failure.Cause
	}
	return r
}

func get(t *testing.T, tr *Transport, url string) result {
	return attempt(tr, request(t.Context(), http.MethodGet, url, ""))
}

// is checks the kind, and that a failure's text has says but not the query.
func (r result) is(t *testing.T, kind Kind, says string) {
	t.Helper()
	if r.kind != kind || r.err != nil && (!strings.Contains(r.err.Error(), says) || strings.Contains(r.err.Error(), "private")) {
		t.Errorf("got kind %d (%v), want kind %d (%q)", r.kind, r.err, kind, says)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
