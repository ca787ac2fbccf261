package harborkit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func tokenRequests(srv *fake.LinkHarbor) (n int) {
	for _, c := range srv.Calls() {
		if c.Path == "/v1/token" {
			n++
		}
	}
	return n
}

func TestTokenIsRefreshedEarly(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, expiresIn string
		refreshAt       time.Duration
	}{
		{"by a minute", `,"expires_in":900`, 14 * time.Minute},
		{"by half of a short life", `,"expires_in":40`, 20 * time.Second},
		{"when no lifetime is given", "", 14 * time.Minute},
		{"when the lifetime is nonsense", `,"expires_in":-5`, 14 * time.Minute},
	} {
		rig.Virtual(t, tc.name, func(t *testing.T) {
			s := rig.NewScript(rig.Okay)
			s.RegisterResponder("POST", "/v1/token", rig.Reply(200, `{"token":"t"`+tc.expiresIn+`}`))
			lh := rig.Connect(t, s)
			rig.Crowd(t, lh, 50)
			time.Sleep(tc.refreshAt - time.Millisecond)
			rig.Crowd(t, lh, 50)
			expect.Equal(t, "exchanges before", s.Exchanges(), 1)
			time.Sleep(time.Millisecond)
			rig.Crowd(t, lh, 50)
			expect.Equal(t, "exchanges after", s.Exchanges(), 2)
		})
	}
}

