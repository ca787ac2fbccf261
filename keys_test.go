package harborkit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/callctx"
)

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
	m.ids, m.err = ids, err
}

func (m *manager) key(context.Context) (id, secret string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.asked++; m.err != nil {
		return "", "", m.err
	}
	if id = m.ids[0]; len(m.ids) > 1 {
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
	virtual(t, name, func(t *testing.T) {
		a := &agency{T: t}
		a.srv, a.rt = workspace(fake.LinkHarborConfig{ExtraKeys: map[string]string{"old": "old-secret", "new": "new-secret"}})
		a.set(nil, "old")
		f(t, a)
	})
}

func (a *agency) connect(name string, opts ...hk.Option) *hk.LinkHarbor {
	lh, err := hk.NewLinkHarborFromFunc(name, a.key, through(a.rt, opts)...)
	must(a.T, err)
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
		equal(t, "asked before a call", a.asked, 0)
		crowd(t, lh, 20)
		time.Sleep(14 * time.Minute)
		crowd(t, lh, 20)
		equal(t, "asked", a.asked, 2)
	})
	inAgency(t, "the count outlives it", func(t *testing.T, a *agency) {
		lh := a.connect("acme", hk.WithSlowdownThreshold(0))
		crowd(t, lh, 590)
		a.rotate()
		crowd(t, lh, 100)
		equal(t, "429s", a.srv.Stats().RateLimited, 0)
		equal(t, "token requests", tokenRequests(a.srv), 2)
	})
	inAgency(t, "and so do a pause and the identity, in another process", func(t *testing.T, a *agency) {
		opts := []hk.Option{hk.WithStore(hk.NewMemoryStore()), hk.WithMaxWait(0)}
		before := a.connect("acme", opts...)
		a.srv.Inject(fake.Fault{Status: 429, RetryAfter: 30 * time.Second})
		matches(t, get(t.Context(), before), hk.ErrRateLimited)
		a.rotate()
		after, other := a.connect(" acme ", opts...), a.connect("zenith", opts...)
		matches(t, get(t.Context(), after), hk.ErrWaitTooLong)
		matches(t, get(t.Context(), connect(t, a.rt, append(opts, hk.WithBudgetName("acme"))...)), hk.ErrWaitTooLong)
		equal(t, "429s", a.srv.Stats().RateLimited, 1)
		must(t, get(t.Context(), other))
		equal(t, "identity", after.Identity(), before.Identity())
		equal(t, "another's is the same", other.Identity() == before.Identity(), false)
	})
	inAgency(t, "a key that was replaced during its exchange costs no call", func(t *testing.T, a *agency) {
		a.set(nil, "revoked", "new")
		must(t, get(within(t, time.Second), a.connect("acme")))
	})
	inAgency(t, "a new key ends the old one's cooldown at once", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		a.srv.RevokeKey("old")
		matches(t, get(t.Context(), lh), hk.ErrUnauthorized)
		a.rotate()
		must(t, get(t.Context(), lh))
	})
	inAgency(t, "rejected keys that alternate keep their cooldowns", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		for range 20 {
			a.set(nil, "bad", "worse")
			matches(t, get(t.Context(), lh), hk.ErrUnauthorized)
			matches(t, get(t.Context(), lh), hk.ErrUnauthorized)
		}
		equal(t, "token requests", tokenRequests(a.srv), 2)
	})
	inAgency(t, "the old key's token serves while the new key is rejected", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		must(t, get(t.Context(), lh))
		a.set(nil, "not-active-yet")
		time.Sleep(14 * time.Minute)
		crowd(t, lh, 5)
		equal(t, "token requests", tokenRequests(a.srv), 2)
	})
	inAgency(t, "events and logs name the workspace, and hold neither secret", func(t *testing.T, a *agency) {
		var events recorder
		var log bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		lh := a.connect("acme", events.option(), hk.WithLogger(logger))
		must(t, get(t.Context(), lh))
		a.rotate()
		a.srv.Inject(fake.Fault{Path: "/v1/token", Status: 500, Body: `{"message":"old-secret new-secret"}`})
		must(t, get(t.Context(), lh))
		kinds := map[string]bool{}
		for _, e := range recorded[hk.Event](&events) {
			kinds[fmt.Sprintf("%T", e)] = true
			equal(t, fmt.Sprintf("the workspace of a %T", e), reflect.ValueOf(e).FieldByName("Workspace").String(), "acme")
		}
		equal(t, "kinds of event", len(kinds), 5)
		equal(t, "lines that name it", strings.Count(log.String(), " workspace=acme\n"), len(events.events))
		equal(t, "the echo is redacted", strings.Contains(log.String(), "[redacted] [redacted]"), true)
		equal(t, "a secret is shown", strings.Contains(fmt.Sprintf("%s %+v %#v", &log, *lh.Client, *lh.Client), "-secret"), false)
	})
}

