package fake_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// bubble runs test as a subtest in virtual time, which starts on a full minute.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// caller sends requests to a fake with plain net/http.
type caller struct {
	t      *testing.T
	client *http.Client
	base   string
	header http.Header
}

func connect(t *testing.T, h http.Handler) *caller {
	s := memnet.Serve(h)
	t.Cleanup(s.Close)
	return &caller{t, s.Client(), "http://fake.test", http.Header{}}
}

// workspace returns a LinkHarbor fake and a caller that has a token for it.
func workspace(t *testing.T, config fake.LinkHarborConfig) (*fake.LinkHarbor, *caller) {
	t.Helper()
	lh := fake.NewLinkHarbor(config)
	c := connect(t, lh)
	c.login(fake.KeyID, fake.KeySecret).want(200)
	return lh, c
}

// login exchanges a key, and uses the token from then on if there is one.
func (c *caller) login(id, secret string) reply {
	c.t.Helper()
	r := c.do("POST /v1/token", fmt.Sprintf(`{"key_id":%q,"key_secret":%q}`, id, secret))
	if r.status == http.StatusOK {
		c.header.Set("Authorization", "Bearer "+r.field("token"))
	}
	return r
}

// try sends a request, given as a method and a path.
func (c *caller) try(ctx context.Context, route, body string) (reply, error) {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header = c.header.Clone()
	resp, err := c.client.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return reply{c.t, resp.StatusCode, resp.Header, string(data)}, err
}

func (c *caller) do(route, body string) reply {
	c.t.Helper()
	r, err := c.try(c.t.Context(), route, body)
	if err != nil {
		c.t.Fatal(err)
	}
	return r
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// field returns the text of the value at a dotted path in the body, or "".
func (r reply) field(path string) string {
	value := json.RawMessage(r.body)
	for name := range strings.SplitSeq(path, ".") {
		var o map[string]json.RawMessage
		_ = json.Unmarshal(value, &o)
		value = o[name]
	}
	return strings.Trim(string(value), `"`)
}

// want checks the status, and each fact: "Header: value" or "json.path=value".
func (r reply) want(status int, facts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("status %d, want %d: %.200s", r.status, status, r.body)
	}
	for _, fact := range facts {
		i := strings.IndexAny(fact, ":=")
		got := r.field(fact[:i])
		if fact[i] == ':' {
			got = r.header.Get(fact[:i])
		}
		equal(r.t, fact[:i], got, strings.TrimSpace(fact[i+1:]))
	}
	return r
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func last[T any](s []T) T { return s[len(s)-1] }

// respond is a handler that always gives the same response.
func respond(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}