func TestToken(t *testing.T) {
	t.Parallel()
	run := func(name string, f func(*testing.T, *fake.LinkHarbor, *harborkit.LinkHarbor)) {
		rig.Virtual(t, name, func(t *testing.T) {
			srv, rt := rig.Workspace(fake.LinkHarborConfig{})
			f(t, srv, rig.Connect(t, rt))
			expect.Equal(t, "expired tokens sent", srv.Stats().ExpiredTokens, 0)
		})
	}
	run("a wait can outlast it", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.Inject(fake.Fault{Status: 429, RetryAfter: 20 * time.Minute})
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a crowd's 401s cause one exchange", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		expect.NoError(t, rig.Get(t.Context(), lh))
		srv.RevokeTokens()
		srv.Inject(fake.Fault{At: fake.AfterWrite, Delay: time.Second}) // One 401 comes after the renewal.
		rig.Crowd(t, lh, 40)
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a late 401 does not drop its successor", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		expect.NoError(t, rig.Get(t.Context(), lh))
		srv.RevokeTokens()
		srv.Inject(fake.Fault{At: fake.AfterWrite, Delay: 10 * time.Second})
		rig.Crowd(t, lh, 2)
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("it is not sent in its last 5 seconds", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		expect.NoError(t, rig.Get(t.Context(), lh))
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 401, Times: 100})
		time.Sleep(15*time.Minute - 6*time.Second)
		expect.NoError(t, rig.Get(t.Context(), lh))
		time.Sleep(time.Second)
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrNoToken)
	})
	run("a 401 and then an outage do not blame the key", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		expect.NoError(t, rig.Get(t.Context(), lh))
		srv.RevokeTokens()
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 503, Times: 100})
		err := rig.Get(t.Context(), lh)
		expect.Is(t, err, harborkit.ErrNoToken, harborkit.ErrServer)
		expect.IsNot(t, err, harborkit.ErrUnauthorized)
	})
	run("one caller's cancellation does not fail the others", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: 5 * time.Second})
		expect.Is(t, rig.Get(rig.CancelledAfter(t, time.Second), lh), context.Canceled)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "token requests", tokenRequests(srv), 1)
	})
	for name, fault := range map[string]fake.Fault{
		"a failing early refresh keeps it":  {Path: "/v1/token", Status: 503, Times: 100},
		"a rejected early refresh keeps it": {Path: "/v1/token", Status: 401, Times: 100},
		"a garbled early refresh keeps it":  {Path: "/v1/token", Status: 200, Body: "{}", Times: 100},
		"a stalled early refresh keeps it":  {Path: "/v1/token", Delay: time.Hour},
	} {
		run(name, func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
			expect.NoError(t, rig.Get(t.Context(), lh))
			time.Sleep(14 * time.Minute)
			srv.Inject(fault)
			start := time.Now()
			expect.NoError(t, rig.Get(rig.Within(t, 500*time.Millisecond), lh))
			for range 20 {
				expect.NoError(t, rig.Get(t.Context(), lh))
			}
			expect.Between(t, "elapsed", time.Since(start), 0, 3*time.Second)
			expect.Equal(t, "exchanges", srv.Stats().Exchanges, 1)
			expect.Equal(t, "few token requests", tokenRequests(srv) <= 6, true)
		})
	}
	run("a lost exchange is repeated and leaves no outcome unknown", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", At: fake.AfterWrite, Drop: true, Times: 5})
		err := lh.Do(t.Context(), "POST", "/v1/things", nil, nil, harborkit.AtMostOnce())
		expect.Is(t, err, harborkit.ErrNoToken, harborkit.ErrNetwork)
		expect.IsNot(t, err, harborkit.ErrOutcomeUnknown)
		expect.Equal(t, "requests", srv.Stats().Requests, 5)
	})
	run("the exchange's 404 is not the call's", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 404})
		err := rig.Get(t.Context(), lh)
		expect.Is(t, err, harborkit.ErrNoToken)
		expect.IsNot(t, err, harborkit.ErrNotFound)
	})
	run("an exchange's long wait is not slept past a deadline", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 429, RetryAfter: 40 * time.Second})
		start := time.Now()
		expect.Is(t, rig.Get(rig.Within(t, 10*time.Second), lh), harborkit.ErrWaitTooLong, harborkit.ErrRateLimited)
		expect.Between(t, "elapsed", time.Since(start), 0, time.Second)
		expect.NoError(t, rig.Get(t.Context(), lh))
	})
	run("a lockout stops exchanges until it ends", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.LockOut(10 * time.Minute)
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrKeyLocked)
		time.Sleep(9 * time.Minute)
		err := rig.Get(t.Context(), lh)
		expect.Is(t, err, harborkit.ErrKeyLocked)
		expect.Equal(t, "wait", expect.APIError(t, err).RetryAfter, time.Minute)
		expect.Equal(t, "token requests", tokenRequests(srv), 1)
		time.Sleep(time.Minute)
		expect.NoError(t, rig.Get(t.Context(), lh))
	})
	run("a lockout told to an ordinary call stops them too", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.Inject(fake.Fault{Status: 403, Body: `{"error":"api_key_locked","details":{"retry_after_sec":1800}}`})
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrKeyLocked)
		time.Sleep(20 * time.Minute)
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrKeyLocked)
		expect.Equal(t, "token requests", tokenRequests(srv), 1)
	})
	run("Close ends an exchange", func(t *testing.T, srv *fake.LinkHarbor, lh *harborkit.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: time.Hour})
		var wg sync.WaitGroup
		wg.Go(func() {
			err := rig.Get(t.Context(), lh)
			expect.Is(t, err, harborkit.ErrNoToken)
			expect.IsNot(t, err, context.Canceled)
		})
		time.Sleep(time.Second)
		lh.Close()
		wg.Wait()
		expect.NoError(t, rig.Get(t.Context(), lh))
	})

	rig.Virtual(t, "it expires while the machine sleeps", func(t *testing.T) {
		var slept time.Duration
		s := rig.NewScript(rig.Okay)
		lh := rig.Connect(t, s, harborkit.WithMachine("laptop", func() time.Duration { return slept }))
		expect.NoError(t, rig.Get(t.Context(), lh))
		slept = time.Hour
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "exchanges", s.Exchanges(), 2)
	})
}

// respondToExchanges gives token requests these responses in order, repeating the last.
func respondToExchanges(s *rig.Script, responses ...httpmock.Responder) {
	s.RegisterResponder("POST", "/v1/token", func(r *http.Request) (*http.Response, error) {
		next := responses[0]
		if len(responses) > 1 {
			responses = responses[1:]
		}
		return next(r)
	})
}

var granted = rig.Reply(200, `{"token":"t"}`)