func TestANamedWorkspacesIdentityNeverChanges(t *testing.T) {
	t.Parallel()
	lh, err := hk.NewLinkHarborFromFunc("acme", new(manager).key, hk.WithBaseURL("https://harbor.invalid"), hk.WithBudgetName("other"))
	must(t, err)
	equal(t, "identity", lh.Identity(), "dfa619bbade88b698c28111b095c54db")
}

func TestAKeyFunctionFails(t *testing.T) {
	t.Parallel()
	errSealed := errors.New("the safe is sealed")
	inAgency(t, "briefly, and the call goes through", func(t *testing.T, a *agency) {
		a.set(errSealed)
		time.AfterFunc(time.Second, func() { a.set(nil, "old") })
		must(t, get(t.Context(), a.connect("acme")))
	})
	inAgency(t, "for long, which blames no key and leaves no cooldown", func(t *testing.T, a *agency) {
		var events recorder
		lh := a.connect("acme", events.option())
		a.set(errSealed)
		err := get(t.Context(), lh)
		matches(t, err, hk.ErrNoToken, hk.ErrNetwork, errSealed)
		matchesNone(t, err, hk.ErrUnauthorized)
		matches(t, recorded[hk.TokenEvent](&events)[0].Err, errSealed)
		equal(t, "asked", a.asked, 5)
		equal(t, "requests", a.srv.Stats().Requests, 0)
		a.set(nil, "old")
		must(t, get(t.Context(), lh))
	})
	inAgency(t, "while the token is valid, which stays in use", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		must(t, get(t.Context(), lh))
		a.set(errSealed)
		time.Sleep(14 * time.Minute)
		crowd(t, lh, 5)
	})
	for name, key := range map[string]func(context.Context) (string, string, error){
		"by giving no secret": func(context.Context) (string, string, error) { return "old", " ", nil },
		"by hanging": func(ctx context.Context) (string, string, error) {
			<-ctx.Done()
			return "", "", ctx.Err()
		},
	} {
		inAgency(t, name, func(t *testing.T, a *agency) {
			lh, err := hk.NewLinkHarborFromFunc("acme", key, through(a.rt, nil)...)
			must(t, err)
			start := time.Now()
			matches(t, get(t.Context(), lh), hk.ErrNoToken, hk.ErrNetwork)
			between(t, "elapsed", time.Since(start), 0, 3*time.Minute)
			equal(t, "requests", a.srv.Stats().Requests, 0)
		})
	}
	t.Run("to be given, or to have a name", func(t *testing.T) {
		_, err := hk.NewLinkHarborFromFunc("acme", nil)
		equal(t, "error", fmt.Sprint(err), "linkharbor: the key function is nil")
		_, err = hk.NewLinkHarborFromFunc(" ", new(manager).key)
		equal(t, "error", fmt.Sprint(err), "linkharbor: the workspace's name is empty")
	})
}

