package harborkit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func TestRemaining(t *testing.T) {
	t.Parallel()
	rig.Virtual(t, "follows the headers and the minute", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 100})
		lh, next := rig.Connect(t, rt), time.Now().UTC().Add(time.Minute)
		expect.Equal(t, "at first", lh.Remaining(), harborkit.Remaining{})
		srv.Spend(30)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "after a call", lh.Remaining(), harborkit.Remaining{Known: true, Bucket: "user", Limit: 100, Left: 69, ResetAt: next, SeenAt: time.Now().UTC()})
		time.Sleep(time.Minute)
		expect.Equal(t, "a minute later", lh.Remaining().Left, 100)
	})
	rig.Virtual(t, "gives the reset on the local clock", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		srv.SetSkew(20 * time.Second)
		lh := rig.Connect(t, rt)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Between(t, "until the reset", time.Until(lh.Remaining().ResetAt), 39*time.Second, 41*time.Second)
	})
	rig.Virtual(t, "ignores nonsense and stale counts", func(t *testing.T) {
		lh := rig.Connect(t, rig.NewScript(rig.Counted("600", "400"), rig.Counted("600", "-1"), rig.Counted("x", "y"), rig.Counted("600", "9999"), rig.Counted("600", "590")))
		for range 5 {
			expect.NoError(t, rig.Get(t.Context(), lh))
		}
		expect.Equal(t, "left", lh.Remaining().Left, 397)
	})
	rig.Virtual(t, "gets back the permit of an uncharged response", func(t *testing.T) {
		lh := rig.Connect(t, rig.NewScript(rig.Counted("600", "400"), rig.Reply(400, ""), rig.Reply(403, `{"error":"insufficient_scope"}`),
			rig.Reply(422, `{"error":"validation_failed"}`), rig.Reply(403, `{"error":"feature_not_available"}`)))
		expect.NoError(t, rig.Get(t.Context(), lh))
		for _, want := range []int{400, 400, 400, 399} {
			expect.Equal(t, "status class", expect.APIError(t, rig.Get(t.Context(), lh)).StatusCode/100, 4)
			expect.Equal(t, "left", lh.Remaining().Left, want)
		}
	})
}