func TestARefusedExchangeCoolsDown(t *testing.T) {
	t.Parallel()
	const refusal, twice, doubling = `{"error":"no"}`, "[0s 1m0s]", "[0s 1m0s 3m0s 7m0s]"
	for name, tc := range map[string]struct {
		respond    httpmock.Responder
		rejectsKey bool
		want       string
	}{
		"401":                 {rig.Reply(401, refusal), true, twice},
		"401 in HTML":         {html(401, loginPage), true, doubling},
		"400":                 {rig.Reply(400, refusal), true, twice},
		"403":                 {rig.Reply(403, refusal), true, twice},
		"422":                 {rig.Reply(422, refusal), true, twice},
		"400 in HTML":         {html(400, loginPage), false, doubling},
		"403 in HTML":         {html(403, loginPage), false, doubling},
		"403 in others' JSON": {rig.Reply(403, `{"message":"Forbidden"}`), false, doubling},
		"404":                 {rig.Reply(404, refusal), false, doubling},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			s := rig.NewScript(rig.Okay)
			var at []time.Duration
			s.RegisterResponder("POST", "/v1/token", func(r *http.Request) (*http.Response, error) {
				at = append(at, time.Since(s.Start))
				return tc.respond(r)
			})
			lh := rig.Connect(t, s)
			for range 8 * 6 {
				if err := rig.Get(t.Context(), lh); !errors.Is(err, harborkit.ErrNoToken) || errors.Is(err, harborkit.ErrUnauthorized) != tc.rejectsKey {
					t.Fatalf("after %v: %v", time.Since(s.Start), err)
				}
				time.Sleep(10 * time.Second)
			}
			expect.Equal(t, "exchanges", fmt.Sprint(at), tc.want)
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
		"a 429 as long as it asks":      {rig.Reply(429, "", "Retry-After", "5"), 5 * time.Second},
		"a lockout as long as it asks":  {rig.Reply(423, locked, "Retry-After", "7200"), 2 * time.Hour},
		"an absurd lockout 65 minutes":  {rig.Reply(423, locked, "Retry-After", "1790000000"), 65 * time.Minute},
		"a gateway 65 minutes at most":  {rig.Reply(403, loginPage, "Retry-After", "7200"), 65 * time.Minute},
		"an absurd 429 65 minutes, too": {rig.Reply(429, "", "Retry-After", "1790000000"), 65 * time.Minute},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			s := rig.NewScript(rig.Okay)
			respondToExchanges(s, tc.respond, granted)
			lh := rig.Connect(t, s, harborkit.WithMaxRetries(0), harborkit.WithMaxWait(0))
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrNoToken)
			time.Sleep(tc.want - time.Second)
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrNoToken)
			time.Sleep(time.Second)
			expect.NoError(t, rig.Get(t.Context(), lh))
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
		"but not a longer cooldown":         {rig.Reply(403, loginPage, "Retry-After", "180"), 0, harborkit.ErrNoToken},
		"nor a rejection":                   {rig.Reply(401, ""), 0, harborkit.ErrUnauthorized},
		"nor a lockout":                     {rig.Reply(423, `{"error":"api_key_locked"}`), 0, harborkit.ErrKeyLocked},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			s := rig.NewScript(rig.Okay)
			respondToExchanges(s, granted, tc.respond, granted)
			lh := rig.Connect(t, s)
			for _, idle := range []time.Duration{14 * time.Minute, 56 * time.Second} {
				expect.NoError(t, rig.Get(t.Context(), lh))
				time.Sleep(idle)
			}
			start := time.Now()
			expect.Is(t, rig.Get(t.Context(), lh), tc.want)
			expect.Equal(t, "waited", time.Since(start), tc.waits)
		})
	}
}

