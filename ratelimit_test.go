package harborkit_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

func counted(limit, left string) httpmock.Responder {
	return reply(200, "{}", "X-RateLimit-Limit", limit, "X-RateLimit-Remaining", left, "X-RateLimit-Bucket", "user")
}

func TestRemaining(t *testing.T) {
	t.Parallel()
	virtual(t, "follows the headers and the minute", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{Limit: 100})
		lh, next := connect(t, rt), time.Now().UTC().Add(time.Minute)
		equal(t, "at first", lh.Remaining(), hk.Remaining{})
		srv.Spend(30)
		must(t, get(t.Context(), lh))
		equal(t, "after a call", lh.Remaining(), hk.Remaining{Known: true, Bucket: "user", Limit: 100, Left: 69, ResetAt: next, SeenAt: time.Now().UTC()})
		time.Sleep(time.Minute)
		equal(t, "a minute later", lh.Remaining().Left, 100)
	})
	virtual(t, "gives the reset on the local clock", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		srv.SetSkew(20 * time.Second)
		lh := connect(t, rt)
		must(t, get(t.Context(), lh))
		between(t, "until the reset", time.Until(lh.Remaining().ResetAt), 39*time.Second, 41*time.Second)
	})
	virtual(t, "ignores nonsense and stale counts", func(t *testing.T) {
		lh := connect(t, newScript(counted("600", "400"), counted("600", "-1"), counted("x", "y"), counted("600", "9999"), counted("600", "590")))
		for range 5 {
			must(t, get(t.Context(), lh))
		}
		equal(t, "left", lh.Remaining().Left, 397)
	})
	virtual(t, "gets back the permit of an uncharged response", func(t *testing.T) {
		lh := connect(t, newScript(counted("600", "400"), reply(400, ""), reply(403, `{"error":"insufficient_scope"}`),
			reply(422, `{"error":"validation_failed"}`), reply(403, `{"error":"feature_not_available"}`)))
		must(t, get(t.Context(), lh))
		for _, want := range []int{400, 400, 400, 399} {
			equal(t, "status class", asAPIError(t, get(t.Context(), lh)).StatusCode/100, 4)
			equal(t, "left", lh.Remaining().Left, want)
		}
	})
}