func TestPacing(t *testing.T) {
	t.Parallel()
	rig.Virtual(t, "one call goes ahead of a crowd", func(t *testing.T) {
		s := rig.NewScript(func(r *http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			return rig.Counted("600", "599")(r)
		})
		rig.Crowd(t, rig.Connect(t, s), 100)
		expect.Equal(t, "second request", s.Times()[1], time.Second)
		expect.Equal(t, "last request", s.Times()[99], time.Second)
	})
	rig.Virtual(t, "a stalled first call does not hold up the rest for long", func(t *testing.T) {
		s := rig.NewScript(stall, rig.Okay)
		rig.Crowd(t, rig.Connect(t, s), 10)
		expect.Equal(t, "tenth request", s.Times()[9], 2*time.Second)
	})
	rig.Virtual(t, "without headers the documented limit holds", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		rig.Crowd(t, rig.Connect(t, s), 601)
		expect.Equal(t, "request 480", s.Times()[479], 0)
		expect.Between(t, "request 540", s.Times()[539], 29*time.Second, 31*time.Second)
		expect.Between(t, "request 600", s.Times()[599], 58*time.Second, time.Minute-1)
		expect.Between(t, "request 601", s.Times()[600], time.Minute, 61*time.Second)
	})
	rig.Virtual(t, "headers overrule the documented limit", func(t *testing.T) {
		_, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 2000})
		start := time.Now()
		rig.Crowd(t, rig.Connect(t, rt), 1000)
		expect.Between(t, "elapsed", time.Since(start), 0, time.Second)
	})
	rig.Virtual(t, "a reserve is never spent", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 50})
		lh := rig.Connect(t, rt, harborkit.WithReserve(20))
		var wg sync.WaitGroup
		wg.Go(func() { rig.Crowd(t, lh, 40) })
		time.Sleep(time.Minute - time.Millisecond)
		expect.Equal(t, "left for others", srv.Spend(50), 20)
		wg.Wait()
	})
	rig.Virtual(t, "a 429 pauses the whole bucket", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(429, "", "Retry-After", "9"), rig.Okay)
		lh := rig.Connect(t, s, harborkit.WithMaxRetries(0))
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrRateLimited)
		rig.Crowd(t, lh, 5)
		expect.Equal(t, "next request", s.Times()[1], 9*time.Second)
	})
	rig.Virtual(t, "another bucket is paced apart", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		srv.HandleInBucket("person", 5, "/v1/mail", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		lh, start := rig.Connect(t, rt, harborkit.WithSlowdownThreshold(0)), time.Now()
		expect.NoError(t, rig.Get(t.Context(), lh))
		for range 5 {
			expect.NoError(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil))
		}
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "left in the main bucket", lh.Remaining().Left, 598)
		expect.Between(t, "elapsed", time.Since(start), 0, time.Second)
		expect.NoError(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil))
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	rig.Virtual(t, "another bucket's 429 pauses only that", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(429, "", "Retry-After", "30", "X-RateLimit-Bucket", "person"), rig.Okay)
		lh := rig.Connect(t, s, harborkit.WithMaxRetries(0))
		expect.Is(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil), harborkit.ErrRateLimited)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.NoError(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil))
		expect.Equal(t, "times", fmt.Sprint(s.Times()), "[0s 0s 30s]")
	})
	rig.Virtual(t, "a permit is good only in its minute", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: 5 * time.Second})
		time.Sleep(58 * time.Second)
		lh := rig.Connect(t, rt)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "left", lh.Remaining().Left, 599)
	})
	rig.Virtual(t, "the server's clock may be set mid-run", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 100})
		lh := rig.Connect(t, rt)
		time.AfterFunc(90*time.Second, func() { srv.SetSkew(-15 * time.Second) })
		rig.Crowd(t, lh, 400)
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	rig.Virtual(t, "a route with an id is paced in its bucket", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		srv.HandleInBucket("person", 5, "/v1/mail/{id}", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		lh := rig.Connect(t, rt)
		for id := range 12 {
			expect.NoError(t, lh.Do(t.Context(), "PUT", fmt.Sprint("/v1/mail/m", id), nil, nil))
		}
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	rig.Virtual(t, "requests counted twice refuse no call with a deadline", func(t *testing.T) {
		srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		lh := rig.Connect(t, load.Delay(memnet.Direct(srv), 40*time.Millisecond, 120*time.Millisecond, 1), harborkit.WithSlowdownThreshold(0))
		rig.Work(100, 6, func() {
			if err := rig.Get(rig.Within(t, 30*time.Second), lh); err != nil {
				t.Error(err)
			}
		})
	})
	for lead, refusals := range map[time.Duration]int{50 * time.Millisecond: 0, 700 * time.Millisecond: 30} {
		rig.Virtual(t, "no minute is lost if Date leads the count by "+lead.String(), func(t *testing.T) {
			srv, start := fake.NewLinkHarbor(fake.LinkHarborConfig{}), time.Now()
			proxy := rig.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
				resp, err := memnet.Direct(srv).RoundTrip(r)
				resp.Header.Set("Date", time.Now().Add(lead).UTC().Format(http.TimeFormat))
				return resp, err
			})
			lh := rig.Connect(t, load.Delay(proxy, 4*time.Millisecond, 12*time.Millisecond, 1), harborkit.WithReserve(20))
			rig.Work(10, 200, func() { rig.Crowd(t, lh, 1) })
			expect.Between(t, "elapsed", time.Since(start), 3*time.Minute, 186*time.Second)
			if n := srv.Stats().RateLimited; n > refusals {
				t.Errorf("got %d 429s", n)
			}
		})
	}
	rig.Virtual(t, "slots that come back one by one fail no call", func(t *testing.T) {
		srv := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
		for range 12 {
			srv.Spend(1)
			time.Sleep(4 * time.Minute)
		}
		srv.Spend(38)
		c := rig.Hourly(t, rig.Tools(srv), harborkit.WithMaxRetries(1))
		rig.Work(4, 8, func() { rig.Crowd(t, c, 1) })
	})
	rig.Virtual(t, "an upload that takes minutes keeps its slot", func(t *testing.T) {
		srv := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
		c := rig.Hourly(t, load.Delay(rig.Tools(srv), time.Second, 9*time.Minute, 1), harborkit.WithTimeout(time.Hour))
		rig.Work(16, 10, func() { rig.Crowd(t, c, 1) })
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	rig.Virtual(t, "an hour that others spent is used as it frees up", func(t *testing.T) {
		srv := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
		for range 50 {
			srv.Spend(1)
			time.Sleep(time.Second)
		}
		time.Sleep(30 * time.Minute)
		start := time.Now()
		rig.Crowd(t, rig.Hourly(t, rig.Tools(srv)), 30)
		expect.Between(t, "elapsed", time.Since(start), 29*time.Minute, 32*time.Minute)
		expect.Equal(t, "429s", srv.Stats().RateLimited, 1)
	})
}

func TestWaitingForAPermit(t *testing.T) {
	t.Parallel()
	spent := func(t *testing.T, opts ...harborkit.Option) (*rig.Script, *harborkit.LinkHarbor) {
		s := rig.NewScript(rig.Counted("600", "0"), rig.Okay)
		lh := rig.Connect(t, s, opts...)
		expect.NoError(t, rig.Get(t.Context(), lh))
		return s, lh
	}
	rig.Virtual(t, "waiters go in order of arrival", func(t *testing.T) {
		s, lh := spent(t, harborkit.WithSlowdownThreshold(1))
		var wg sync.WaitGroup
		var want, got []string
		for i := range 30 {
			path := fmt.Sprint("/", i)
			want = append(want, path)
			wg.Go(func() { expect.Is(t, lh.Do(t.Context(), "GET", path, nil, nil), nil) })
			synctest.Wait()
		}
		wg.Wait()
		for _, r := range s.Requests[1:] {
			got = append(got, r.URL.Path)
		}
		if !slices.Equal(got, want) {
			t.Errorf("order = %v", got)
		}
	})
	rig.Virtual(t, "a permit past the deadline is refused at once, even in the queue", func(t *testing.T) {
		s, lh := spent(t)
		var wg sync.WaitGroup
		for range 2 {
			err := rig.Get(rig.Within(t, 59*time.Second), lh)
			expect.Is(t, err, harborkit.ErrWaitTooLong, harborkit.ErrRateLimited)
			expect.Equal(t, "wait", expect.APIError(t, err).RetryAfter, time.Minute)
			wg.Go(func() { rig.Crowd(t, lh, 1) })
			synctest.Wait()
		}
		expect.Equal(t, "elapsed", time.Since(s.Start), 0)
		wg.Wait()
	})
	rig.Virtual(t, "a permit past the maximum is refused at once", func(t *testing.T) {
		s, lh := spent(t, harborkit.WithMaxWait(0))
		expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrWaitTooLong)
		expect.Equal(t, "requests", len(s.Times()), 1)
	})
	rig.Virtual(t, "cancelled waiters leave the queue, and a long wait is told once", func(t *testing.T) {
		var events rig.Recorder
		s, lh := spent(t, events.Option())
		expect.Is(t, rig.Get(rig.CancelledAfter(t, time.Second), lh), context.Canceled)
		rig.Crowd(t, lh, 20)
		expect.Between(t, "elapsed", time.Since(s.Start), time.Minute, 61*time.Second)
		waits := rig.Recorded[harborkit.WaitEvent](&events)
		expect.Equal(t, "waits", len(waits), 2)
		expect.Equal(t, "wait", fmt.Sprint(waits[1].Reason, " ", waits[1].Duration), "budget 59s")
	})
}