func TestDuringAnExchange(t *testing.T) {
	t.Parallel()
	rig.Virtual(t, "a goroutine that ends sends nothing, least of all the secret", func(t *testing.T) {
		s, exits := rig.NewScript(rig.Okay), true
		lh := rig.Connect(t, rig.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			if exits && r.URL.Path == "/v1/token" {
				runtime.Goexit() // As t.Fatal does.
			}
			return s.RoundTrip(r)
		}))
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrNoToken)
		exits = false
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "first Authorization", s.Requests[0].Header.Get("Authorization"), "Bearer "+rig.MockToken)
		expect.Equal(t, "elapsed", time.Since(s.Start), 0)
	})
	rig.Virtual(t, "retries end after 5 minutes", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		respondToExchanges(s, rig.Reply(503, ""))
		expect.Is(t, rig.Get(t.Context(), rig.Connect(t, s, harborkit.WithMaxRetries(100))), harborkit.ErrNoToken, harborkit.ErrServer)
		expect.Between(t, "elapsed", time.Since(s.Start), 4*time.Minute, 5*time.Minute)
	})
	rig.Virtual(t, "the call's observer hears of a wait", func(t *testing.T) {
		s, want := rig.NewScript(rig.Okay), harborkit.WaitEvent{Attempt: harborkit.Attempt{Method: "GET", Path: "/v1/pages", Number: 1}, Reason: harborkit.WaitRateLimited, Duration: 40 * time.Second}
		respondToExchanges(s, rig.Reply(429, "", "Retry-After", "40"), granted)
		var heard []harborkit.Event
		expect.NoError(t, rig.Get(harborkit.ContextWithObserver(t.Context(), harborkit.Observer{Event: func(e harborkit.Event) { heard = append(heard, e) }}), rig.Connect(t, s, harborkit.WithJitter(0))))
		expect.Equal[harborkit.Event](t, "first event", heard[0], want)
	})
	rig.Virtual(t, "a permit whose minute ends is not used", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		respondToExchanges(s, granted.Delay(10*time.Second))
		time.Sleep(55 * time.Second)
		lh := rig.Connect(t, s, harborkit.WithReserve(599)) // One call a minute.
		var mu sync.Mutex
		var ready []time.Duration
		ctx := harborkit.ContextWithObserver(t.Context(), harborkit.Observer{BeforeSend: func(harborkit.Attempt) error {
			mu.Lock()
			defer mu.Unlock()
			ready = append(ready, time.Since(s.Start))
			return nil
		}})
		rig.Work(2, 1, func() { expect.Is(t, rig.Get(ctx, lh), nil) })
		expect.Between(t, "second request", s.Times()[1], 2*time.Minute, 121*time.Second)
		expect.Equal(t, "BeforeSend came after all waiting", slices.Equal(ready, s.Times()), true)
	})
	rig.Virtual(t, "nor is one whose bucket another call's 429 pauses", func(t *testing.T) {
		s := rig.NewScript(rig.Counted("600", "599"), rig.Reply(429, "", "Retry-After", "30").Delay(time.Second), rig.Okay)
		respondToExchanges(s, rig.Reply(200, `{"token":"t","expires_in":4}`), granted.Delay(1500*time.Millisecond))
		lh := rig.Connect(t, s, harborkit.WithMaxRetries(0))
		expect.NoError(t, rig.Get(t.Context(), lh))
		time.AfterFunc(1500*time.Millisecond, func() { expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrRateLimited) })
		time.Sleep(2 * time.Second)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "sent at", fmt.Sprint(s.Times()), "[0s 1.5s 32.5s]")
	})
}

// A manager is a secret manager. A key's secret is its id and "-secret".
type manager struct {
	mu    sync.Mutex
	ids   []string // are given out in order, repeating the last
	err   error
	asked int
}

func (m *manager) set(err error, ids ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ids = ids
	m.err = err
}

func (m *manager) key(context.Context) (id, secret string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.asked++
	if m.err != nil {
		return "", "", m.err
	}
	id = m.ids[0]
	if len(m.ids) > 1 {
		m.ids = m.ids[1:]
	}
	return id, id + "-secret\n", nil
}

// An agency has a workspace whose keys are "old" and "new". Its manager gives out "old".
type agency struct {
	*testing.T
	manager
	srv *fake.LinkHarbor
	rt  http.RoundTripper
}

func inAgency(t *testing.T, name string, f func(*testing.T, *agency)) {
	rig.Virtual(t, name, func(t *testing.T) {
		a := &agency{T: t}
		a.srv, a.rt = rig.Workspace(fake.LinkHarborConfig{ExtraKeys: map[string]string{"old": "old-secret", "new": "new-secret"}})
		a.set(nil, "old")
		f(t, a)
	})
}

