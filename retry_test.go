package harborkit_test

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func cutOff(status int) httpmock.Responder {
	return func(*http.Request) (*http.Response, error) {
		body := io.MultiReader(strings.NewReader(`{"it`), iotest.ErrReader(io.ErrUnexpectedEOF))
		return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
	}
}

func stall(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestRetryTable(t *testing.T) {
	t.Parallel()
	type responses = []httpmock.Responder
	type errs = []error
	type secs = []float64
	var (
		reset     = httpmock.NewErrorResponder(errors.New("connection reset"))
		refused   = httpmock.NewErrorResponder(&net.OpError{Op: "dial", Err: errors.New("refused")})
		untrusted = httpmock.NewErrorResponder(fmt.Errorf("middleware: %w", x509.UnknownAuthorityError{}))
		limited   = func(wait string) httpmock.Responder {
			return rig.Reply(429, `{"error":"rate_limited"}`, "Retry-After", wait)
		}
		busy       = rig.Reply(503, "", "Retry-After", "9")
		once       = []harborkit.CallOption{harborkit.AtMostOnce()}
		repeatable = []harborkit.CallOption{harborkit.Repeatable()}
	)
	for _, tc := range []struct {
		name, method string
		responses    responses
		opts         []harborkit.Option
		call         []harborkit.CallOption
		sentAt       secs
		is, isNot    errs
	}{
		{name: "429 waits Retry-After", responses: responses{limited("7"), rig.Okay}, sentAt: secs{0, 7}},
		{name: "429 takes a fraction", responses: responses{limited("1.5"), rig.Okay}, sentAt: secs{0, 1.5}},
		{name: "429 takes a repeated header", responses: responses{limited("3, 3"), rig.Okay}, sentAt: secs{0, 3}},
		{name: "429 with no wait at all still pauses", responses: responses{limited("0"), rig.Okay}, sentAt: secs{0, .5}},
		{name: "429 measures a date on the server's clock", sentAt: secs{0, 9}, responses: responses{
			rig.Reply(429, "", "Date", "Fri, 25 Dec 2026 10:00:00 GMT", "Retry-After", "Friday, 25-Dec-26 10:00:09 GMT"), rig.Okay,
		}},
		{name: "429 prefers the header", responses: responses{rig.Reply(429, `{"retry_after_sec":30}`, "Retry-After", "2"), rig.Okay}, sentAt: secs{0, 2}},
		{name: "429 reads retry_after_sec", responses: responses{rig.Reply(429, `{"retry_after_sec":11}`, "Retry-After", "soon"), rig.Okay}, sentAt: secs{0, 11}},
		{name: "429 reads retryAfter", responses: responses{rig.Reply(429, `{"retryAfter":1742}`), rig.Okay}, sentAt: secs{0, 1742}},
		{name: "429 does not double a given wait", responses: responses{limited("2")}, sentAt: secs{0, 2, 4, 6, 8}, is: errs{harborkit.ErrRateLimited}},
		{name: "429 doubles the fallback", responses: responses{rig.Reply(429, "")}, sentAt: secs{0, 5, 15, 35, 75}, is: errs{harborkit.ErrRateLimited}},
		{
			name: "429 fallback outlasts the count until a window has passed", opts: []harborkit.Option{harborkit.WithMaxRetries(1)},
			responses: responses{rig.Reply(429, "")}, sentAt: secs{0, 5, 15, 35, 75}, is: errs{harborkit.ErrRateLimited},
		},
		{name: "429 beyond the maximum is not slept", responses: responses{limited("86400")}, sentAt: secs{0}, is: errs{harborkit.ErrRateLimited, harborkit.ErrWaitTooLong}},
		{name: "429 that would overflow is not slept", responses: responses{limited("9223372037")}, sentAt: secs{0}, is: errs{harborkit.ErrWaitTooLong}},
		{name: "429 is retried at most once", method: "POST", call: once, responses: responses{limited("1"), rig.Okay}, sentAt: secs{0, 1}},
		{name: "no retries means none", opts: []harborkit.Option{harborkit.WithMaxRetries(0)}, responses: responses{rig.Reply(429, "")}, sentAt: secs{0}, is: errs{harborkit.ErrRateLimited}},

		{name: "5xx backs off", responses: responses{rig.Reply(500, "")}, sentAt: secs{0, .5, 1.5, 3.5, 7.5}, is: errs{harborkit.ErrServer}},
		{name: "5xx stops doubling at 30 s", opts: []harborkit.Option{harborkit.WithMaxRetries(8)}, responses: responses{rig.Reply(502, "<html>")},
			sentAt: secs{0, .5, 1.5, 3.5, 7.5, 15.5, 31.5, 61.5, 91.5}, is: errs{harborkit.ErrServer}},
		{name: "501 is a 5xx, and a PUT is resent", method: "PUT", responses: responses{rig.Reply(501, ""), rig.Okay}, sentAt: secs{0, .5}},
		{name: "5xx to a POST", method: "POST", responses: responses{rig.Reply(504, ""), rig.Okay}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown, harborkit.ErrServer}},
		{name: "5xx to a POST declared repeatable", method: "POST", call: repeatable, responses: responses{rig.Reply(504, ""), rig.Okay}, sentAt: secs{0, .5}},
		{name: "bare 503 to a PATCH", method: "PATCH", responses: responses{rig.Reply(503, ""), rig.Okay}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown}},
		{name: "500 that names a wait", method: "POST", responses: responses{rig.Reply(500, "", "Retry-After", "2"), rig.Okay}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown}},
		{name: "503 that names a wait", method: "POST", responses: responses{busy}, sentAt: secs{0, 9, 18, 27, 36}, is: errs{harborkit.ErrServer}, isNot: errs{harborkit.ErrOutcomeUnknown}},
		{name: "503 that names a wait, at most once", method: "POST", call: once, responses: responses{busy, rig.Okay}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown}},
		{name: "5xx to a PUT without end", method: "PUT", responses: responses{rig.Reply(502, "")}, sentAt: secs{0, .5, 1.5, 3.5, 7.5}, is: errs{harborkit.ErrServer}, isNot: errs{harborkit.ErrOutcomeUnknown}},
		{name: "5xx, then a refusal", method: "PUT", responses: responses{rig.Reply(502, ""), rig.Reply(422, "")}, sentAt: secs{0, .5}, is: errs{harborkit.ErrOutcomeUnknown, harborkit.ErrValidation}},
		{name: "lost, then a long 429", method: "PUT", responses: responses{reset, limited("86400")}, sentAt: secs{0, .5}, is: errs{harborkit.ErrOutcomeUnknown, harborkit.ErrWaitTooLong}},
		{name: "5xx to a read, then a refusal", responses: responses{rig.Reply(502, ""), rig.Reply(404, "")}, sentAt: secs{0, .5}, is: errs{harborkit.ErrNotFound}, isNot: errs{harborkit.ErrOutcomeUnknown}},
		{name: "5xx to a DELETE, then a 404", method: "DELETE", responses: responses{rig.Reply(502, ""), rig.Reply(404, "")}, sentAt: secs{0, .5}},
		{name: "a DELETE turned away, then a 404", method: "DELETE", responses: responses{busy, rig.Reply(404, "")}, sentAt: secs{0, 9}, is: errs{harborkit.ErrNotFound}, isNot: errs{harborkit.ErrOutcomeUnknown}},
		{name: "a redirect of a POST", method: "POST", responses: responses{rig.Reply(303, "")}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown}},
		{name: "5xx obeys a longer Retry-After", responses: responses{rig.Reply(500, "", "Retry-After", "20"), rig.Reply(500, "", "Retry-After", "0"), rig.Okay}, sentAt: secs{0, 20, 21}},
		{name: "5xx still backs off after a long wait", responses: responses{rig.Reply(500, ""), limited("1800"), rig.Reply(500, ""), rig.Okay}, sentAt: secs{0, .5, 1800.5, 1801.5}},
		{
			name: "429s and failures are counted apart", opts: []harborkit.Option{harborkit.WithMaxRetries(1)},
			responses: responses{limited("1"), rig.Reply(503, ""), rig.Okay}, sentAt: secs{0, 1, 1.5},
		},
		{name: "5xx at most once", method: "PUT", call: once, responses: responses{rig.Reply(503, "")}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown, harborkit.ErrServer}},

		{name: "lost GET", responses: responses{reset}, sentAt: secs{0, .5, 1.5, 3.5, 7.5}, is: errs{harborkit.ErrNetwork}, isNot: errs{harborkit.ErrOutcomeUnknown}},
		{name: "lost DELETE", method: "DELETE", responses: responses{reset, rig.Okay}, sentAt: secs{0, .5}},
		{name: "lost POST", method: "POST", responses: responses{reset}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown, harborkit.ErrNetwork}},
		{name: "lost PATCH declared repeatable", method: "PATCH", call: repeatable, responses: responses{reset, rig.Okay}, sentAt: secs{0, .5}},
		{name: "lost GET at most once", call: once, responses: responses{reset, rig.Okay}, sentAt: secs{0, .5}},
		{name: "POST that was never sent", method: "POST", call: once, responses: responses{refused, rig.Okay}, sentAt: secs{0, .5}},
		{name: "stalled GET", responses: responses{stall, rig.Okay}, sentAt: secs{0, 30.5}},
		{name: "stalled POST", method: "POST", responses: responses{stall}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown}, isNot: errs{context.DeadlineExceeded, context.Canceled}},
		{name: "cut-off GET", responses: responses{cutOff(200), rig.Okay}, sentAt: secs{0, .5}},
		{name: "cut-off POST", method: "POST", responses: responses{cutOff(201)}, sentAt: secs{0}, is: errs{harborkit.ErrOutcomeUnknown, harborkit.ErrBadResponse}},
		{name: "cut-off 404 is a 404", responses: responses{cutOff(404)}, sentAt: secs{0}, is: errs{harborkit.ErrNotFound}},
		{name: "bad certificate", method: "POST", responses: responses{untrusted}, sentAt: secs{0}, is: errs{harborkit.ErrNetwork}, isNot: errs{harborkit.ErrOutcomeUnknown}},
		{name: "unusable 2xx", method: "POST", responses: responses{rig.Reply(201, "<html>")}, sentAt: secs{0}, is: errs{harborkit.ErrBadResponse}, isNot: errs{harborkit.ErrOutcomeUnknown}},

		{name: "401 renews the token", method: "POST", call: once, responses: responses{rig.Reply(401, ""), rig.Okay}, sentAt: secs{0, 0}},
		{name: "a second 401 is final", responses: responses{rig.Reply(401, "")}, sentAt: secs{0, 0}, is: errs{harborkit.ErrUnauthorized}},
		{name: "locked under 429", responses: responses{rig.Reply(429, `{"error":"api_key_locked"}`)}, sentAt: secs{0}, is: errs{harborkit.ErrKeyLocked}, isNot: errs{harborkit.ErrRateLimited}},
		{name: "locked under 401", responses: responses{rig.Reply(401, `{"error":"api_key_locked"}`)}, sentAt: secs{0}, is: errs{harborkit.ErrKeyLocked}},
		{name: "locked under 503", responses: responses{rig.Reply(503, `{"error":"api_key_locked"}`)}, sentAt: secs{0}, is: errs{harborkit.ErrKeyLocked}},
	} {
		rig.Virtual(t, tc.name, func(t *testing.T) {
			s := rig.NewScript(tc.responses...)
			lh := rig.Connect(t, s, append(tc.opts, harborkit.WithJitter(0))...)
			err := lh.Do(t.Context(), cmp.Or(tc.method, "GET"), "/v1/things", nil, new(struct{}), tc.call...)
			if tc.is == nil {
				expect.NoError(t, err)
			}
			expect.Is(t, err, tc.is...)
			expect.IsNot(t, err, tc.isNot...)
			var got secs
			for _, d := range s.Times() {
				got = append(got, d.Seconds())
			}
			if !slices.Equal(got, tc.sentAt) {
				t.Errorf("sent at %v s, want %v", got, tc.sentAt)
			}
		})
	}
}

