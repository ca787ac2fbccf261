package harborkit_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
)

func TestCallEventComesOnceWithTheCost(t *testing.T) {
	t.Parallel()
	type responses = []httpmock.Responder
	const s = time.Second
	for name, tc := range map[string]struct {
		responses responses
		ctx       func(*testing.T, time.Duration) context.Context // given 20 s
		path      string
		want      hk.CallEvent // each exchange and response takes a second
		err       error
	}{
		"a success": {responses{counted("600", "7")}, within, "/v1/x", hk.CallEvent{StatusCode: 200, Attempts: 1, Waited: s, Duration: 2 * s}, nil},
		"retries": {
			responses{reply(429, "", "Retry-After", "3"), reply(401, ""), reply(503, "", "Retry-After", "2"), okay}, within, "/v1/x",
			hk.CallEvent{StatusCode: 200, Attempts: 4, Waited: 7 * s, Duration: 11 * s}, nil,
		},
		"a refusal":   {responses{reply(404, "")}, within, "/v1/x", hk.CallEvent{StatusCode: 404, Attempts: 1, Waited: s, Duration: 2 * s}, hk.ErrNotFound},
		"no response": {responses{stall}, within, "/v1/x", hk.CallEvent{Attempts: 1, Waited: s, Duration: 20 * s}, context.DeadlineExceeded},
		"a bad path":  {responses{okay}, within, "/v1/../x", hk.CallEvent{}, hk.ErrInvalidRequest},
		"a cut sleep": {responses{reply(429, "", "Retry-After", "40")}, cancelledAfter, "/v1/x", hk.CallEvent{StatusCode: 429, Attempts: 1, Waited: 19 * s, Duration: 20 * s}, context.Canceled},
	} {
		virtual(t, name, func(t *testing.T) {
			var events recorder
			lh := connect(t, load.Delay(newScript(tc.responses...), s, s, 0), hk.WithJitter(0), events.option())
			err := lh.Do(tc.ctx(t, 20*s), "post", tc.path, nil, nil)
			matches(t, err, tc.err)
			want := tc.want
			if want.Method, want.Remaining, want.Err = "POST", lh.Remaining(), err; !errors.Is(err, hk.ErrInvalidRequest) {
				want.Route = tc.path
			}
			if got := recorded[hk.CallEvent](&events); len(got) != 1 || got[0] != want {
				t.Errorf("events = %+v\nwant %+v", got, want)
			}
		})
	}
	virtual(t, "every call in the queue counts its wait, and one that is refused counts too", func(t *testing.T) {
		var events recorder
		lh := connect(t, newScript(counted("600", "0"), okay), events.option())
		must(t, get(t.Context(), lh))
		time.Sleep(20 * s)
		matches(t, get(within(t, s), lh), hk.ErrWaitTooLong)
		crowd(t, lh, 30)

		got := recorded[hk.CallEvent](&events)
		equal(t, "events", len(got), 32)
		matches(t, got[1].Err, hk.ErrRateLimited)
		equal(t, "attempts of the refused", got[1].Attempts, 0)
		for _, e := range got[2:] {
			between(t, "Waited", e.Waited, 40*s, 41*s)
		}
	})
}

func TestCallEventRoute(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ base, path, param, want string }{
		{"", "/v1/pages?private=1", "", "/v1/pages"},
		{"", "/v1/pages/pg_42/links/7", "", "/v1/pages/{id}/links/{id}"},
		{"", "/v1/pages/v2", "", "/v1/pages/{id}"},
		{"", load.BaseURL + "/v1/pages/7?cursor=2", "", "/v1/pages/{id}"},
		{"", "/v1/pages/{page}/top10?private=1", "home", "/v1/pages/{page}/top10"},
		{"", load.BaseURL + "/v1/pages/{page}", "home", "/v1/pages/{page}"},
		{"/api", "v1/pages/7", "", "/api/v1/pages/{id}"},
		{"/api", "v1/pages/{page}", "home", "/api/v1/pages/{page}"},
	} {
		var opts []hk.CallOption
		if tc.param != "" {
			opts = append(opts, hk.PathParam("page", tc.param))
		}
		var events recorder
		c := hourly(t, newScript(okay), hk.WithBaseURL(load.BaseURL+tc.base), events.option())
		must(t, c.Do(t.Context(), "GET", tc.path, nil, nil, opts...))
		equal(t, "route of "+tc.path, recorded[hk.CallEvent](&events)[0].Route, tc.want)
	}
}

func TestSeenAtIsTheLastResponseOnTheLocalClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{0, 20 * time.Second, -20 * time.Second} {
		virtual(t, skew.String(), func(t *testing.T) {
			srv, rt := workspace(fake.LinkHarborConfig{})
			srv.SetSkew(skew)
			store := hk.WithStore(hk.NewMemoryStore())
			lh := connect(t, rt, store)
			for _, idle := range []time.Duration{10 * time.Second, 5 * time.Minute} {
				must(t, get(t.Context(), lh))
				time.Sleep(idle)
				equal(t, "age", time.Since(lh.Remaining().SeenAt), idle)
				r, err := connect(t, rt, store).LoadRemaining(t.Context())
				must(t, err)
				equal(t, "age in another client", time.Since(r.SeenAt), idle)
			}
		})
	}
}