func (a *agency) connect(name string, opts ...harborkit.Option) *harborkit.LinkHarbor {
	lh, err := harborkit.NewLinkHarborFromFunc(name, a.key, rig.Through(a.rt, opts)...)
	expect.NoError(a.T, err)
	a.Cleanup(lh.Close)
	return lh
}

func (a *agency) rotate() {
	a.set(nil, "new")
	a.srv.RevokeKey("old")
}

func TestAKeyRotates(t *testing.T) {
	t.Parallel()
	inAgency(t, "it is asked for once for each token", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		expect.Equal(t, "asked before a call", a.asked, 0)
		rig.Crowd(t, lh, 20)
		time.Sleep(14 * time.Minute)
		rig.Crowd(t, lh, 20)
		expect.Equal(t, "asked", a.asked, 2)
	})
	inAgency(t, "the count outlives it", func(t *testing.T, a *agency) {
		lh := a.connect("acme", harborkit.WithSlowdownThreshold(0))
		rig.Crowd(t, lh, 590)
		a.rotate()
		rig.Crowd(t, lh, 100)
		expect.Equal(t, "429s", a.srv.Stats().RateLimited, 0)
		expect.Equal(t, "token requests", tokenRequests(a.srv), 2)
	})
	inAgency(t, "and so do a pause and the identity, in another process", func(t *testing.T, a *agency) {
		opts := []harborkit.Option{harborkit.WithStore(harborkit.NewMemoryStore()), harborkit.WithMaxWait(0)}
		before := a.connect("acme", opts...)
		a.srv.Inject(fake.Fault{Status: 429, RetryAfter: 30 * time.Second})
		expect.Is(t, rig.Get(t.Context(), before), harborkit.ErrRateLimited)
		a.rotate()
		after, other := a.connect(" acme ", opts...), a.connect("zenith", opts...)
		expect.Is(t, rig.Get(t.Context(), after), harborkit.ErrWaitTooLong)
		expect.Is(t, rig.Get(t.Context(), rig.Connect(t, a.rt, append(opts, harborkit.WithBudgetName("acme"))...)), harborkit.ErrWaitTooLong)
		expect.Equal(t, "429s", a.srv.Stats().RateLimited, 1)
		expect.NoError(t, rig.Get(t.Context(), other))
		expect.Equal(t, "identity", after.Identity(), before.Identity())
		expect.Equal(t, "another's is the same", other.Identity() == before.Identity(), false)
	})
	inAgency(t, "a key that was replaced during its exchange costs no call", func(t *testing.T, a *agency) {
		a.set(nil, "revoked", "new")
		expect.NoError(t, rig.Get(rig.Within(t, time.Second), a.connect("acme")))
	})
	inAgency(t, "a new key ends the old one's cooldown at once", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		a.srv.RevokeKey("old")
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrUnauthorized)
		a.rotate()
		expect.NoError(t, rig.Get(t.Context(), lh))
	})
	inAgency(t, "rejected keys that alternate keep their cooldowns", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		for range 20 {
			a.set(nil, "bad", "worse")
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrUnauthorized)
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrUnauthorized)
		}
		expect.Equal(t, "token requests", tokenRequests(a.srv), 2)
	})
	inAgency(t, "the old key's token serves while the new key is rejected", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		expect.NoError(t, rig.Get(t.Context(), lh))
		a.set(nil, "not-active-yet")
		time.Sleep(14 * time.Minute)
		rig.Crowd(t, lh, 5)
		expect.Equal(t, "token requests", tokenRequests(a.srv), 2)
	})
	inAgency(t, "events and logs name the workspace, and hold neither secret", func(t *testing.T, a *agency) {
		var events rig.Recorder
		var log bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		lh := a.connect("acme", events.Option(), harborkit.WithLogger(logger))
		expect.NoError(t, rig.Get(t.Context(), lh))
		a.rotate()
		a.srv.Inject(fake.Fault{Path: "/v1/token", Status: 500, Body: `{"message":"old-secret new-secret"}`})
		expect.NoError(t, rig.Get(t.Context(), lh))
		kinds := map[string]bool{}
		for _, e := range rig.Recorded[harborkit.Event](&events) {
			kinds[fmt.Sprintf("%T", e)] = true
			expect.Equal(t, fmt.Sprintf("the workspace of a %T", e), reflect.ValueOf(e).FieldByName("Workspace").String(), "acme")
		}
		expect.Equal(t, "kinds of event", len(kinds), 5)
		expect.Equal(t, "lines that name it", strings.Count(log.String(), " workspace=acme\n"), len(rig.Recorded[harborkit.Event](&events)))
		expect.Equal(t, "the echo is redacted", strings.Contains(log.String(), "[redacted] [redacted]"), true)
		expect.Equal(t, "a secret is shown", strings.Contains(fmt.Sprintf("%s %+v %#v", &log, *lh.Client, *lh.Client), "-secret"), false)
	})
}