func TestOtherStatusesAreNeverRetriedOrFollowed(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 302, 303, 307, 308, 400, 403, 404, 408, 409, 413, 422, 425} {
		rig.Virtual(t, fmt.Sprint(status), func(t *testing.T) {
			s := rig.NewScript(rig.Reply(status, "", "Location", "https://elsewhere.test/", "Retry-After", "1"), rig.Okay)
			err := rig.Connect(t, s).Do(t.Context(), "POST", "/v1/things", struct{}{}, nil)
			expect.Equal(t, "status", expect.APIError(t, err).StatusCode, status)
			expect.Equal(t, "requests", len(s.Times()), 1)
		})
	}
}

func TestJitter(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name        string
		response    httpmock.Responder
		opts        []harborkit.Option
		least, most time.Duration
	}{
		{"only lengthens a 429's wait", rig.Reply(429, "", "Retry-After", "10"), nil, 10 * time.Second, 12 * time.Second},
		{"varies a backoff", rig.Reply(500, ""), nil, 250 * time.Millisecond, 750 * time.Millisecond},
		{"respects the longest backoff", rig.Reply(500, ""), []harborkit.Option{harborkit.WithBackoff(time.Second, time.Second)}, 500 * time.Millisecond, time.Second},
	} {
		rig.Virtual(t, tc.name, func(t *testing.T) {
			waits := map[time.Duration]bool{}
			for range 40 {
				s := rig.NewScript(tc.response, rig.Okay)
				expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, s, tc.opts...)))
				expect.Between(t, "wait", s.Times()[1], tc.least, tc.most)
				waits[s.Times()[1]] = true
			}
			if len(waits) < 2 {
				t.Error("every wait was the same")
			}
		})
	}
}

