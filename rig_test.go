package harborkit_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"go.uber.org/goleak"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const mockToken = "mock-token-value"

// virtual runs f as a parallel subtest in virtual time, which starts at a full minute.
func virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, f)
	})
}

func through(rt http.RoundTripper, opts []harborkit.Option) []harborkit.Option {
	return append([]harborkit.Option{harborkit.WithBaseURL(load.BaseURL), harborkit.WithHTTPClient(&http.Client{Transport: rt})}, opts...)
}

// connect returns a client with the fake's key, whose requests go to rt.
func connect(t *testing.T, rt http.RoundTripper, opts ...harborkit.Option) *harborkit.LinkHarbor {
	t.Helper()
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, through(rt, opts)...)
	must(t, err)
	t.Cleanup(lh.Close)
	return lh
}

// hourly returns a client of a service like FreeFileTools.
func hourly(t *testing.T, rt http.RoundTripper, opts ...harborkit.Option) *harborkit.Client {
	t.Helper()
	c, err := harborkit.NewClient(harborkit.Service{
		Credential: harborkit.HeaderKey("x-api-key", fake.APIKey), Window: harborkit.RollingHour(50), FallbackWait: time.Minute,
	}, through(rt, opts)...)
	must(t, err)
	return c
}

// workspace returns a fake, and a transport to it with a 20 ms round trip.
func workspace(cfg fake.LinkHarborConfig) (*fake.LinkHarbor, http.RoundTripper) {
	srv := fake.NewLinkHarbor(cfg)
	return srv, load.Delay(memnet.Direct(srv), 20*time.Millisecond, 20*time.Millisecond, 0)
}

// tools returns a transport to srv, on which [get] is a call like any other.
func tools(srv *fake.FreeFileTools) http.RoundTripper {
	srv.Handle("/v1/pages", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	return load.Delay(memnet.Direct(srv), time.Second, time.Second, 0)
}

// A script is a private httpmock transport that grants tokens, and gives other
// requests its responses in order, repeating the last.
type script struct {
	*httpmock.MockTransport
	start time.Time

	mu       sync.Mutex
	at       []time.Duration
	requests []*http.Request
}

func newScript(responses ...httpmock.Responder) *script {
	s := &script{MockTransport: httpmock.NewMockTransport(), start: time.Now()}
	s.RegisterResponder("POST", "/v1/token", reply(200, `{"token":"`+mockToken+`","expires_in":900}`))
	s.RegisterNoResponder(func(r *http.Request) (*http.Response, error) {
		s.mu.Lock()
		next := responses[min(len(s.at), len(responses)-1)]
		s.at, s.requests = append(s.at, time.Since(s.start)), append(s.requests, r)
		s.mu.Unlock()
		return next(r)
	})
	return s
}

// times returns when each request came.
func (s *script) times() []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.at)
}

func (s *script) exchanges() int { return s.GetCallCountInfo()["POST /v1/token"] }

// reply responds with headers given as name, value, name, value...
func reply(status int, body string, headers ...string) httpmock.Responder {
	return func(*http.Request) (*http.Response, error) {
		resp := httpmock.NewStringResponse(status, body)
		for pair := range slices.Chunk(headers, 2) {
			resp.Header.Add(pair[0], pair[1])
		}
		return resp, nil
	}
}

var okay = reply(200, `{"items":[]}`)

func get(ctx context.Context, c harborkit.Doer) error {
	return c.Do(ctx, "GET", "/v1/pages", nil, nil)
}

// crowd makes n calls at once, all of which must succeed.
func crowd(t *testing.T, c harborkit.Doer, n int) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if err := get(t.Context(), c); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

// work has each of some workers call f a number of times.
func work(workers, each int, f func()) {
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for range each {
				f()
			}
		})
	}
	wg.Wait()
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func cancelledAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func between(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s = %v, want %v to %v", what, got, least, most)
	}
}

func matches(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
}

func matchesNone(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if errors.Is(err, target) {
			t.Errorf("error %q matches %q", err, target)
		}
	}
}

func asAPIError(t *testing.T, err error) *harborkit.APIError {
	t.Helper()
	e, ok := errors.AsType[*harborkit.APIError](err)
	if !ok {
		t.Fatalf("error %v is not an *APIError", err)
	}
	return e
}

// A recorder keeps a client's events.
type recorder struct {
	mu     sync.Mutex
	events []harborkit.Event
}

func (r *recorder) option() harborkit.Option {
	return harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	})
}

func recorded[E harborkit.Event](r *recorder) (events []E) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e, ok := e.(E); ok {
			events = append(events, e)
		}
	}
	return events
}