func TestEstimateMatchesTheRun(t *testing.T) {
	t.Parallel()
	for _, calls := range []int{0, 30, 45, 50, 51, 170, 460} {
		rig.Virtual(t, fmt.Sprint(calls), func(t *testing.T) {
			c, start := rig.Hourly(t, rig.NewScript(rig.Okay)), time.Now()
			estimate := c.Estimate(t.Context(), calls)
			rig.Crowd(t, c, calls)
			expect.Equal(t, "estimate", estimate, time.Since(start))
		})
	}
}

func TestAWriteIsNotSentWithNoTimeForItsResponse(t *testing.T) {
	for _, workers := range []int{4, 2500} {
		rig.Virtual(t, fmt.Sprint(workers, " workers"), func(t *testing.T) {
			srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
			records := srv.Collection("/records")
			lh := rig.Connect(t, load.Delay(memnet.Direct(srv), 40*time.Millisecond, 120*time.Millisecond, 1))
			time.Sleep(17 * time.Second)
			ctx := harborkit.ContextWithPriority(t.Context(), harborkit.Background)
			var done atomic.Int64
			rig.Work(workers, 2500/workers, func() {
				ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
				defer cancel()
				if err := lh.Do(ctx, "POST", "/records", struct{}{}, nil); err == nil {
					done.Add(1)
				} else if errors.Is(err, harborkit.ErrOutcomeUnknown) || !errors.Is(err, harborkit.ErrWaitTooLong) {
					t.Error(err)
				}
			})
			if n := done.Load(); n == 0 || int(n) != len(records.Records()) {
				t.Errorf("%d calls succeeded, and %d records are stored", n, len(records.Records()))
			}
		})
	}
	rig.Virtual(t, "unless it has not waited", func(t *testing.T) {
		_, rt := rig.Workspace(fake.LinkHarborConfig{})
		lh := rig.Connect(t, rt)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Is(t, lh.Do(rig.Within(t, 30*time.Millisecond), "POST", "/nowhere", nil, nil), harborkit.ErrNotFound)
	})
	rig.Virtual(t, "even if an observer took the time", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		lh := rig.Connect(t, rt)
		expect.NoError(t, rig.Get(t.Context(), lh))
		before := len(srv.Calls())
		ctx := harborkit.ContextWithObserver(rig.Within(t, time.Second), harborkit.Observer{BeforeSend: func(harborkit.Attempt) error {
			time.Sleep(990 * time.Millisecond)
			return nil
		}})
		expect.Is(t, lh.Do(ctx, "POST", "/nowhere", nil, nil), harborkit.ErrWaitTooLong)
		expect.Equal(t, "requests", len(srv.Calls()), before)
	})
}

