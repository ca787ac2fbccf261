package harborkit_test

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	hk "github.com/harborkit/harborkit"
)

// respondToExchanges gives token requests these responses in order, repeating the last.
func (s *script) respondToExchanges(responses ...httpmock.Responder) {
	s.RegisterResponder("POST", "/v1/token", func(r *http.Request) (*http.Response, error) {
		next := responses[0]
		if len(responses) > 1 {
			responses = responses[1:]
		}
		return next(r)
	})
}

var granted = reply(200, `{"token":"t"}`)

func TestARefusedExchangeCoolsDown(t *testing.T) {
	t.Parallel()
	const refusal, twice, doubling = `{"error":"no"}`, "[0s 1m0s]", "[0s 1m0s 3m0s 7m0s]"
	for name, tc := range map[string]struct {
		respond    httpmock.Responder
		rejectsKey bool
		want       string
	}{
		"401":                 {reply(401, refusal), true, twice},
		"401 in HTML":         {html(401, loginPage), true, doubling},
		"400":                 {reply(400, refusal), true, twice},
		"403":                 {reply(403, refusal), true, twice},
		"422":                 {reply(422, refusal), true, twice},
		"400 in HTML":         {html(400, loginPage), false, doubling},
		"403 in HTML":         {html(403, loginPage), false, doubling},
		"403 in others' JSON": {reply(403, `{"message":"Forbidden"}`), false, doubling},
		"404":                 {reply(404, refusal), false, doubling},
	} {
		virtual(t, name, func(t *testing.T) {
			s := newScript(okay)
			var at []time.Duration
			s.RegisterResponder("POST", "/v1/token", func(r *http.Request) (*http.Response, error) {
				at = append(at, time.Since(s.start))
				return tc.respond(r)
			})
			lh := connect(t, s)
			for range 8 * 6 {
				if err := get(t.Context(), lh); !errors.Is(err, hk.ErrNoToken) || errors.Is(err, hk.ErrUnauthorized) != tc.rejectsKey {
					t.Fatalf("after %v: %v", time.Since(s.start), err)
				}
				time.Sleep(10 * time.Second)
			}
			equal(t, "exchanges", fmt.Sprint(at), tc.want)
		})
	}
}

func TestHowLongARefusalPutsOffTheNextExchange(t *testing.T) {
	t.Parallel()
	const locked = `{"error":"api_key_locked"}`
	for name, tc := range map[string]struct {
		respond httpmock.Responder
		want    time.Duration
	}{
		"a 429 as long as it asks":      {reply(429, "", "Retry-After", "5"), 5 * time.Second},
		"a lockout as long as it asks":  {reply(423, locked, "Retry-After", "7200"), 2 * time.Hour},
		"an absurd lockout 65 minutes":  {reply(423, locked, "Retry-After", "1790000000"), 65 * time.Minute},
		"a gateway 65 minutes at most":  {reply(403, loginPage, "Retry-After", "7200"), 65 * time.Minute},
		"an absurd 429 65 minutes, too": {reply(429, "", "Retry-After", "1790000000"), 65 * time.Minute},
	} {
		virtual(t, name, func(t *testing.T) {
			s := newScript(okay)
			s.respondToExchanges(tc.respond, granted)
			lh := connect(t, s, hk.WithMaxRetries(0), hk.WithMaxWait(0))
			matches(t, get(t.Context(), lh), hk.ErrNoToken)
			time.Sleep(tc.want - time.Second)
			matches(t, get(t.Context(), lh), hk.ErrNoToken)
			time.Sleep(time.Second)
			must(t, get(t.Context(), lh))
		})
	}
}

