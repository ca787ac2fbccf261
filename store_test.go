package harborkit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"sync"
	"testing"
	"time"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// A glassStore can be looked into and made to misbehave.
type glassStore struct {
	mu     sync.Mutex
	values map[string][]byte
	fault  func(context.Context) error
}

func newGlassStore() *glassStore { return &glassStore{values: map[string][]byte{}} }

func (s *glassStore) Update(ctx context.Context, key string, _ time.Duration, change func([]byte) ([]byte, error)) error {
	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		if err := fault(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = change(s.values[key]) // As after a lost race.
	value, err := change(s.values[key])
	if err == nil {
		s.values[key] = value
	}
	return err
}

func (s *glassStore) setFault(fault func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *glassStore) rewrite(f func([]byte) []byte) {
	for key, value := range s.values {
		s.values[key] = f(value)
	}
}

func down(context.Context) error { return errors.New("store is down") }

func machine(host string, offset time.Duration) hk.Option {
	return hk.WithMachine(host, func() time.Duration { return offset })
}

func TestSharing(t *testing.T) {
	t.Parallel()
	run := func(name string, f func(*testing.T, *fake.LinkHarbor, http.RoundTripper, *glassStore)) {
		virtual(t, name, func(t *testing.T) {
			srv, rt := workspace(fake.LinkHarborConfig{Limit: 100, ExtraKeys: map[string]string{"second": "second-secret"}})
			f(t, srv, rt, newGlassStore())
			equal(t, "expired tokens sent", srv.Stats().ExpiredTokens, 0)
		})
	}
	run("machines a minute apart keep to one budget and token", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.SetSkew(13 * time.Second)
		start := time.Now()
		var wg sync.WaitGroup
		for i, offset := range []time.Duration{30 * time.Second, -30 * time.Second, 0, 29 * time.Second} {
			lh := connect(t, rt, hk.WithStore(store), machine(string(rune('a'+i)), offset))
			wg.Go(func() { crowd(t, lh, 440) })
			time.Sleep(35 * time.Second)
		}
		wg.Wait()
		equal(t, "429s", srv.Stats().RateLimited, 0)
		equal(t, "exchanges", srv.Stats().Exchanges, 2)
		between(t, "elapsed", time.Since(start), 16*time.Minute, 17*time.Minute)
	})
	run("keys share a budget only by name, and never a token", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		crowd(t, connect(t, rt, hk.WithStore(store), hk.WithBudgetName("acme")), 10)
		for name, want := range map[string]int{"acme": 90, "other": 0} {
			second, err := hk.NewLinkHarbor("second", "second-secret", through(rt, []hk.Option{hk.WithStore(store), hk.WithBudgetName(name)})...)
			must(t, err)
			r, err := second.LoadRemaining(t.Context())
			must(t, err)
			equal(t, "left under "+name, r.Left, want)
			if name == "other" {
				must(t, get(t.Context(), second))
			}
		}
		equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a pause is shared", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.Inject(fake.Fault{Status: 429, RetryAfter: 25 * time.Second})
		matches(t, get(t.Context(), connect(t, rt, hk.WithStore(store), hk.WithMaxRetries(0))), hk.ErrRateLimited)
		start := time.Now()
		must(t, get(t.Context(), connect(t, rt, hk.WithStore(store))))
		between(t, "elapsed", time.Since(start), 25*time.Second, 26*time.Second)
	})
	run("an exchange that waits out a 429 is still the only one", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 429, RetryAfter: 43 * time.Second})
		work(8, 1, func() { crowd(t, connect(t, rt, hk.WithStore(store)), 1) })
		equal(t, "exchanges", srv.Stats().Exchanges, 1)
	})
	run("a lockout is shared", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.LockOut(time.Hour)
		for range 3 {
			matches(t, get(t.Context(), connect(t, rt, hk.WithStore(store))), hk.ErrKeyLocked)
		}
		equal(t, "requests", srv.Stats().Requests, 1)
	})
	run("a revoked token is replaced once for all", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		a, b := connect(t, rt, hk.WithStore(store)), connect(t, rt, hk.WithStore(store))
		for range 2 {
			must(t, errors.Join(get(t.Context(), a), get(t.Context(), b)))
			srv.RevokeTokens()
		}
		equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a stored token that is dead too does not use up the renewal", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		a, b := connect(t, rt, hk.WithStore(store)), connect(t, rt, hk.WithStore(store))
		for _, lh := range []*hk.LinkHarbor{a, b, a} {
			must(t, get(t.Context(), lh))
			srv.RevokeTokens()
		}
		equal(t, "exchanges", srv.Stats().Exchanges, 3)
	})
	run("but a third 401 is final, whoever fetched the token", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		other, attempts := connect(t, rt, hk.WithStore(store)), 0
		must(t, get(t.Context(), other))
		ctx := hk.ContextWithObserver(within(t, time.Minute), hk.Observer{BeforeSend: func(a hk.Attempt) error {
			attempts = a.Number
			srv.RevokeTokens()
			return get(t.Context(), other)
		}})
		matches(t, get(ctx, connect(t, rt, hk.WithStore(store))), hk.ErrUnauthorized)
		equal(t, "attempts", attempts, 3)
	})
	run("a wrong secret neither gets the token nor locks out the right one", func(t *testing.T, _ *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		must(t, get(t.Context(), connect(t, rt, hk.WithStore(store))))
		wrong, err := hk.NewLinkHarbor(fake.KeyID, "wrong-secret", through(rt, []hk.Option{hk.WithStore(store)})...)
		must(t, err)
		matches(t, get(t.Context(), wrong), hk.ErrUnauthorized)
		must(t, get(t.Context(), connect(t, rt, hk.WithStore(store))))
	})
	run("a process that dies in an exchange blocks others for one lease", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: time.Hour})
		dead := connect(t, rt, hk.WithStore(store), machine("ahead", time.Minute))
		time.AfterFunc(time.Second, func() { store.setFault(down) })
		matches(t, get(cancelledAfter(t, 2*time.Second), dead), context.Canceled)
		dead.Close()
		store.setFault(nil)

		start := time.Now()
		must(t, get(t.Context(), connect(t, rt, hk.WithStore(store))))
		between(t, "elapsed", time.Since(start), 10*time.Second, 13*time.Second)
	})

	virtual(t, "no secret or token is stored", func(t *testing.T) {
		store := newGlassStore()
		must(t, get(t.Context(), connect(t, newScript(okay), hk.WithStore(store))))
		equal(t, "values", len(store.values), 3)
		for key, value := range store.values {
			for _, secret := range []string{mockToken, "bW9jay10b2tlbi12", fake.KeySecret} { // The second is the token in base64.
				if bytes.Contains(append(value, key...), []byte(secret)) {
					t.Errorf("%s holds %q", key, secret)
				}
			}
		}
	})
	virtual(t, "a day's pause that an earlier release stored lasts 65 minutes", func(t *testing.T) {
		s, store := newScript(reply(429, "", "Retry-After", "3600"), okay), newGlassStore()
		matches(t, get(t.Context(), connect(t, s, hk.WithStore(store), hk.WithMaxRetries(0))), hk.ErrRateLimited)
		store.rewrite(func(v []byte) []byte {
			_, data, _ := bytes.Cut(v[:len(v)-1], []byte(`"data":`))
			data = bytes.Replace(data, []byte(`"paused_until":"2000-01-01T01`), []byte(`"paused_until":"2000-01-02T00`), 1)
			return fmt.Appendf(nil, `{"v":1,"crc":%d,"data":%s}`, crc32.ChecksumIEEE(data), data)
		})
		time.Sleep(10 * time.Minute)
		must(t, get(t.Context(), connect(t, s, hk.WithStore(store))))
		equal(t, "sent at", s.times()[1], 65*time.Minute)
	})
	virtual(t, "a new process finds the hour spent", func(t *testing.T) {
		srv, store := fake.NewFreeFileTools(fake.FreeFileToolsConfig{}), hk.WithStore(hk.NewMemoryStore())
		srv.SetSkew(-10 * time.Minute)
		rt := tools(srv)
		crowd(t, hourly(t, rt, store, hk.WithSlowdownThreshold(0)), 50)
		time.Sleep(20 * time.Minute)
		err := get(within(t, time.Minute), hourly(t, rt, store))
		between(t, "wait", asAPIError(t, err).RetryAfter, 40*time.Minute-3*time.Second, 40*time.Minute+time.Second)
		equal(t, "requests", srv.Stats().Requests, 50)
		crowd(t, hourly(t, rt, store, machine("elsewhere", time.Minute)), 50)
		equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	virtual(t, "what was spent during an outage reaches the store", func(t *testing.T) {
		srv, store := fake.NewFreeFileTools(fake.FreeFileToolsConfig{}), newGlassStore()
		rt := tools(srv)
		c := hourly(t, rt, hk.WithStore(store))
		crowd(t, c, 10)
		store.setFault(down)
		crowd(t, c, 15)
		store.setFault(nil)
		time.Sleep(10 * time.Second)
		for _, c := range []*hk.Client{c, hourly(t, rt, hk.WithStore(store))} {
			r, err := c.LoadRemaining(t.Context())
			must(t, err)
			equal(t, "left", r.Left, 25)
		}
	})
}

func TestAFaultyStoreFailsNoCall(t *testing.T) {
	t.Parallel()
	slowBy := func(d time.Duration) func(*glassStore) {
		return func(s *glassStore) {
			s.setFault(func(ctx context.Context) error {
				select {
				case <-time.After(d):
				case <-ctx.Done():
				}
				return ctx.Err()
			})
		}
	}
	for name, spoil := range map[string]func(*glassStore){
		"down":    func(s *glassStore) { s.setFault(down) },
		"frozen":  slowBy(time.Hour),
		"slow":    slowBy(600 * time.Millisecond),
		"garbage": func(s *glassStore) { s.rewrite(func([]byte) []byte { return []byte("\x00junk") }) },
		"one digit wrong": func(s *glassStore) {
			s.rewrite(func(v []byte) []byte { return bytes.Replace(v, []byte("2000-"), []byte("2090-"), 1) })
		},
	} {
		virtual(t, name, func(t *testing.T) {
			srv, rt := workspace(fake.LinkHarborConfig{Limit: 100})
			store, events, start := newGlassStore(), new(recorder), time.Now()
			lh := connect(t, rt, hk.WithStore(store), events.option())
			must(t, get(t.Context(), lh))
			spoil(store)
			crowd(t, lh, 250)
			equal(t, "429s", srv.Stats().RateLimited, 0)
			between(t, "elapsed", time.Since(start), 2*time.Minute, 135*time.Second)

			store.setFault(nil)
			time.Sleep(time.Minute)
			crowd(t, lh, 7)
			r, err := connect(t, rt, hk.WithStore(store)).LoadRemaining(t.Context())
			must(t, err)
			equal(t, "left, as another client sees it", r.Left, 93)
			if got := recorded[hk.StoreEvent](events); len(got) != 2 || got[0].Err == nil || got[1].Err != nil {
				t.Errorf("events = %v, want one warning and one all-clear", got)
			}
		})
	}
	for _, lag := range []time.Duration{40 * time.Millisecond, 60 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond} {
		virtual(t, "a lag of "+lag.String()+" wastes little budget", func(t *testing.T) {
			srv, rt := workspace(fake.LinkHarborConfig{})
			store, start := newGlassStore(), time.Now()
			slowBy(lag)(store)
			lh := connect(t, rt, hk.WithStore(store))
			work(8, 150, func() { crowd(t, lh, 1) })
			equal(t, "429s", srv.Stats().RateLimited, 0)
			between(t, "elapsed", time.Since(start), time.Minute, 130*time.Second)
		})
	}
	virtual(t, "a frozen store leaves a hurried call time to go on", func(t *testing.T) {
		_, rt := workspace(fake.LinkHarborConfig{})
		store, events := newGlassStore(), new(recorder)
		slowBy(time.Hour)(store)
		lh := connect(t, rt, hk.WithStore(store), events.option())
		for range 20 {
			must(t, get(within(t, 300*time.Millisecond), lh))
			time.Sleep(time.Second)
		}
		equal(t, "warnings", len(recorded[hk.StoreEvent](events)), 1)
	})
	for _, freezes := range []string{"before the call", "in the exchange", "in the request"} {
		for name, tc := range map[string]struct {
			ctx  func(*testing.T, time.Duration) context.Context
			most time.Duration
		}{"deadline": {within, 120 * time.Millisecond}, "cancellation": {cancelledAfter, 200 * time.Millisecond}} {
			virtual(t, "a store that freezes "+freezes+" holds no call long past its "+name, func(t *testing.T) {
				s, store := newScript(okay), newGlassStore()
				freezeIf := func(now string) {
					if now == freezes {
						slowBy(time.Hour)(store)
					}
				}
				freezeIf("before the call")
				_ = get(tc.ctx(t, 100*time.Millisecond), connect(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
					freezeIf(map[string]string{"POST": "in the exchange", "GET": "in the request"}[r.Method])
					return s.RoundTrip(r)
				}), hk.WithStore(store)))
				between(t, "elapsed", time.Since(s.start), 0, tc.most)
			})
		}
	}
	virtual(t, "a newer format is left untouched", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{Limit: 100})
		store, events := newGlassStore(), new(recorder)
		must(t, get(t.Context(), connect(t, rt, hk.WithStore(store))))
		store.rewrite(func([]byte) []byte { return []byte(`{"v":2,"crc":"different now"}`) })
		before := maps.Clone(store.values)
		crowd(t, connect(t, rt, hk.WithStore(store), events.option()), 150)
		equal(t, "untouched", maps.EqualFunc(before, store.values, bytes.Equal), true)
		equal(t, "429s", srv.Stats().RateLimited, 0)
		equal(t, "warnings", len(recorded[hk.StoreEvent](events)), 1)
	})
}
