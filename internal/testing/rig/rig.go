// Package rig connects clients to fakes and to scripted responses, for the root's tests and the scenes.
package rig

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// MockToken is the token that a [Script] grants.
const MockToken = "mock-token-value"

// Virtual runs f as a parallel subtest in virtual time, which starts at a full minute.
func Virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, f)
	})
}

// Through puts before opts the options that send a client's requests to rt.
func Through(rt http.RoundTripper, opts []harborkit.Option) []harborkit.Option {
	return append([]harborkit.Option{harborkit.WithBaseURL(load.BaseURL), harborkit.WithHTTPClient(&http.Client{Transport: rt})}, opts...)
}

// Connect returns a client with the fake's key, whose requests go to rt.
func Connect(t *testing.T, rt http.RoundTripper, opts ...harborkit.Option) *harborkit.LinkHarbor {
	t.Helper()
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, Through(rt, opts)...)
	expect.NoError(t, err)
	t.Cleanup(lh.Close)
	return lh
}

// Hourly returns a client of a service like FreeFileTools.
func Hourly(t *testing.T, rt http.RoundTripper, opts ...harborkit.Option) *harborkit.Client {
	t.Helper()
	c, err := harborkit.NewClient(harborkit.Service{
		Credential: harborkit.HeaderKey("x-api-key", fake.APIKey), Window: harborkit.RollingHour(50), FallbackWait: time.Minute,
	}, Through(rt, opts)...)
	expect.NoError(t, err)
	return c
}

// Workspace returns a fake, and a transport to it with a 20 ms round trip.
func Workspace(cfg fake.LinkHarborConfig) (*fake.LinkHarbor, http.RoundTripper) {
	srv := fake.NewLinkHarbor(cfg)
	return srv, load.Delay(memnet.Direct(srv), 20*time.Millisecond, 20*time.Millisecond, 0)
}

// Tools returns a transport to srv, on which [Get] is a call like any other.
func Tools(srv *fake.FreeFileTools) http.RoundTripper {
	srv.Handle("/v1/pages", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	return load.Delay(memnet.Direct(srv), time.Second, time.Second, 0)
}

// A Script is a private httpmock transport that grants tokens, and gives other
// requests its responses in order, repeating the last.
type Script struct {
	*httpmock.MockTransport
	Start time.Time

	mu       sync.Mutex
	at       []time.Duration
	Requests []*http.Request
}

// NewScript returns a script of the responses.
func NewScript(responses ...httpmock.Responder) *Script {
	s := &Script{MockTransport: httpmock.NewMockTransport(), Start: time.Now()}
	s.RegisterResponder("POST", "/v1/token", Reply(200, `{"token":"`+MockToken+`","expires_in":900}`))
	s.RegisterNoResponder(func(r *http.Request) (*http.Response, error) {
		s.mu.Lock()
		next := responses[min(len(s.at), len(responses)-1)]
		s.at = append(s.at, time.Since(s.Start))
		s.Requests = append(s.Requests, r)
		s.mu.Unlock()
		return next(r)
	})
	return s
}

// Times returns when each request came.
func (s *Script) Times() []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.at)
}

// Exchanges returns how many tokens were asked for.
func (s *Script) Exchanges() int { return s.GetCallCountInfo()["POST /v1/token"] }

// Reply responds with headers given as name, value, name, value...
func Reply(status int, body string, headers ...string) httpmock.Responder {
	return func(*http.Request) (*http.Response, error) {
		resp := httpmock.NewStringResponse(status, body)
		for pair := range slices.Chunk(headers, 2) {
			resp.Header.Add(pair[0], pair[1])
		}
		return resp, nil
	}
}

// Okay responds with an empty listing.
var Okay = Reply(200, `{"items":[]}`)

// Get makes one call that is safe to repeat.
func Get(ctx context.Context, c harborkit.Doer) error {
	return c.Do(ctx, "GET", "/v1/pages", nil, nil)
}

// Crowd makes n calls at once, all of which must succeed.
func Crowd(t *testing.T, c harborkit.Doer, n int) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if err := Get(t.Context(), c); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

// Work has each of some workers call f a number of times.
func Work(workers, each int, f func()) {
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

// A RoundTripFunc is a transport.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Within returns a context whose deadline is d from now.
func Within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// CancelledAfter returns a context that is cancelled after d, and has no deadline.
func CancelledAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

// A Recorder keeps a client's events.
type Recorder struct {
	mu     sync.Mutex
	events []harborkit.Event
}

// Option makes a client give its events to r.
func (r *Recorder) Option() harborkit.Option {
	return harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	})
}

// Recorded returns the events of one type.
func Recorded[E harborkit.Event](r *Recorder) (events []E) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e, ok := e.(E); ok {
			events = append(events, e)
		}
	}
	return events
}

// Drain returns the items of a listing, and the last error.
func Drain[T any](all iter.Seq2[T, error]) (items []T, last error) {
	for item, err := range all {
		last = err
		if err == nil {
			items = append(items, item)
		}
	}
	return items, last
}

// NewestFirst lists a collection by offset, so that each new record shifts every page.
func NewestFirst(stored *fake.Collection, size int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		records := stored.Records()
		slices.Reverse(records)
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		_ = json.NewEncoder(w).Encode(records[min(offset, len(records)):min(offset+size, len(records))])
	}
}

// Counted responds with the headers of a budget.
func Counted(limit, left string) httpmock.Responder {
	return Reply(200, "{}", "X-RateLimit-Limit", limit, "X-RateLimit-Remaining", left, "X-RateLimit-Bucket", "user")
}

// Posts limits a fault to POST requests.
func Posts(f fake.Fault) fake.Fault {
	f.Method = http.MethodPost
	return f
}