func TestARejectedKey(t *testing.T) {
	t.Parallel()
	inAgency(t, "is tried after a minute and then every 6 hours", func(t *testing.T, a *agency) {
		a.srv.RevokeKey("old")
		lh, start := a.connect("acme"), time.Now()
		for time.Since(start) < 13*time.Hour {
			matches(t, get(t.Context(), lh), hk.ErrUnauthorized)
			time.Sleep(time.Minute)
		}
		var at []time.Duration
		for _, call := range a.srv.Calls() {
			at = append(at, call.Time.Sub(start).Truncate(time.Minute))
		}
		equal(t, "tried at", fmt.Sprint(at), "[0s 1m0s 6h1m0s 12h1m0s]")
	})
	inAgency(t, "is tried by a trial, whose success ends the wait", func(t *testing.T, a *agency) {
		store := hk.WithStore(hk.NewMemoryStore())
		lh := a.connect("acme", store)
		a.srv.RevokeKey("old")
		matches(t, get(t.Context(), lh), hk.ErrUnauthorized)
		time.Sleep(time.Minute)
		for range 2 { // The rejection, and its cooldown.
			equal(t, "the error names the remedy", strings.Contains(get(t.Context(), lh).Error(), "harborkit doctor"), true)
		}
		doctor, err := hk.NewLinkHarbor("old", "old-secret", through(a.rt, []hk.Option{store})...)
		must(t, err)
		trial := callctx.WithTrial(t.Context(), new(callctx.Trial))
		matches(t, get(trial, doctor), hk.ErrUnauthorized)
		equal(t, "the wait after a failed trial", asAPIError(t, get(t.Context(), lh)).RetryAfter.Round(time.Minute), 6*time.Hour)
		a.srv.AddKey("old", "old-secret")
		must(t, get(trial, doctor))
		must(t, get(t.Context(), lh))
		equal(t, "token requests", tokenRequests(a.srv), 4)
	})
}

func TestAMissingScope(t *testing.T) {
	t.Parallel()
	lack := func(a *agency, lh *hk.LinkHarbor, code string) {
		a.Helper()
		a.srv.Inject(fake.Fault{Status: 403, Body: fmt.Sprintf(`{"error":%q}`, code)})
		matches(a.T, get(a.Context(), lh), hk.ErrForbidden)
	}
	for name, tc := range map[string]struct {
		age       time.Duration
		code      string
		exchanges int
	}{
		"replaces a token that is over a minute old": {61 * time.Second, hk.CodeInsufficientScope, 2},
		"keeps a younger one":                        {59 * time.Second, hk.CodeInsufficientScope, 1},
		"is the only 403 that does":                  {61 * time.Second, hk.CodeFeatureNotAvailable, 1},
	} {
		inAgency(t, name, func(t *testing.T, a *agency) {
			lh := a.connect("acme")
			must(t, get(t.Context(), lh))
			time.Sleep(tc.age)
			for range 5 {
				lack(a, lh, tc.code)
			}
			equal(t, "exchanges", a.srv.Stats().Exchanges, tc.exchanges)
		})
	}
	inAgency(t, "replaces the store's token, for the next process too", func(t *testing.T, a *agency) {
		store := hk.WithStore(hk.NewMemoryStore())
		must(t, get(t.Context(), a.connect("acme", store)))
		lack(a, a.connect("acme", store), hk.CodeInsufficientScope)
		equal(t, "exchanges so far", a.srv.Stats().Exchanges, 1)
		must(t, get(t.Context(), a.connect("acme", store)))
		equal(t, "exchanges", a.srv.Stats().Exchanges, 2)
	})
	inAgency(t, "leaves other calls the token if no new one can be had", func(t *testing.T, a *agency) {
		lh := a.connect("acme")
		must(t, get(t.Context(), lh))
		time.Sleep(2 * time.Minute)
		a.srv.LockOut(time.Hour)
		lack(a, lh, hk.CodeInsufficientScope)
		crowd(t, lh, 5)
	})
}