func TestANamedWorkspacesIdentityNeverChanges(t *testing.T) {
	t.Parallel()
	lh, err := harborkit.NewLinkHarborFromFunc("acme", new(manager).key, harborkit.WithBaseURL("https://harbor.invalid"), harborkit.WithBudgetName("other"))
	expect.NoError(t, err)
	expect.Equal(t, "identity", lh.Identity(), "dfa619bbade88b698c28111b095c54db")
}

func TestAKeyFunctionFails(t *testing.T) {
	t.Parallel()
	errSealed := errors.New("the safe is sealed")
	inAgency(t, "briefly, and the call goes through", func(t *testing.T, a *agency) {
		a.set(errSealed)
		time.AfterFunc(time.Second, func() { a.set(nil, "old") })
		expect.NoError(t, rig.Get(t.Context(), a.connect("acme")))
	})
	inAgency(t, "for long, which blames no key and leaves no cooldown", func(t *testing.T, a *agency) {
		var events rig.Recorder
		lh := a.connect("acme", events.Option())
		a.set(errSealed)
		err := rig.Get(t.Context(), lh)
		expect.Is(t, err, harborkit.ErrNoToken, harborkit.ErrNetwork, errSealed)
		expect.IsNot(t, err, harborkit.ErrUnauthorized)
		expect.Is(t, rig.Recorded[harborkit.TokenEvent](&events)[0].Err, errSealed)
		expect.Equal(t, "asked", a.asked, 5)
		expect.Equal(t, "requests", a.srv.Stats().Requests, 0)
		a.set(nil, "old")
		expect.NoError(t, rig.Get(t.Context(), lh))
	})
	inAgency(t, "while the token is valid, which stays in use", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		expect.NoError(t, rig.Get(t.Context(), lh))
		a.set(errSealed)
		time.Sleep(14 * time.Minute)
		rig.Crowd(t, lh, 5)
	})
	for name, key := range map[string]func(context.Context) (string, string, error){
		"by giving no secret": func(context.Context) (string, string, error) { return "old", " ", nil },
		"by hanging": func(ctx context.Context) (string, string, error) {
			<-ctx.Done()
			return "", "", ctx.Err()
		},
	} {
		inAgency(t, name, func(t *testing.T, a *agency) {
			lh, err := harborkit.NewLinkHarborFromFunc("acme", key, rig.Through(a.rt, nil)...)
			expect.NoError(t, err)
			start := time.Now()
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrNoToken, harborkit.ErrNetwork)
			expect.Between(t, "elapsed", time.Since(start), 0, 3*time.Minute)
			expect.Equal(t, "requests", a.srv.Stats().Requests, 0)
		})
	}
	t.Run("to be given, or to have a name", func(t *testing.T) {
		_, err := harborkit.NewLinkHarborFromFunc("acme", nil)
		expect.Equal(t, "error", fmt.Sprint(err), "linkharbor: the key function is nil")
		_, err = harborkit.NewLinkHarborFromFunc(" ", new(manager).key)
		expect.Equal(t, "error", fmt.Sprint(err), "linkharbor: the workspace's name is empty")
	})
}