func TestNoRequestLeavesInAPauseThatBeginsInBeforeSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := rig.NewScript(rig.Counted("600", "599"), rig.Reply(429, "", "Retry-After", "20"), rig.Okay)
		lh := rig.Connect(t, s, harborkit.WithMaxRetries(0))
		expect.NoError(t, rig.Get(t.Context(), lh))
		ctx := harborkit.ContextWithObserver(t.Context(), harborkit.Observer{BeforeSend: func(harborkit.Attempt) error {
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrRateLimited)
			return nil
		}})
		expect.NoError(t, rig.Get(ctx, lh))
		expect.Equal(t, "sent at", fmt.Sprint(s.Times()), "[0s 0s 20s]")
	})
}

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

func machine(host string, offset time.Duration) harborkit.Option {
	return harborkit.WithMachine(host, func() time.Duration { return offset })
}

func TestSharing(t *testing.T) {
	t.Parallel()
	run := func(name string, f func(*testing.T, *fake.LinkHarbor, http.RoundTripper, *glassStore)) {
		rig.Virtual(t, name, func(t *testing.T) {
			srv, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 100, ExtraKeys: map[string]string{"second": "second-secret"}})
			f(t, srv, rt, newGlassStore())
			expect.Equal(t, "expired tokens sent", srv.Stats().ExpiredTokens, 0)
		})
	}
	run("machines a minute apart keep to one budget and token", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.SetSkew(13 * time.Second)
		start := time.Now()
		var wg sync.WaitGroup
		for i, offset := range []time.Duration{30 * time.Second, -30 * time.Second, 0, 29 * time.Second} {
			lh := rig.Connect(t, rt, harborkit.WithStore(store), machine(string(rune('a'+i)), offset))
			wg.Go(func() { rig.Crowd(t, lh, 440) })
			time.Sleep(35 * time.Second)
		}
		wg.Wait()
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 2)
		expect.Between(t, "elapsed", time.Since(start), 16*time.Minute, 17*time.Minute)
	})
	run("keys share a budget only by name, and never a token", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		rig.Crowd(t, rig.Connect(t, rt, harborkit.WithStore(store), harborkit.WithBudgetName("acme")), 10)
		for name, want := range map[string]int{"acme": 90, "other": 0} {
			second, err := harborkit.NewLinkHarbor("second", "second-secret", rig.Through(rt, []harborkit.Option{harborkit.WithStore(store), harborkit.WithBudgetName(name)})...)
			expect.NoError(t, err)
			r, err := second.LoadRemaining(t.Context())
			expect.NoError(t, err)
			expect.Equal(t, "left under "+name, r.Left, want)
			if name == "other" {
				expect.NoError(t, rig.Get(t.Context(), second))
			}
		}
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a pause is shared", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.Inject(fake.Fault{Status: 429, RetryAfter: 25 * time.Second})
		expect.Is(t, rig.Get(t.Context(), rig.Connect(t, rt, harborkit.WithStore(store), harborkit.WithMaxRetries(0))), harborkit.ErrRateLimited)
		start := time.Now()
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, rt, harborkit.WithStore(store))))
		expect.Between(t, "elapsed", time.Since(start), 25*time.Second, 26*time.Second)
	})
	run("an exchange that waits out a 429 is still the only one", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.Inject(fake.Fault{Path: "/v1/token", Status: 429, RetryAfter: 43 * time.Second})
		rig.Work(8, 1, func() { rig.Crowd(t, rig.Connect(t, rt, harborkit.WithStore(store)), 1) })
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 1)
	})
	run("a lockout is shared", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.LockOut(time.Hour)
		for range 3 {
			expect.Is(t, rig.Get(t.Context(), rig.Connect(t, rt, harborkit.WithStore(store))), harborkit.ErrKeyLocked)
		}
		expect.Equal(t, "requests", srv.Stats().Requests, 1)
	})
	run("a revoked token is replaced once for all", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		a, b := rig.Connect(t, rt, harborkit.WithStore(store)), rig.Connect(t, rt, harborkit.WithStore(store))
		for range 2 {
			expect.NoError(t, errors.Join(rig.Get(t.Context(), a), rig.Get(t.Context(), b)))
			srv.RevokeTokens()
		}
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 2)
	})
	run("a stored token that is dead too does not use up the renewal", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		a, b := rig.Connect(t, rt, harborkit.WithStore(store)), rig.Connect(t, rt, harborkit.WithStore(store))
		for _, lh := range []*harborkit.LinkHarbor{a, b, a} {
			expect.NoError(t, rig.Get(t.Context(), lh))
			srv.RevokeTokens()
		}
		expect.Equal(t, "exchanges", srv.Stats().Exchanges, 3)
	})
	run("but a third 401 is final, whoever fetched the token", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		other, attempts := rig.Connect(t, rt, harborkit.WithStore(store)), 0
		expect.NoError(t, rig.Get(t.Context(), other))
		ctx := harborkit.ContextWithObserver(rig.Within(t, time.Minute), harborkit.Observer{BeforeSend: func(a harborkit.Attempt) error {
			attempts = a.Number
			srv.RevokeTokens()
			return rig.Get(t.Context(), other)
		}})
		expect.Is(t, rig.Get(ctx, rig.Connect(t, rt, harborkit.WithStore(store))), harborkit.ErrUnauthorized)
		expect.Equal(t, "attempts", attempts, 3)
	})
	run("a wrong secret neither gets the token nor locks out the right one", func(t *testing.T, _ *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, rt, harborkit.WithStore(store))))
		wrong, err := harborkit.NewLinkHarbor(fake.KeyID, "wrong-secret", rig.Through(rt, []harborkit.Option{harborkit.WithStore(store)})...)
		expect.NoError(t, err)
		expect.Is(t, rig.Get(t.Context(), wrong), harborkit.ErrUnauthorized)
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, rt, harborkit.WithStore(store))))
	})
	run("a process that dies in an exchange blocks others for one lease", func(t *testing.T, srv *fake.LinkHarbor, rt http.RoundTripper, store *glassStore) {
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: time.Hour})
		dead := rig.Connect(t, rt, harborkit.WithStore(store), machine("ahead", time.Minute))
		time.AfterFunc(time.Second, func() { store.setFault(down) })
		expect.Is(t, rig.Get(rig.CancelledAfter(t, 2*time.Second), dead), context.Canceled)
		dead.Close()
		store.setFault(nil)

		start := time.Now()
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, rt, harborkit.WithStore(store))))
		expect.Between(t, "elapsed", time.Since(start), 10*time.Second, 13*time.Second)
	})

	rig.Virtual(t, "no secret or token is stored", func(t *testing.T) {
		store := newGlassStore()
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, rig.NewScript(rig.Okay), harborkit.WithStore(store))))
		expect.Equal(t, "values", len(store.values), 3)
		for key, value := range store.values {
			for _, secret := range []string{rig.MockToken, "bW9jay10b2tlbi12", fake.KeySecret} { // The second is the token in base64.
				if bytes.Contains(append(value, key...), []byte(secret)) {
					t.Errorf("%s holds %q", key, secret)
				}
			}
		}
	})
	rig.Virtual(t, "a day's pause that an earlier release stored lasts 65 minutes", func(t *testing.T) {
		s, store := rig.NewScript(rig.Reply(429, "", "Retry-After", "3600"), rig.Okay), newGlassStore()
		expect.Is(t, rig.Get(t.Context(), rig.Connect(t, s, harborkit.WithStore(store), harborkit.WithMaxRetries(0))), harborkit.ErrRateLimited)
		store.rewrite(func(v []byte) []byte {
			_, data, _ := bytes.Cut(v[:len(v)-1], []byte(`"data":`))
			data = bytes.Replace(data, []byte(`"paused_until":"2000-01-01T01`), []byte(`"paused_until":"2000-01-02T00`), 1)
			return fmt.Appendf(nil, `{"v":1,"crc":%d,"data":%s}`, crc32.ChecksumIEEE(data), data)
		})
		time.Sleep(10 * time.Minute)
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, s, harborkit.WithStore(store))))
		expect.Equal(t, "sent at", s.Times()[1], 65*time.Minute)
	})
	rig.Virtual(t, "a new process finds the hour spent", func(t *testing.T) {
		srv, store := fake.NewFreeFileTools(fake.FreeFileToolsConfig{}), harborkit.WithStore(harborkit.NewMemoryStore())
		srv.SetSkew(-10 * time.Minute)
		rt := rig.Tools(srv)
		rig.Crowd(t, rig.Hourly(t, rt, store, harborkit.WithSlowdownThreshold(0)), 50)
		time.Sleep(20 * time.Minute)
		err := rig.Get(rig.Within(t, time.Minute), rig.Hourly(t, rt, store))
		expect.Between(t, "wait", expect.APIError(t, err).RetryAfter, 40*time.Minute-3*time.Second, 40*time.Minute+time.Second)
		expect.Equal(t, "requests", srv.Stats().Requests, 50)
		rig.Crowd(t, rig.Hourly(t, rt, store, machine("elsewhere", time.Minute)), 50)
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	rig.Virtual(t, "what was spent during an outage reaches the store", func(t *testing.T) {
		srv, store := fake.NewFreeFileTools(fake.FreeFileToolsConfig{}), newGlassStore()
		rt := rig.Tools(srv)
		c := rig.Hourly(t, rt, harborkit.WithStore(store))
		rig.Crowd(t, c, 10)
		store.setFault(down)
		rig.Crowd(t, c, 15)
		store.setFault(nil)
		time.Sleep(10 * time.Second)
		for _, c := range []*harborkit.Client{c, rig.Hourly(t, rt, harborkit.WithStore(store))} {
			r, err := c.LoadRemaining(t.Context())
			expect.NoError(t, err)
			expect.Equal(t, "left", r.Left, 25)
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
		rig.Virtual(t, name, func(t *testing.T) {
			srv, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 100})
			store, events, start := newGlassStore(), new(rig.Recorder), time.Now()
			lh := rig.Connect(t, rt, harborkit.WithStore(store), events.Option())
			expect.NoError(t, rig.Get(t.Context(), lh))
			spoil(store)
			rig.Crowd(t, lh, 250)
			expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
			expect.Between(t, "elapsed", time.Since(start), 2*time.Minute, 135*time.Second)

			store.setFault(nil)
			time.Sleep(time.Minute)
			rig.Crowd(t, lh, 7)
			r, err := rig.Connect(t, rt, harborkit.WithStore(store)).LoadRemaining(t.Context())
			expect.NoError(t, err)
			expect.Equal(t, "left, as another client sees it", r.Left, 93)
			if got := rig.Recorded[harborkit.StoreEvent](events); len(got) != 2 || got[0].Err == nil || got[1].Err != nil {
				t.Errorf("events = %v, want one warning and one all-clear", got)
			}
		})
	}
	for _, lag := range []time.Duration{40 * time.Millisecond, 60 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond} {
		rig.Virtual(t, "a lag of "+lag.String()+" wastes little budget", func(t *testing.T) {
			srv, rt := rig.Workspace(fake.LinkHarborConfig{})
			store, start := newGlassStore(), time.Now()
			slowBy(lag)(store)
			lh := rig.Connect(t, rt, harborkit.WithStore(store))
			rig.Work(8, 150, func() { rig.Crowd(t, lh, 1) })
			expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
			expect.Between(t, "elapsed", time.Since(start), time.Minute, 130*time.Second)
		})
	}
	rig.Virtual(t, "a frozen store leaves a hurried call time to go on", func(t *testing.T) {
		_, rt := rig.Workspace(fake.LinkHarborConfig{})
		store, events := newGlassStore(), new(rig.Recorder)
		slowBy(time.Hour)(store)
		lh := rig.Connect(t, rt, harborkit.WithStore(store), events.Option())
		for range 20 {
			expect.NoError(t, rig.Get(rig.Within(t, 300*time.Millisecond), lh))
			time.Sleep(time.Second)
		}
		expect.Equal(t, "warnings", len(rig.Recorded[harborkit.StoreEvent](events)), 1)
	})
	for _, freezes := range []string{"before the call", "in the exchange", "in the request"} {
		for name, tc := range map[string]struct {
			ctx  func(*testing.T, time.Duration) context.Context
			most time.Duration
		}{"deadline": {rig.Within, 120 * time.Millisecond}, "cancellation": {rig.CancelledAfter, 200 * time.Millisecond}} {
			rig.Virtual(t, "a store that freezes "+freezes+" holds no call long past its "+name, func(t *testing.T) {
				s, store := rig.NewScript(rig.Okay), newGlassStore()
				freezeIf := func(now string) {
					if now == freezes {
						slowBy(time.Hour)(store)
					}
				}
				freezeIf("before the call")
				_ = rig.Get(tc.ctx(t, 100*time.Millisecond), rig.Connect(t, rig.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
					freezeIf(map[string]string{"POST": "in the exchange", "GET": "in the request"}[r.Method])
					return s.RoundTrip(r)
				}), harborkit.WithStore(store)))
				expect.Between(t, "elapsed", time.Since(s.Start), 0, tc.most)
			})
		}
	}
	rig.Virtual(t, "a newer format is left untouched", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 100})
		store, events := newGlassStore(), new(rig.Recorder)
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, rt, harborkit.WithStore(store))))
		store.rewrite(func([]byte) []byte { return []byte(`{"v":2,"crc":"different now"}`) })
		before := maps.Clone(store.values)
		rig.Crowd(t, rig.Connect(t, rt, harborkit.WithStore(store), events.Option()), 150)
		expect.Equal(t, "untouched", maps.EqualFunc(before, store.values, bytes.Equal), true)
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
		expect.Equal(t, "warnings", len(rig.Recorded[harborkit.StoreEvent](events)), 1)
	})
}

