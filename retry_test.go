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

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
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
			return reply(429, `{"error":"rate_limited"}`, "Retry-After", wait)
		}
		busy       = reply(503, "", "Retry-After", "9")
		once       = []hk.CallOption{hk.AtMostOnce()}
		repeatable = []hk.CallOption{hk.Repeatable()}
	)
	for _, tc := range []struct {
		name, method string
		responses    responses
		opts         []hk.Option
		call         []hk.CallOption
		sentAt       secs
		is, isNot    errs
	}{
		{name: "429 waits Retry-After", responses: responses{limited("7"), okay}, sentAt: secs{0, 7}},
		{name: "429 takes a fraction", responses: responses{limited("1.5"), okay}, sentAt: secs{0, 1.5}},
		{name: "429 takes a repeated header", responses: responses{limited("3, 3"), okay}, sentAt: secs{0, 3}},
		{name: "429 with no wait at all still pauses", responses: responses{limited("0"), okay}, sentAt: secs{0, .5}},
		{name: "429 measures a date on the server's clock", sentAt: secs{0, 9}, responses: responses{
			reply(429, "", "Date", "Fri, 25 Dec 2026 10:00:00 GMT", "Retry-After", "Friday, 25-Dec-26 10:00:09 GMT"), okay,
		}},
		{name: "429 prefers the header", responses: responses{reply(429, `{"retry_after_sec":30}`, "Retry-After", "2"), okay}, sentAt: secs{0, 2}},
		{name: "429 reads retry_after_sec", responses: responses{reply(429, `{"retry_after_sec":11}`, "Retry-After", "soon"), okay}, sentAt: secs{0, 11}},
		{name: "429 reads retryAfter", responses: responses{reply(429, `{"retryAfter":1742}`), okay}, sentAt: secs{0, 1742}},
		{name: "429 does not double a given wait", responses: responses{limited("2")}, sentAt: secs{0, 2, 4, 6, 8}, is: errs{hk.ErrRateLimited}},
		{name: "429 doubles the fallback", responses: responses{reply(429, "")}, sentAt: secs{0, 5, 15, 35, 75}, is: errs{hk.ErrRateLimited}},
		{
			name: "429 fallback outlasts the count until a window has passed", opts: []hk.Option{hk.WithMaxRetries(1)},
			responses: responses{reply(429, "")}, sentAt: secs{0, 5, 15, 35, 75}, is: errs{hk.ErrRateLimited},
		},
		{name: "429 beyond the maximum is not slept", responses: responses{limited("86400")}, sentAt: secs{0}, is: errs{hk.ErrRateLimited, hk.ErrWaitTooLong}},
		{name: "429 that would overflow is not slept", responses: responses{limited("9223372037")}, sentAt: secs{0}, is: errs{hk.ErrWaitTooLong}},
		{name: "429 is retried at most once", method: "POST", call: once, responses: responses{limited("1"), okay}, sentAt: secs{0, 1}},
		{name: "no retries means none", opts: []hk.Option{hk.WithMaxRetries(0)}, responses: responses{reply(429, "")}, sentAt: secs{0}, is: errs{hk.ErrRateLimited}},

		{name: "5xx backs off", responses: responses{reply(500, "")}, sentAt: secs{0, .5, 1.5, 3.5, 7.5}, is: errs{hk.ErrServer}},
		{name: "5xx stops doubling at 30 s", opts: []hk.Option{hk.WithMaxRetries(8)}, responses: responses{reply(502, "<html>")},
			sentAt: secs{0, .5, 1.5, 3.5, 7.5, 15.5, 31.5, 61.5, 91.5}, is: errs{hk.ErrServer}},
		{name: "501 is a 5xx, and a PUT is resent", method: "PUT", responses: responses{reply(501, ""), okay}, sentAt: secs{0, .5}},
		{name: "5xx to a POST", method: "POST", responses: responses{reply(504, ""), okay}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown, hk.ErrServer}},
		{name: "5xx to a POST declared repeatable", method: "POST", call: repeatable, responses: responses{reply(504, ""), okay}, sentAt: secs{0, .5}},
		{name: "bare 503 to a PATCH", method: "PATCH", responses: responses{reply(503, ""), okay}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown}},
		{name: "500 that names a wait", method: "POST", responses: responses{reply(500, "", "Retry-After", "2"), okay}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown}},
		{name: "503 that names a wait", method: "POST", responses: responses{busy}, sentAt: secs{0, 9, 18, 27, 36}, is: errs{hk.ErrServer}, isNot: errs{hk.ErrOutcomeUnknown}},
		{name: "503 that names a wait, at most once", method: "POST", call: once, responses: responses{busy, okay}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown}},
		{name: "5xx to a PUT without end", method: "PUT", responses: responses{reply(502, "")}, sentAt: secs{0, .5, 1.5, 3.5, 7.5}, is: errs{hk.ErrServer}, isNot: errs{hk.ErrOutcomeUnknown}},
		{name: "5xx, then a refusal", method: "PUT", responses: responses{reply(502, ""), reply(422, "")}, sentAt: secs{0, .5}, is: errs{hk.ErrOutcomeUnknown, hk.ErrValidation}},
		{name: "lost, then a long 429", method: "PUT", responses: responses{reset, limited("86400")}, sentAt: secs{0, .5}, is: errs{hk.ErrOutcomeUnknown, hk.ErrWaitTooLong}},
		{name: "5xx to a read, then a refusal", responses: responses{reply(502, ""), reply(404, "")}, sentAt: secs{0, .5}, is: errs{hk.ErrNotFound}, isNot: errs{hk.ErrOutcomeUnknown}},
		{name: "5xx to a DELETE, then a 404", method: "DELETE", responses: responses{reply(502, ""), reply(404, "")}, sentAt: secs{0, .5}},
		{name: "a DELETE turned away, then a 404", method: "DELETE", responses: responses{busy, reply(404, "")}, sentAt: secs{0, 9}, is: errs{hk.ErrNotFound}, isNot: errs{hk.ErrOutcomeUnknown}},
		{name: "a redirect of a POST", method: "POST", responses: responses{reply(303, "")}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown}},
		{name: "5xx obeys a longer Retry-After", responses: responses{reply(500, "", "Retry-After", "20"), reply(500, "", "Retry-After", "0"), okay}, sentAt: secs{0, 20, 21}},
		{name: "5xx still backs off after a long wait", responses: responses{reply(500, ""), limited("1800"), reply(500, ""), okay}, sentAt: secs{0, .5, 1800.5, 1801.5}},
		{
			name: "429s and failures are counted apart", opts: []hk.Option{hk.WithMaxRetries(1)},
			responses: responses{limited("1"), reply(503, ""), okay}, sentAt: secs{0, 1, 1.5},
		},
		{name: "5xx at most once", method: "PUT", call: once, responses: responses{reply(503, "")}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown, hk.ErrServer}},

		{name: "lost GET", responses: responses{reset}, sentAt: secs{0, .5, 1.5, 3.5, 7.5}, is: errs{hk.ErrNetwork}, isNot: errs{hk.ErrOutcomeUnknown}},
		{name: "lost DELETE", method: "DELETE", responses: responses{reset, okay}, sentAt: secs{0, .5}},
		{name: "lost POST", method: "POST", responses: responses{reset}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown, hk.ErrNetwork}},
		{name: "lost PATCH declared repeatable", method: "PATCH", call: repeatable, responses: responses{reset, okay}, sentAt: secs{0, .5}},
		{name: "lost GET at most once", call: once, responses: responses{reset, okay}, sentAt: secs{0, .5}},
		{name: "POST that was never sent", method: "POST", call: once, responses: responses{refused, okay}, sentAt: secs{0, .5}},
		{name: "stalled GET", responses: responses{stall, okay}, sentAt: secs{0, 30.5}},
		{name: "stalled POST", method: "POST", responses: responses{stall}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown}, isNot: errs{context.DeadlineExceeded, context.Canceled}},
		{name: "cut-off GET", responses: responses{cutOff(200), okay}, sentAt: secs{0, .5}},
		{name: "cut-off POST", method: "POST", responses: responses{cutOff(201)}, sentAt: secs{0}, is: errs{hk.ErrOutcomeUnknown, hk.ErrBadResponse}},
		{name: "cut-off 404 is a 404", responses: responses{cutOff(404)}, sentAt: secs{0}, is: errs{hk.ErrNotFound}},
		{name: "bad certificate", method: "POST", responses: responses{untrusted}, sentAt: secs{0}, is: errs{hk.ErrNetwork}, isNot: errs{hk.ErrOutcomeUnknown}},
		{name: "unusable 2xx", method: "POST", responses: responses{reply(201, "<html>")}, sentAt: secs{0}, is: errs{hk.ErrBadResponse}, isNot: errs{hk.ErrOutcomeUnknown}},

		{name: "401 renews the token", method: "POST", call: once, responses: responses{reply(401, ""), okay}, sentAt: secs{0, 0}},
		{name: "a second 401 is final", responses: responses{reply(401, "")}, sentAt: secs{0, 0}, is: errs{hk.ErrUnauthorized}},
		{name: "locked under 429", responses: responses{reply(429, `{"error":"api_key_locked"}`)}, sentAt: secs{0}, is: errs{hk.ErrKeyLocked}, isNot: errs{hk.ErrRateLimited}},
		{name: "locked under 401", responses: responses{reply(401, `{"error":"api_key_locked"}`)}, sentAt: secs{0}, is: errs{hk.ErrKeyLocked}},
		{name: "locked under 503", responses: responses{reply(503, `{"error":"api_key_locked"}`)}, sentAt: secs{0}, is: errs{hk.ErrKeyLocked}},
	} {
		virtual(t, tc.name, func(t *testing.T) {
			s := newScript(tc.responses...)
			lh := connect(t, s, append(tc.opts, hk.WithJitter(0))...)
			err := lh.Do(t.Context(), cmp.Or(tc.method, "GET"), "/v1/things", nil, new(struct{}), tc.call...)
			if tc.is == nil {
				must(t, err)
			}
			matches(t, err, tc.is...)
			matchesNone(t, err, tc.isNot...)
			var got secs
			for _, d := range s.times() {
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
		virtual(t, fmt.Sprint(status), func(t *testing.T) {
			s := newScript(reply(status, "", "Location", "https://elsewhere.test/", "Retry-After", "1"), okay)
			err := connect(t, s).Do(t.Context(), "POST", "/v1/things", struct{}{}, nil)
			equal(t, "status", asAPIError(t, err).StatusCode, status)
			equal(t, "requests", len(s.times()), 1)
		})
	}
}

func TestJitter(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name        string
		response    httpmock.Responder
		opts        []hk.Option
		least, most time.Duration
	}{
		{"only lengthens a 429's wait", reply(429, "", "Retry-After", "10"), nil, 10 * time.Second, 12 * time.Second},
		{"varies a backoff", reply(500, ""), nil, 250 * time.Millisecond, 750 * time.Millisecond},
		{"respects the longest backoff", reply(500, ""), []hk.Option{hk.WithBackoff(time.Second, time.Second)}, 500 * time.Millisecond, time.Second},
	} {
		virtual(t, tc.name, func(t *testing.T) {
			waits := map[time.Duration]bool{}
			for range 40 {
				s := newScript(tc.response, okay)
				must(t, get(t.Context(), connect(t, s, tc.opts...)))
				between(t, "wait", s.times()[1], tc.least, tc.most)
				waits[s.times()[1]] = true
			}
			if len(waits) < 2 {
				t.Error("every wait was the same")
			}
		})
	}
}

func TestWaitsAndContexts(t *testing.T) {
	t.Parallel()
	limited := reply(429, `{"error":"rate_limited"}`, "Retry-After", "40")
	virtual(t, "a wait past the deadline returns at once with the cause and the wait", func(t *testing.T) {
		s := newScript(limited)
		err := get(within(t, 39*time.Second), connect(t, s))
		matches(t, err, hk.ErrWaitTooLong, hk.ErrRateLimited)
		equal(t, "RetryAfter", asAPIError(t, err).RetryAfter, 40*time.Second)
		equal(t, "elapsed", time.Since(s.start), 0)
	})
	virtual(t, "jitter never costs a call its deadline", func(t *testing.T) {
		must(t, get(within(t, 40*time.Second+time.Millisecond), connect(t, newScript(limited, okay))))
	})
	virtual(t, "cancelling a sleep keeps the cause and the last error", func(t *testing.T) {
		s, reason := newScript(limited), errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(reason) })
		err := connect(t, s).Do(ctx, "POST", "/v1/things", nil, nil)
		matches(t, err, context.Canceled, reason, hk.ErrRateLimited)
		matchesNone(t, err, hk.ErrOutcomeUnknown)
		equal(t, "elapsed", time.Since(s.start), time.Second)
	})
	virtual(t, "a POST cancelled after sending has an unknown outcome", func(t *testing.T) {
		err := connect(t, newScript(stall)).Do(cancelledAfter(t, time.Second), "POST", "/v1/things", nil, nil)
		matches(t, err, hk.ErrOutcomeUnknown, context.Canceled)
	})
	virtual(t, "a GET cancelled after sending is only cancelled", func(t *testing.T) {
		err := get(cancelledAfter(t, time.Second), connect(t, newScript(stall)))
		matches(t, err, context.Canceled)
		matchesNone(t, err, hk.ErrOutcomeUnknown, hk.ErrNetwork)
	})
	virtual(t, "an ended context sends nothing", func(t *testing.T) {
		s := newScript(okay)
		matches(t, get(within(t, 0), connect(t, s)), context.DeadlineExceeded)
		equal(t, "requests", s.GetTotalCallCount(), 0)
	})
	virtual(t, "the fallback tries for a whole rolling hour", func(t *testing.T) {
		s := newScript(reply(429, `{"error":"Rate limit exceeded"}`))
		matches(t, get(t.Context(), hourly(t, s, hk.WithJitter(0))), hk.ErrRateLimited)
		equal(t, "requests", len(s.times()), 7)
		equal(t, "elapsed", time.Since(s.start), 63*time.Minute)
	})
	virtual(t, "a crowd doubles the fallback together", func(t *testing.T) {
		s := newScript(reply(429, ""), reply(429, ""), reply(429, ""), okay)
		crowd(t, hourly(t, s, hk.WithJitter(0)), 10)
		equal(t, "first success", s.times()[3], 7*time.Minute)
	})
	virtual(t, "so do calls that follow one another", func(t *testing.T) {
		s := newScript(reply(429, ""))
		lh := connect(t, s, hk.WithMaxRetries(0))
		work(1, 3, func() { matches(t, get(t.Context(), lh), hk.ErrRateLimited) })
		equal(t, "sent at", fmt.Sprint(s.times()), "[0s 5s 15s]")
	})
	virtual(t, "and one call does while others succeed", func(t *testing.T) {
		s := newScript(okay)
		s.RegisterResponder("GET", "/refused", reply(429, ""))
		lh := connect(t, s, hk.WithJitter(0))
		var waits []time.Duration
		ctx := hk.ContextWithObserver(t.Context(), hk.Observer{Event: func(e hk.Event) {
			if e, ok := e.(hk.RetryEvent); ok {
				waits = append(waits, e.Wait)
				must(t, get(t.Context(), lh))
			}
		}})
		matches(t, lh.Do(ctx, "GET", "/refused", nil, nil), hk.ErrRateLimited)
		equal(t, "waits", fmt.Sprint(waits), "[5s 10s 20s 40s]")
	})
	virtual(t, "a cancelled call announces no retry", func(t *testing.T) {
		var events recorder
		ctx, cancel := context.WithCancel(t.Context())
		matches(t, get(ctx, hourly(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
			cancel()
			return reply(503, "")(r)
		}), events.option())), context.Canceled, hk.ErrServer)
		equal(t, "retries", len(recorded[hk.RetryEvent](&events)), 0)
	})
	virtual(t, "a body that Decode finds cut off is a lost response", func(t *testing.T) {
		s := newScript(okay)
		_, err := hourly(t, s).Send(t.Context(), hk.Request{Decode: func(*hk.Response) error { return io.ErrUnexpectedEOF }})
		matches(t, err, hk.ErrNetwork)
		equal(t, "requests", len(s.times()), 5)
	})
	virtual(t, "in a rolling hour, others' successes give a call no more retries", func(t *testing.T) {
		s := newScript(okay)
		s.RegisterResponder("GET", "/refused", reply(429, "", "Retry-After", "10"))
		c := hourly(t, s, hk.WithMaxRetries(2))
		ctx := hk.ContextWithObserver(within(t, 5*time.Minute), hk.Observer{BeforeSend: func(hk.Attempt) error { return get(t.Context(), c) }})
		matches(t, c.Do(ctx, "GET", "/refused", nil, nil), hk.ErrRateLimited)
		equal(t, "attempts", s.GetCallCountInfo()["GET /refused"], 3)
	})
	virtual(t, "a 401 to a plain key is final", func(t *testing.T) {
		s := newScript(reply(401, ""))
		matches(t, get(t.Context(), hourly(t, s)), hk.ErrUnauthorized)
		equal(t, "requests", len(s.times()), 1)
	})
}

func TestAWriteThatIsRedirectedWasNotApplied(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]callctx.Effect{
		301: callctx.NotApplied, 307: callctx.NotApplied, 308: callctx.NotApplied, 302: callctx.MaybeApplied, 303: callctx.MaybeApplied,
	} {
		virtual(t, fmt.Sprint(status), func(t *testing.T) {
			var effect callctx.Effect
			ctx := callctx.WithHooks(t.Context(), callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
				return func(r callctx.Result) { effect = r.Effect }, nil
			}})
			s := newScript(reply(status, `{"message":"Moved."}`, "Location", "/links/?private=1"), okay)
			_, err := hk.NewCollection[link](connect(t, s), linkRoutes).Create(ctx, shopLink)
			equal(t, "effect", effect, want)
			equal(t, "unknown", errors.Is(err, hk.ErrOutcomeUnknown), want == callctx.MaybeApplied)
			equal(t, "it looked", len(s.times()) > 1, want == callctx.MaybeApplied)
			mentions(t, err, "Moved.", "points to /links/,")
		})
	}
}