func TestPacing(t *testing.T) {
	t.Parallel()
	virtual(t, "one call goes ahead of a crowd", func(t *testing.T) {
		s := newScript(func(r *http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			return counted("600", "599")(r)
		})
		crowd(t, connect(t, s), 100)
		equal(t, "second request", s.times()[1], time.Second)
		equal(t, "last request", s.times()[99], time.Second)
	})
	virtual(t, "a stalled first call does not hold up the rest for long", func(t *testing.T) {
		s := newScript(stall, okay)
		crowd(t, connect(t, s), 10)
		equal(t, "tenth request", s.times()[9], 2*time.Second)
	})
	virtual(t, "without headers the documented limit holds", func(t *testing.T) {
		s := newScript(okay)
		crowd(t, connect(t, s), 601)
		equal(t, "request 480", s.times()[479], 0)
		between(t, "request 540", s.times()[539], 29*time.Second, 31*time.Second)
		between(t, "request 600", s.times()[599], 58*time.Second, time.Minute-1)
		between(t, "request 601", s.times()[600], time.Minute, 61*time.Second)
	})
	virtual(t, "headers overrule the documented limit", func(t *testing.T) {
		_, rt := workspace(fake.LinkHarborConfig{Limit: 2000})
		start := time.Now()
		crowd(t, connect(t, rt), 1000)
		between(t, "elapsed", time.Since(start), 0, time.Second)
	})
	virtual(t, "a reserve is never spent", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{Limit: 50})
		lh := connect(t, rt, hk.WithReserve(20))
		var wg sync.WaitGroup
		wg.Go(func() { crowd(t, lh, 40) })
		time.Sleep(time.Minute - time.Millisecond)
		equal(t, "left for others", srv.Spend(50), 20)
		wg.Wait()
	})
	virtual(t, "a 429 pauses the whole bucket", func(t *testing.T) {
		s := newScript(reply(429, "", "Retry-After", "9"), okay)
		lh := connect(t, s, hk.WithMaxRetries(0))
		matches(t, get(t.Context(), lh), hk.ErrRateLimited)
		crowd(t, lh, 5)
		equal(t, "next request", s.times()[1], 9*time.Second)
	})
	virtual(t, "another bucket is paced apart", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		srv.HandleInBucket("person", 5, "/v1/mail", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		lh, start := connect(t, rt, hk.WithSlowdownThreshold(0)), time.Now()
		must(t, get(t.Context(), lh))
		for range 5 {
			must(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil))
		}
		must(t, get(t.Context(), lh))
		equal(t, "left in the main bucket", lh.Remaining().Left, 598)
		between(t, "elapsed", time.Since(start), 0, time.Second)
		must(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil))
		equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	virtual(t, "another bucket's 429 pauses only that", func(t *testing.T) {
		s := newScript(reply(429, "", "Retry-After", "30", "X-RateLimit-Bucket", "person"), okay)
		lh := connect(t, s, hk.WithMaxRetries(0))
		matches(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil), hk.ErrRateLimited)
		must(t, get(t.Context(), lh))
		must(t, lh.Do(t.Context(), "POST", "/v1/mail", nil, nil))
		equal(t, "times", fmt.Sprint(s.times()), "[0s 0s 30s]")
	})
	virtual(t, "a permit is good only in its minute", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		srv.Inject(fake.Fault{Path: "/v1/token", Delay: 5 * time.Second})
		time.Sleep(58 * time.Second)
		lh := connect(t, rt)
		must(t, get(t.Context(), lh))
		equal(t, "left", lh.Remaining().Left, 599)
	})
	virtual(t, "the server's clock may be set mid-run", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{Limit: 100})
		lh := connect(t, rt)
		time.AfterFunc(90*time.Second, func() { srv.SetSkew(-15 * time.Second) })
		crowd(t, lh, 400)
		equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	virtual(t, "a route with an id is paced in its bucket", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		srv.HandleInBucket("person", 5, "/v1/mail/{id}", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		lh := connect(t, rt)
		for id := range 12 {
			must(t, lh.Do(t.Context(), "PUT", fmt.Sprint("/v1/mail/m", id), nil, nil))
		}
		equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	virtual(t, "requests counted twice refuse no call with a deadline", func(t *testing.T) {
		srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		lh := connect(t, load.Delay(memnet.Direct(srv), 40*time.Millisecond, 120*time.Millisecond, 1), hk.WithSlowdownThreshold(0))
		work(100, 6, func() {
			if err := get(within(t, 30*time.Second), lh); err != nil {
				t.Error(err)
			}
		})
	})
	for lead, refusals := range map[time.Duration]int{50 * time.Millisecond: 0, 700 * time.Millisecond: 30} {
		virtual(t, "no minute is lost if Date leads the count by "+lead.String(), func(t *testing.T) {
			srv, start := fake.NewLinkHarbor(fake.LinkHarborConfig{}), time.Now()
			proxy := roundTripFunc(func(r *http.Request) (*http.Response, error) {
				resp, err := memnet.Direct(srv).RoundTrip(r)
				resp.Header.Set("Date", time.Now().Add(lead).UTC().Format(http.TimeFormat))
				return resp, err
			})
			lh := connect(t, load.Delay(proxy, 4*time.Millisecond, 12*time.Millisecond, 1), hk.WithReserve(20))
			work(10, 200, func() { crowd(t, lh, 1) })
			between(t, "elapsed", time.Since(start), 3*time.Minute, 186*time.Second)
			if n := srv.Stats().RateLimited; n > refusals {
				t.Errorf("got %d 429s", n)
			}
		})
	}
	virtual(t, "slots that come back one by one fail no call", func(t *testing.T) {
		srv := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
		for range 12 {
			srv.Spend(1)
			time.Sleep(4 * time.Minute)
		}
		srv.Spend(38)
		c := hourly(t, tools(srv), hk.WithMaxRetries(1))
		work(4, 8, func() { crowd(t, c, 1) })
	})
	virtual(t, "an upload that takes minutes keeps its slot", func(t *testing.T) {
		srv := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
		c := hourly(t, load.Delay(tools(srv), time.Second, 9*time.Minute, 1), hk.WithTimeout(time.Hour))
		work(16, 10, func() { crowd(t, c, 1) })
		equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	virtual(t, "an hour that others spent is used as it frees up", func(t *testing.T) {
		srv := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
		for range 50 {
			srv.Spend(1)
			time.Sleep(time.Second)
		}
		time.Sleep(30 * time.Minute)
		start := time.Now()
		crowd(t, hourly(t, tools(srv)), 30)
		between(t, "elapsed", time.Since(start), 29*time.Minute, 32*time.Minute)
		equal(t, "429s", srv.Stats().RateLimited, 1)
	})
}

func TestWaitingForAPermit(t *testing.T) {
	t.Parallel()
	spent := func(t *testing.T, opts ...hk.Option) (*script, *hk.LinkHarbor) {
		s := newScript(counted("600", "0"), okay)
		lh := connect(t, s, opts...)
		must(t, get(t.Context(), lh))
		return s, lh
	}
	virtual(t, "waiters go in order of arrival", func(t *testing.T) {
		s, lh := spent(t, hk.WithSlowdownThreshold(1))
		var wg sync.WaitGroup
		var want, got []string
		for i := range 30 {
			path := fmt.Sprint("/", i)
			want = append(want, path)
			wg.Go(func() { matches(t, lh.Do(t.Context(), "GET", path, nil, nil), nil) })
			synctest.Wait()
		}
		wg.Wait()
		for _, r := range s.requests[1:] {
			got = append(got, r.URL.Path)
		}
		if !slices.Equal(got, want) {
			t.Errorf("order = %v", got)
		}
	})
	virtual(t, "a permit past the deadline is refused at once, even in the queue", func(t *testing.T) {
		s, lh := spent(t)
		var wg sync.WaitGroup
		for range 2 {
			err := get(within(t, 59*time.Second), lh)
			matches(t, err, hk.ErrWaitTooLong, hk.ErrRateLimited)
			equal(t, "wait", asAPIError(t, err).RetryAfter, time.Minute)
			wg.Go(func() { crowd(t, lh, 1) })
			synctest.Wait()
		}
		equal(t, "elapsed", time.Since(s.start), 0)
		wg.Wait()
	})
	virtual(t, "a permit past the maximum is refused at once", func(t *testing.T) {
		s, lh := spent(t, hk.WithMaxWait(0))
		matches(t, get(t.Context(), lh), hk.ErrWaitTooLong)
		equal(t, "requests", len(s.times()), 1)
	})
	virtual(t, "cancelled waiters leave the queue, and a long wait is told once", func(t *testing.T) {
		var events recorder
		s, lh := spent(t, events.option())
		matches(t, get(cancelledAfter(t, time.Second), lh), context.Canceled)
		crowd(t, lh, 20)
		between(t, "elapsed", time.Since(s.start), time.Minute, 61*time.Second)
		waits := recorded[hk.WaitEvent](&events)
		equal(t, "waits", len(waits), 2)
		equal(t, "wait", fmt.Sprint(waits[1].Reason, " ", waits[1].Duration), "budget 59s")
	})
}

func TestEstimateMatchesTheRun(t *testing.T) {
	t.Parallel()
	for _, calls := range []int{0, 30, 45, 50, 51, 170, 460} {
		virtual(t, fmt.Sprint(calls), func(t *testing.T) {
			c, start := hourly(t, newScript(okay)), time.Now()
			estimate := c.Estimate(t.Context(), calls)
			crowd(t, c, calls)
			equal(t, "estimate", estimate, time.Since(start))
		})
	}
}