func TestWhenTheTokenRunsOutAfterARefusedRefresh(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		respond httpmock.Responder
		waits   time.Duration
		want    error
	}{
		"calls wait out a gateway's minute": {html(403, loginPage), 4 * time.Second, nil},
		"but not a longer cooldown":         {reply(403, loginPage, "Retry-After", "180"), 0, hk.ErrNoToken},
		"nor a rejection":                   {reply(401, ""), 0, hk.ErrUnauthorized},
		"nor a lockout":                     {reply(423, `{"error":"api_key_locked"}`), 0, hk.ErrKeyLocked},
	} {
		virtual(t, name, func(t *testing.T) {
			s := newScript(okay)
			s.respondToExchanges(granted, tc.respond, granted)
			lh := connect(t, s)
			for _, idle := range []time.Duration{14 * time.Minute, 56 * time.Second} {
				must(t, get(t.Context(), lh))
				time.Sleep(idle)
			}
			start := time.Now()
			matches(t, get(t.Context(), lh), tc.want)
			equal(t, "waited", time.Since(start), tc.waits)
		})
	}
}

func TestDuringAnExchange(t *testing.T) {
	t.Parallel()
	virtual(t, "a goroutine that ends sends nothing, least of all the secret", func(t *testing.T) {
		s, exits := newScript(okay), true
		lh := connect(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if exits && r.URL.Path == "/v1/token" {
				runtime.Goexit() // As t.Fatal does.
			}
			return s.RoundTrip(r)
		}))
		matches(t, get(t.Context(), lh), hk.ErrNoToken)
		exits = false
		must(t, get(t.Context(), lh))
		equal(t, "first Authorization", s.requests[0].Header.Get("Authorization"), "Bearer "+mockToken)
		equal(t, "elapsed", time.Since(s.start), 0)
	})
	virtual(t, "retries end after 5 minutes", func(t *testing.T) {
		s := newScript(okay)
		s.respondToExchanges(reply(503, ""))
		matches(t, get(t.Context(), connect(t, s, hk.WithMaxRetries(100))), hk.ErrNoToken, hk.ErrServer)
		between(t, "elapsed", time.Since(s.start), 4*time.Minute, 5*time.Minute)
	})
	virtual(t, "the call's observer hears of a wait", func(t *testing.T) {
		s, want := newScript(okay), hk.WaitEvent{Attempt: hk.Attempt{Method: "GET", Path: "/v1/pages", Number: 1}, Reason: hk.WaitRateLimited, Duration: 40 * time.Second}
		s.respondToExchanges(reply(429, "", "Retry-After", "40"), granted)
		var heard []hk.Event
		must(t, get(hk.ContextWithObserver(t.Context(), hk.Observer{Event: func(e hk.Event) { heard = append(heard, e) }}), connect(t, s, hk.WithJitter(0))))
		equal[hk.Event](t, "first event", heard[0], want)
	})
	virtual(t, "a permit whose minute ends is not used", func(t *testing.T) {
		s := newScript(okay)
		s.respondToExchanges(granted.Delay(10 * time.Second))
		time.Sleep(55 * time.Second)
		lh := connect(t, s, hk.WithReserve(599)) // One call a minute.
		var mu sync.Mutex
		var ready []time.Duration
		ctx := hk.ContextWithObserver(t.Context(), hk.Observer{BeforeSend: func(hk.Attempt) error {
			mu.Lock()
			defer mu.Unlock()
			ready = append(ready, time.Since(s.start))
			return nil
		}})
		work(2, 1, func() { matches(t, get(ctx, lh), nil) })
		between(t, "second request", s.times()[1], 2*time.Minute, 121*time.Second)
		equal(t, "BeforeSend came after all waiting", slices.Equal(ready, s.times()), true)
	})
	virtual(t, "nor is one whose bucket another call's 429 pauses", func(t *testing.T) {
		s := newScript(counted("600", "599"), reply(429, "", "Retry-After", "30").Delay(time.Second), okay)
		s.respondToExchanges(reply(200, `{"token":"t","expires_in":4}`), granted.Delay(1500*time.Millisecond))
		lh := connect(t, s, hk.WithMaxRetries(0))
		must(t, get(t.Context(), lh))
		time.AfterFunc(1500*time.Millisecond, func() { matches(t, get(t.Context(), lh), hk.ErrRateLimited) })
		time.Sleep(2 * time.Second)
		must(t, get(t.Context(), lh))
		equal(t, "sent at", fmt.Sprint(s.times()), "[0s 1.5s 32.5s]")
	})
}