// The fixture is a store's keys and values in format version 1, written in the
// first ten seconds of virtual time. It must never change: every release reads it.
func TestStoredValuesOfVersion1AreRead(t *testing.T) {
	fixture, err := os.ReadFile("testdata/store-v1.txt")
	expect.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		store := newGlassStore()
		for line := range strings.Lines(string(fixture)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			store.values[key] = []byte(value)
		}
		time.Sleep(30 * time.Second)
		var events rig.Recorder
		server := rig.NewScript(rig.Okay)
		opts := []harborkit.Option{harborkit.WithStore(store), machine("host-a", 0), events.Option()}
		remaining := func(c *harborkit.Client) (left int, resetIn time.Duration) {
			r, err := c.LoadRemaining(t.Context())
			expect.NoError(t, err)
			return r.Left, time.Until(r.ResetAt).Round(time.Second)
		}

		lh := rig.Connect(t, server, opts...)
		left, resetIn := remaining(lh.Client)
		expect.Equal(t, "left of the minute", left, 400)
		expect.Equal(t, "the minute's end", resetIn, 30*time.Second)

		left, resetIn = remaining(rig.Hourly(t, server, opts...))
		expect.Equal(t, "left of the hour", left, 43)
		expect.Between(t, "the first slot's return", resetIn, 3575*time.Second, 3578*time.Second)

		paused := rig.Connect(t, server, append(opts, harborkit.WithBudgetName("paused"), harborkit.WithMaxWait(0))...)
		expect.Equal(t, "the pause", expect.APIError(t, rig.Get(t.Context(), paused)).RetryAfter.Round(time.Second), 27*time.Second)

		locked, err := harborkit.NewLinkHarbor("locked", "locked-secret", rig.Through(server, opts)...)
		expect.NoError(t, err)
		expect.Is(t, rig.Get(t.Context(), locked), harborkit.ErrKeyLocked)

		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "the token", server.Requests[0].Header.Get("Authorization"), "Bearer "+rig.MockToken)
		expect.Equal(t, "exchanges", server.Exchanges(), 0)
		expect.Equal(t, "complaints about the store", len(rig.Recorded[harborkit.StoreEvent](&events)), 0)
	})
}
