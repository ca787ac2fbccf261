package harborkit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func TestEvents(t *testing.T) {
	t.Parallel()
	rig.Virtual(t, "the hook hears the whole call", func(t *testing.T) {
		var got []string
		lh := rig.Connect(t, rig.NewScript(rig.Reply(429, "", "Retry-After", "3"), rig.Reply(500, ""), rig.Okay), harborkit.WithJitter(0),
			harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
				switch e := e.(type) {
				case harborkit.AttemptEvent:
					got = append(got, fmt.Sprint("attempt ", e.Number, " ", e.Path, " ", e.StatusCode))
				case harborkit.WaitEvent:
					got = append(got, fmt.Sprint("wait ", e.Reason, " ", e.Duration))
				case harborkit.RetryEvent:
					got = append(got, fmt.Sprint("retry ", e.Wait))
				case harborkit.TokenEvent:
					got = append(got, fmt.Sprint("token ", e.Lifetime))
				}
			}))
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "events", strings.Join(got, "; "), "attempt 1 /v1/token 200; token 15m0s; "+
			"attempt 1 /v1/pages 429; retry 3s; wait rate_limited 3s; "+
			"attempt 2 /v1/pages 500; retry 500ms; wait backoff 500ms; attempt 3 /v1/pages 200")
	})

	observe := func(ctx context.Context, log *[]string, name string, stop error) context.Context {
		return harborkit.ContextWithObserver(ctx, harborkit.Observer{
			BeforeSend: func(a harborkit.Attempt) error {
				*log = append(*log, fmt.Sprint(name, "send ", a.Number))
				return stop
			},
			NotApplied: func(a harborkit.Attempt) { *log = append(*log, fmt.Sprint(name, "void ", a.Number)) },
		})
	}
	rig.Virtual(t, "an observer hears which attempts had no effect", func(t *testing.T) {
		var log []string
		s := rig.NewScript(rig.Reply(429, "", "Retry-After", "1"), rig.Reply(401, ""), rig.Reply(500, ""), httpmock.NewErrorResponder(errors.New("reset")), rig.Okay)
		expect.NoError(t, rig.Get(observe(t.Context(), &log, "", nil), rig.Connect(t, s)))
		expect.Equal(t, "log", strings.Join(log, "; "), "send 1; void 1; send 2; void 2; send 3; send 4; send 5")
	})
	rig.Virtual(t, "an observer can stop an attempt, which frees its permit", func(t *testing.T) {
		var log []string
		s, stop := rig.NewScript(rig.Okay), errors.New("not now")
		lh := rig.Connect(t, s)
		expect.Is(t, rig.Get(observe(observe(t.Context(), &log, "outer ", stop), &log, "inner ", nil), lh), stop)
		expect.Equal(t, "log", strings.Join(log, "; "), "inner send 1; outer send 1; inner void 1")
		expect.Equal(t, "requests", len(s.Times()), 0)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "elapsed", time.Since(s.Start), 0)
	})
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))
		echo := rig.Reply(401, fmt.Sprintf(`{"message":"bad %s","details":["%s"]}`, rig.MockToken, fake.KeySecret))
		lh := rig.Connect(t, rig.NewScript(echo), harborkit.WithLogger(logger))
		err := rig.Get(t.Context(), lh)
		synctest.Wait() // fmt reads the client's fields without its locks, so the exchange must be over.
		cred := harborkit.BearerKey(fake.KeySecret)

		for _, v := range []any{lh, *lh, lh.Client, *lh.Client, lh.Pages, *lh.Pages, cred, harborkit.Service{Credential: cred}, err, *expect.APIError(t, err)} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
				fmt.Fprintf(&out, verb+"\n", v)
			}
			logger.Info("value", "v", v)
		}
		for _, secret := range []string{rig.MockToken, fake.KeySecret} {
			if strings.Contains(out.String(), secret) {
				t.Errorf("%q was printed", secret)
			}
		}
		for _, want := range []string{"token refreshed", "status=401", "bad [redacted]"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%q was not printed", want)
			}
		}
	})
}

func TestHooksAddUpAndMayCloseTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first, second rig.Recorder
		var lh *harborkit.LinkHarbor
		var once sync.Once
		lh, _ = harbortest.LinkHarbor(t, first.Option(), second.Option(), harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
			if _, ok := e.(harborkit.TokenEvent); ok {
				once.Do(lh.Close)
			}
		}))
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.Equal(t, "calls heard", len(rig.Recorded[harborkit.CallEvent](&first))+len(rig.Recorded[harborkit.CallEvent](&second)), 2)
	})
}