func TestWaitsAndContexts(t *testing.T) {
	t.Parallel()
	limited := rig.Reply(429, `{"error":"rate_limited"}`, "Retry-After", "40")
	rig.Virtual(t, "a wait past the deadline returns at once with the cause and the wait", func(t *testing.T) {
		s := rig.NewScript(limited)
		err := rig.Get(rig.Within(t, 39*time.Second), rig.Connect(t, s))
		expect.Is(t, err, harborkit.ErrWaitTooLong, harborkit.ErrRateLimited)
		expect.Equal(t, "RetryAfter", expect.APIError(t, err).RetryAfter, 40*time.Second)
		expect.Equal(t, "elapsed", time.Since(s.Start), 0)
	})
	rig.Virtual(t, "jitter never costs a call its deadline", func(t *testing.T) {
		expect.NoError(t, rig.Get(rig.Within(t, 40*time.Second+time.Millisecond), rig.Connect(t, rig.NewScript(limited, rig.Okay))))
	})
	rig.Virtual(t, "cancelling a sleep keeps the cause and the last error", func(t *testing.T) {
		s, reason := rig.NewScript(limited), errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(reason) })
		err := rig.Connect(t, s).Do(ctx, "POST", "/v1/things", nil, nil)
		expect.Is(t, err, context.Canceled, reason, harborkit.ErrRateLimited)
		expect.IsNot(t, err, harborkit.ErrOutcomeUnknown)
		expect.Equal(t, "elapsed", time.Since(s.Start), time.Second)
	})
	rig.Virtual(t, "a POST cancelled after sending has an unknown outcome", func(t *testing.T) {
		err := rig.Connect(t, rig.NewScript(stall)).Do(rig.CancelledAfter(t, time.Second), "POST", "/v1/things", nil, nil)
		expect.Is(t, err, harborkit.ErrOutcomeUnknown, context.Canceled)
	})
	rig.Virtual(t, "a GET cancelled after sending is only cancelled", func(t *testing.T) {
		err := rig.Get(rig.CancelledAfter(t, time.Second), rig.Connect(t, rig.NewScript(stall)))
		expect.Is(t, err, context.Canceled)
		expect.IsNot(t, err, harborkit.ErrOutcomeUnknown, harborkit.ErrNetwork)
	})
	rig.Virtual(t, "an ended context sends nothing", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		expect.Is(t, rig.Get(rig.Within(t, 0), rig.Connect(t, s)), context.DeadlineExceeded)
		expect.Equal(t, "requests", s.GetTotalCallCount(), 0)
	})
	rig.Virtual(t, "the fallback tries for a whole rolling hour", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(429, `{"error":"Rate limit exceeded"}`))
		expect.Is(t, rig.Get(t.Context(), rig.Hourly(t, s, harborkit.WithJitter(0))), harborkit.ErrRateLimited)
		expect.Equal(t, "requests", len(s.Times()), 7)
		expect.Equal(t, "elapsed", time.Since(s.Start), 63*time.Minute)
	})
	rig.Virtual(t, "a crowd doubles the fallback together", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(429, ""), rig.Reply(429, ""), rig.Reply(429, ""), rig.Okay)
		rig.Crowd(t, rig.Hourly(t, s, harborkit.WithJitter(0)), 10)
		expect.Equal(t, "first success", s.Times()[3], 7*time.Minute)
	})
	rig.Virtual(t, "so do calls that follow one another", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(429, ""))
		lh := rig.Connect(t, s, harborkit.WithMaxRetries(0))
		rig.Work(1, 3, func() { expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrRateLimited) })
		expect.Equal(t, "sent at", fmt.Sprint(s.Times()), "[0s 5s 15s]")
	})
	rig.Virtual(t, "and one call does while others succeed", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		s.RegisterResponder("GET", "/refused", rig.Reply(429, ""))
		lh := rig.Connect(t, s, harborkit.WithJitter(0))
		var waits []time.Duration
		ctx := harborkit.ContextWithObserver(t.Context(), harborkit.Observer{Event: func(e harborkit.Event) {
			if e, ok := e.(harborkit.RetryEvent); ok {
				waits = append(waits, e.Wait)
				expect.NoError(t, rig.Get(t.Context(), lh))
			}
		}})
		expect.Is(t, lh.Do(ctx, "GET", "/refused", nil, nil), harborkit.ErrRateLimited)
		expect.Equal(t, "waits", fmt.Sprint(waits), "[5s 10s 20s 40s]")
	})
	rig.Virtual(t, "a cancelled call announces no retry", func(t *testing.T) {
		var events rig.Recorder
		ctx, cancel := context.WithCancel(t.Context())
		expect.Is(t, rig.Get(ctx, rig.Hourly(t, rig.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			cancel()
			return rig.Reply(503, "")(r)
		}), events.Option())), context.Canceled, harborkit.ErrServer)
		expect.Equal(t, "retries", len(rig.Recorded[harborkit.RetryEvent](&events)), 0)
	})
	rig.Virtual(t, "a body that Decode finds cut off is a lost response", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		_, err := rig.Hourly(t, s).Send(t.Context(), harborkit.Request{Decode: func(*harborkit.Response) error { return io.ErrUnexpectedEOF }})
		expect.Is(t, err, harborkit.ErrNetwork)
		expect.Equal(t, "requests", len(s.Times()), 5)
	})
	rig.Virtual(t, "in a rolling hour, others' successes give a call no more retries", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		s.RegisterResponder("GET", "/refused", rig.Reply(429, "", "Retry-After", "10"))
		c := rig.Hourly(t, s, harborkit.WithMaxRetries(2))
		ctx := harborkit.ContextWithObserver(rig.Within(t, 5*time.Minute), harborkit.Observer{BeforeSend: func(harborkit.Attempt) error { return rig.Get(t.Context(), c) }})
		expect.Is(t, c.Do(ctx, "GET", "/refused", nil, nil), harborkit.ErrRateLimited)
		expect.Equal(t, "attempts", s.GetCallCountInfo()["GET /refused"], 3)
	})
	rig.Virtual(t, "a 401 to a plain key is final", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(401, ""))
		expect.Is(t, rig.Get(t.Context(), rig.Hourly(t, s)), harborkit.ErrUnauthorized)
		expect.Equal(t, "requests", len(s.Times()), 1)
	})
}

func TestAWriteThatIsRedirectedWasNotApplied(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]callctx.Effect{
		301: callctx.NotApplied, 307: callctx.NotApplied, 308: callctx.NotApplied, 302: callctx.MaybeApplied, 303: callctx.MaybeApplied,
	} {
		rig.Virtual(t, fmt.Sprint(status), func(t *testing.T) {
			var effect callctx.Effect
			ctx := callctx.WithHooks(t.Context(), callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
				return func(r callctx.Result) { effect = r.Effect }, nil
			}})
			s := rig.NewScript(rig.Reply(status, `{"message":"Moved."}`, "Location", "/links/?private=1"), rig.Okay)
			_, err := harborkit.NewCollection[link](rig.Connect(t, s), linkRoutes).Create(ctx, shopLink)
			expect.Equal(t, "effect", effect, want)
			expect.Equal(t, "unknown", errors.Is(err, harborkit.ErrOutcomeUnknown), want == callctx.MaybeApplied)
			expect.Equal(t, "it looked", len(s.Times()) > 1, want == callctx.MaybeApplied)
			expect.Mentions(t, err, "Moved.", "points to /links/,")
		})
	}
}