func TestARejectedKey(t *testing.T) {
	t.Parallel()
	inAgency(t, "is tried after a minute and then every 6 hours", func(t *testing.T, a *agency) {
		a.srv.RevokeKey("old")
		lh, start := a.connect("acme"), time.Now()
		for time.Since(start) < 13*time.Hour {
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrUnauthorized)
			time.Sleep(time.Minute)
		}
		var at []time.Duration
		for _, call := range a.srv.Calls() {
			at = append(at, call.Time.Sub(start).Truncate(time.Minute))
		}
		expect.Equal(t, "tried at", fmt.Sprint(at), "[0s 1m0s 6h1m0s 12h1m0s]")
	})
	inAgency(t, "is tried by a trial, whose success ends the wait", func(t *testing.T, a *agency) {
		store := harborkit.WithStore(harborkit.NewMemoryStore())
		lh := a.connect("acme", store)
		a.srv.RevokeKey("old")
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrUnauthorized)
		time.Sleep(time.Minute)
		for range 2 { // The rejection, and its cooldown.
			expect.Equal(t, "the error names the remedy", strings.Contains(rig.Get(t.Context(), lh).Error(), "harborkit doctor"), true)
		}
		doctor, err := harborkit.NewLinkHarbor("old", "old-secret", rig.Through(a.rt, []harborkit.Option{store})...)
		expect.NoError(t, err)
		trial := callctx.WithTrial(t.Context(), new(callctx.Trial))
		expect.Is(t, rig.Get(trial, doctor), harborkit.ErrUnauthorized)
		expect.Equal(t, "the wait after a failed trial", expect.APIError(t, rig.Get(t.Context(), lh)).RetryAfter.Round(time.Minute), 6*time.Hour)
		a.srv.AddKey("old", "old-secret")
		expect.NoError(t, rig.Get(trial, doctor))
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "token requests", tokenRequests(a.srv), 4)
	})
}

func TestAMissingScope(t *testing.T) {
	t.Parallel()
	lack := func(a *agency, lh *harborkit.LinkHarbor, code string) {
		a.Helper()
		a.srv.Inject(fake.Fault{Status: 403, Body: fmt.Sprintf(`{"error":%q}`, code)})
		expect.Is(a.T, rig.Get(a.Context(), lh), harborkit.ErrForbidden)
	}
	for name, tc := range map[string]struct {
		age       time.Duration
		code      string
		exchanges int
	}{
		"replaces a token that is over a minute old": {61 * time.Second, harborkit.CodeInsufficientScope, 2},
		"keeps a younger one":                        {59 * time.Second, harborkit.CodeInsufficientScope, 1},
		"is the only 403 that does":                  {61 * time.Second, harborkit.CodeFeatureNotAvailable, 1},
	} {
		inAgency(t, name, func(t *testing.T, a *agency) {
			lh := a.connect("acme")
			expect.NoError(t, rig.Get(t.Context(), lh))
			time.Sleep(tc.age)
			for range 5 {
				lack(a, lh, tc.code)
			}
			expect.Equal(t, "exchanges", a.srv.Stats().Exchanges, tc.exchanges)
		})
	}
	inAgency(t, "replaces the store's token, for the next process too", func(t *testing.T, a *agency) {
		store := harborkit.WithStore(harborkit.NewMemoryStore())
		expect.NoError(t, rig.Get(t.Context(), a.connect("acme", store)))
		lack(a, a.connect("acme", store), harborkit.CodeInsufficientScope)
		expect.Equal(t, "exchanges so far", a.srv.Stats().Exchanges, 1)
		expect.NoError(t, rig.Get(t.Context(), a.connect("acme", store)))
		expect.Equal(t, "exchanges", a.srv.Stats().Exchanges, 2)
	})
	inAgency(t, "leaves other calls the token if no new one can be had", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		expect.NoError(t, rig.Get(t.Context(), lh))
		time.Sleep(2 * time.Minute)
		a.srv.LockOut(time.Hour)
		lack(a, lh, harborkit.CodeInsufficientScope)
		rig.Crowd(t, lh, 5)
	})
}
