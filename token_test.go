package harborkit_test

import (
	"context"
	"sync"
	"testing"
	"time"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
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
		virtual(t, tc.name, func(t *testing.T) {
			s := newScript(okay)
			s.RegisterResponder("POST", "/v1/token", reply(200, `{"token":"t"`+tc.expiresIn+`}`))
			lh := connect(t, s)
			crowd(t, lh, 50)
			time.Sleep(tc.refreshAt - time.Millisecond)
			crowd(t, lh, 50)
			equal(t, "exchanges before", s.exchanges(), 1)
			time.Sleep(time.Millisecond)
			crowd(t, lh, 50)
			equal(t, "exchanges after", s.exchanges(), 2)
		})
	}
}

func TestToken(t *testing.T) {
	t.Parallel()
	run := func(name string, f func(*testing.T, *fake.LinkHarbor, *hk.LinkHarbor)) {
		virtual(t, name, func(t *testing.T) {
			srv, rt := workspace(fake.LinkHarborConfig{})
			f(t, srv, connect(t, rt))
			equal(t, "expired tokens sent", srv.Stats().ExpiredTokens, 0)
		})
	}
	run("a wait can outlast it", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.Inject(fake.Fault{Status: 429, RetryAfter: 20 * time.Minute})
		must(t, get(t.Context(), lh))
		equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a crowd's 401s cause one exchange", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		must(t, get(t.Context(), lh))
		srv.RevokeTokens()
		srv.Inject(fake.Fault{At: fake.AfterWrite, Delay: time.Second}) // One 401 comes after the renewal.
		crowd(t, lh, 40)
		equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a late 401 does not drop its successor", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		must(t, get(t.Context(), lh))
		srv.RevokeTokens()
		srv.Inject(fake.Fault{At: fake.AfterWrite, Delay: 10 * time.Second})
		crowd(t, lh, 2)
		equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("it is not sent in its last 5 seconds", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		must(t, get(t.Context(), lh))
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 401, Times: 100})
		time.Sleep(15*time.Minute - 6*time.Second)
		must(t, get(t.Context(), lh))
		time.Sleep(time.Second)
		matches(t, get(t.Context(), lh), hk.ErrNoToken)
	})
	run("a 401 and then an outage do not blame the key", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		must(t, get(t.Context(), lh))
		srv.RevokeTokens()
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 503, Times: 100})
		err := get(t.Context(), lh)
		matches(t, err, hk.ErrNoToken, hk.ErrServer)
		matchesNone(t, err, hk.ErrUnauthorized)
	})
	run("one caller's cancellation does not fail the others", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: 5 * time.Second})
		matches(t, get(cancelledAfter(t, time.Second), lh), context.Canceled)
		must(t, get(t.Context(), lh))
		equal(t, "token requests", tokenRequests(srv), 1)
	})
	for name, fault := range map[string]fake.Fault{
		"a failing early refresh keeps it":  {Path: "/v1/token", Status: 503, Times: 100},
		"a rejected early refresh keeps it": {Path: "/v1/token", Status: 401, Times: 100},
		"a garbled early refresh keeps it":  {Path: "/v1/token", Status: 200, Body: "{}", Times: 100},
		"a stalled early refresh keeps it":  {Path: "/v1/token", Delay: time.Hour},
	} {
		run(name, func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
			must(t, get(t.Context(), lh))
			time.Sleep(14 * time.Minute)
			srv.Inject(fault)
			start := time.Now()
			must(t, get(within(t, 500*time.Millisecond), lh))
			for range 20 {
				must(t, get(t.Context(), lh))
			}
			between(t, "elapsed", time.Since(start), 0, 3*time.Second)
			equal(t, "exchanges", srv.Stats().Exchanges, 1)
			equal(t, "few token requests", tokenRequests(srv) <= 6, true)
		})
	}
	run("a lost exchange is repeated and leaves no outcome unknown", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", At: fake.AfterWrite, Drop: true, Times: 5})
		err := lh.Do(t.Context(), "POST", "/v1/things", nil, nil, hk.AtMostOnce())
		matches(t, err, hk.ErrNoToken, hk.ErrNetwork)
		matchesNone(t, err, hk.ErrOutcomeUnknown)
		equal(t, "requests", srv.Stats().Requests, 5)
	})
	run("the exchange's 404 is not the call's", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 404})
		err := get(t.Context(), lh)
		matches(t, err, hk.ErrNoToken)
		matchesNone(t, err, hk.ErrNotFound)
	})
	run("an exchange's long wait is not slept past a deadline", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 429, RetryAfter: 40 * time.Second})
		start := time.Now()
		matches(t, get(within(t, 10*time.Second), lh), hk.ErrWaitTooLong, hk.ErrRateLimited)
		between(t, "elapsed", time.Since(start), 0, time.Second)
		must(t, get(t.Context(), lh))
	})
	run("a lockout stops exchanges until it ends", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.LockOut(10 * time.Minute)
		matches(t, get(t.Context(), lh), hk.ErrKeyLocked)
		time.Sleep(9 * time.Minute)
		err := get(t.Context(), lh)
		matches(t, err, hk.ErrKeyLocked)
		equal(t, "wait", asAPIError(t, err).RetryAfter, time.Minute)
		equal(t, "token requests", tokenRequests(srv), 1)
		time.Sleep(time.Minute)
		must(t, get(t.Context(), lh))
	})
	run("a lockout told to an ordinary call stops them too", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.Inject(fake.Fault{Status: 403, Body: `{"error":"api_key_locked","details":{"retry_after_sec":1800}}`})
		matches(t, get(t.Context(), lh), hk.ErrKeyLocked)
		time.Sleep(20 * time.Minute)
		matches(t, get(t.Context(), lh), hk.ErrKeyLocked)
		equal(t, "token requests", tokenRequests(srv), 1)
	})
	run("Close ends an exchange", func(t *testing.T, srv *fake.LinkHarbor, lh *hk.LinkHarbor) {
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: time.Hour})
		var wg sync.WaitGroup
		wg.Go(func() {
			err := get(t.Context(), lh)
			matches(t, err, hk.ErrNoToken)
			matchesNone(t, err, context.Canceled)
		})
		time.Sleep(time.Second)
		lh.Close()
		wg.Wait()
		must(t, get(t.Context(), lh))
	})

	virtual(t, "it expires while the machine sleeps", func(t *testing.T) {
		var slept time.Duration
		s := newScript(okay)
		lh := connect(t, s, hk.WithMachine("laptop", func() time.Duration { return slept }))
		must(t, get(t.Context(), lh))
		slept = time.Hour
		must(t, get(t.Context(), lh))
		equal(t, "exchanges", s.exchanges(), 2)
	})
}