func TestCallEventComesOnceWithTheCost(t *testing.T) {
	t.Parallel()
	type responses = []httpmock.Responder
	const s = time.Second
	for name, tc := range map[string]struct {
		responses responses
		ctx       func(*testing.T, time.Duration) context.Context // given 20 s
		path      string
		want      harborkit.CallEvent // each exchange and response takes a second
		err       error
	}{
		"a success": {responses{rig.Counted("600", "7")}, rig.Within, "/v1/x", harborkit.CallEvent{StatusCode: 200, Attempts: 1, Waited: s, Duration: 2 * s}, nil},
		"retries": {
			responses{rig.Reply(429, "", "Retry-After", "3"), rig.Reply(401, ""), rig.Reply(503, "", "Retry-After", "2"), rig.Okay}, rig.Within, "/v1/x",
			harborkit.CallEvent{StatusCode: 200, Attempts: 4, Waited: 7 * s, Duration: 11 * s}, nil,
		},
		"a refusal":   {responses{rig.Reply(404, "")}, rig.Within, "/v1/x", harborkit.CallEvent{StatusCode: 404, Attempts: 1, Waited: s, Duration: 2 * s}, harborkit.ErrNotFound},
		"no response": {responses{stall}, rig.Within, "/v1/x", harborkit.CallEvent{Attempts: 1, Waited: s, Duration: 20 * s}, context.DeadlineExceeded},
		"a bad path":  {responses{rig.Okay}, rig.Within, "/v1/../x", harborkit.CallEvent{}, harborkit.ErrInvalidRequest},
		"a cut sleep": {responses{rig.Reply(429, "", "Retry-After", "40")}, rig.CancelledAfter, "/v1/x", harborkit.CallEvent{StatusCode: 429, Attempts: 1, Waited: 19 * s, Duration: 20 * s}, context.Canceled},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			var events rig.Recorder
			lh := rig.Connect(t, load.Delay(rig.NewScript(tc.responses...), s, s, 0), harborkit.WithJitter(0), events.Option())
			err := lh.Do(tc.ctx(t, 20*s), "post", tc.path, nil, nil)
			expect.Is(t, err, tc.err)
			want := tc.want
			want.Method = "POST"
			want.Remaining = lh.Remaining()
			want.Err = err
			if !errors.Is(err, harborkit.ErrInvalidRequest) {
				want.Route = tc.path
			}
			if got := rig.Recorded[harborkit.CallEvent](&events); len(got) != 1 || got[0] != want {
				t.Errorf("events = %+v\nwant %+v", got, want)
			}
		})
	}
	rig.Virtual(t, "every call in the queue counts its wait, and one that is refused counts too", func(t *testing.T) {
		var events rig.Recorder
		lh := rig.Connect(t, rig.NewScript(rig.Counted("600", "0"), rig.Okay), events.Option())
		expect.NoError(t, rig.Get(t.Context(), lh))
		time.Sleep(20 * s)
		expect.Is(t, rig.Get(rig.Within(t, s), lh), harborkit.ErrWaitTooLong)
		rig.Crowd(t, lh, 30)

		got := rig.Recorded[harborkit.CallEvent](&events)
		expect.Equal(t, "events", len(got), 32)
		expect.Is(t, got[1].Err, harborkit.ErrRateLimited)
		expect.Equal(t, "attempts of the refused", got[1].Attempts, 0)
		for _, e := range got[2:] {
			expect.Between(t, "Waited", e.Waited, 40*s, 41*s)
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
		var opts []harborkit.CallOption
		if tc.param != "" {
			opts = append(opts, harborkit.PathParam("page", tc.param))
		}
		var events rig.Recorder
		c := rig.Hourly(t, rig.NewScript(rig.Okay), harborkit.WithBaseURL(load.BaseURL+tc.base), events.Option())
		expect.NoError(t, c.Do(t.Context(), "GET", tc.path, nil, nil, opts...))
		expect.Equal(t, "route of "+tc.path, rig.Recorded[harborkit.CallEvent](&events)[0].Route, tc.want)
	}
}

func TestSeenAtIsTheLastResponseOnTheLocalClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{0, 20 * time.Second, -20 * time.Second} {
		rig.Virtual(t, skew.String(), func(t *testing.T) {
			srv, rt := rig.Workspace(fake.LinkHarborConfig{})
			srv.SetSkew(skew)
			store := harborkit.WithStore(harborkit.NewMemoryStore())
			lh := rig.Connect(t, rt, store)
			for _, idle := range []time.Duration{10 * time.Second, 5 * time.Minute} {
				expect.NoError(t, rig.Get(t.Context(), lh))
				time.Sleep(idle)
				expect.Equal(t, "age", time.Since(lh.Remaining().SeenAt), idle)
				r, err := rig.Connect(t, rt, store).LoadRemaining(t.Context())
				expect.NoError(t, err)
				expect.Equal(t, "age in another client", time.Since(r.SeenAt), idle)
			}
		})
	}
}
