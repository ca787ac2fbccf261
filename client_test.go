package harborkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"
	"go.uber.org/goleak"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func bodyOf(t *testing.T, r *http.Request) string {
	t.Helper()
	data, err := io.ReadAll(r.Body)
	expect.NoError(t, err)
	return string(data)
}

func TestDoBuildsTheRequest(t *testing.T) {
	t.Parallel()
	const raw = `{ "n": 12345678901234567890123, "s": "<&>" }`
	s := rig.NewScript(rig.Reply(503, "", "Retry-After", "0"), rig.Reply(201, `{"id":"7"}`, "Etag", "abc"))
	var out struct{ ID string }
	var resp harborkit.Response
	expect.NoError(t, rig.Connect(t, s, harborkit.WithBackoff(1, 1)).Do(t.Context(), "post", "/v1/pages/{page}/links?a=1", json.RawMessage(raw), &out,
		harborkit.PathParam("page", "../a b/{x}?#é"), harborkit.Query(url.Values{"q": {"x&y=z"}}),
		harborkit.Header("x-trace", "1"), harborkit.Header("Authorization", "mine"), harborkit.CaptureResponse(&resp)))

	expect.Equal(t, "attempts", len(s.Requests), 2)
	for _, r := range s.Requests {
		expect.Equal(t, "request", r.Method+" "+r.URL.RequestURI(), "POST /v1/pages/..%2Fa%20b%2F%7Bx%7D%3F%23%C3%A9/links?a=1&q=x%26y%3Dz")
		expect.Equal(t, "body", bodyOf(t, r), raw)
		expect.Equal(t, "length", r.ContentLength, int64(len(raw)))
		expect.Equal(t, "Content-Type", r.Header.Get("Content-Type"), "application/json")
		expect.Equal(t, "X-Trace", strings.Join(r.Header["X-Trace"], ","), "1")
		expect.Equal(t, "Authorization", strings.Join(r.Header["Authorization"], ","), "Bearer "+rig.MockToken)
	}
	expect.Equal(t, "id", out.ID, "7")
	expect.Equal(t, "status", resp.StatusCode, 201)
	expect.Equal(t, "ETag", resp.Header.Get("Etag"), "abc")
}

func TestBadCallsAreRefusedBeforeSending(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		want, method, path string
		in, out            any
		opts               []harborkit.CallOption
	}{
		{want: "origin", path: "https://elsewhere.test/v1/pages"},
		{want: "origin", path: "//elsewhere.test/v1/pages"},
		{want: `".." segment`, path: "/v1/%2e%2e/admin"},
		{want: "limit is 16384", path: "/" + strings.Repeat("a", 16384)},
		{want: "limit is 16384", path: "/v1/x", opts: []harborkit.CallOption{harborkit.Query(url.Values{"q": {strings.Repeat("é", 3000)}})}},
		{want: "control character", path: "/v1/a\r\nHost: x"},
		{want: "HTTP method", method: "GET /x", path: "/v1/x"},
		{want: "line break", path: "/v1/x", opts: []harborkit.CallOption{harborkit.Header("X-A", "a\r\nb")}},
		{want: "without a PathParam", path: "/v1/{id}"},
		{want: `cannot be ""`, path: "/v1/{id}", opts: []harborkit.CallOption{harborkit.PathParam("id", "")}},
		{want: "has no {id}", path: "/v1/x", opts: []harborkit.CallOption{harborkit.PathParam("id", "1")}},
		{want: "encoding the body", path: "/v1/x", in: math.Inf(1)},
		{want: "not valid JSON", path: "/v1/x", in: json.RawMessage("{")},
		{want: "must be a pointer", path: "/v1/x", out: struct{}{}},
	} {
		s := rig.NewScript(rig.Okay)
		err := rig.Connect(t, s).Do(t.Context(), tc.method, tc.path, tc.in, tc.out, tc.opts...)
		expect.Is(t, err, harborkit.ErrInvalidRequest)
		if err == nil || !strings.Contains(err.Error(), tc.want) || len(err.Error()) > 300 {
			t.Errorf("got %.400v, want a short error about %q", err, tc.want)
		}
		expect.Equal(t, "requests", s.GetTotalCallCount(), 0)
	}
}

func TestResponseBodies(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"", "<html>", "null", "{}", `{"items":null}`, `{"items":{}}`, `{"items":[]} x`} {
		pages, err := rig.Connect(t, rig.NewScript(rig.Reply(200, body))).Pages.List(t.Context())
		expect.Is(t, err, harborkit.ErrBadResponse)
		expect.Equal(t, "status", expect.APIError(t, err).StatusCode, 200)
		expect.Equal(t, "pages", len(pages), 0)
	}

	s := rig.NewScript(rig.Reply(200, "12345678901"), rig.Reply(200, "1234567890"))
	capped := rig.Hourly(t, s, harborkit.WithMaxResponseBytes(10))
	err := rig.Get(t.Context(), capped)
	expect.Is(t, err, harborkit.ErrBadResponse)
	expect.Equal(t, "names the cap", strings.Contains(err.Error(), "limit of 10 bytes"), true)
	expect.NoError(t, rig.Get(t.Context(), capped))
}

func TestSomeResponsesHaveNoBodyToDecode(t *testing.T) {
	t.Parallel()
	for method, status := range map[string]int{"DELETE": 204, "POST": 205, "head": 200} {
		t.Run(method, func(t *testing.T) {
			expect.NoError(t, rig.Connect(t, rig.NewScript(rig.Reply(status, ""))).Do(t.Context(), method, "/v1/x", nil, new(struct{})))
		})
	}
}

const loginPage = "<html>Please log in</html>"

func html(status int, body string) httpmock.Responder {
	return rig.Reply(status, body, "Content-Type", "text/html; charset=utf-8")
}

func TestAGatewaysPageIsNotASuccess(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, method, body string
		opts               []harborkit.CallOption
		bad, unknown       bool
	}{
		{"GET", "GET", loginPage, nil, true, false},
		{"PUT", "PUT", loginPage, nil, true, false},
		{"POST", "POST", loginPage, nil, true, true},
		{"repeatable POST", "POST", loginPage, []harborkit.CallOption{harborkit.Repeatable()}, true, false},
		{"PUT at most once", "PUT", loginPage, []harborkit.CallOption{harborkit.AtMostOnce()}, true, true},
		{"mislabelled JSON", "POST", "{}", nil, false, false},
		{"no body", "POST", "", nil, false, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := rig.NewScript(html(200, tc.body))
			lh := rig.Connect(t, s)
			err := lh.Do(t.Context(), tc.method, "/v1/x", nil, nil, tc.opts...)
			expect.Equal(t, "failed", err != nil, tc.bad)
			expect.Equal(t, "ErrBadResponse", errors.Is(err, harborkit.ErrBadResponse), tc.bad)
			expect.Equal(t, "ErrOutcomeUnknown", errors.Is(err, harborkit.ErrOutcomeUnknown), tc.unknown)
			expect.Equal(t, "requests", len(s.Times()), 1)

			resp, err := lh.Send(t.Context(), harborkit.Request{Method: tc.method, Path: "/v1/x"})
			expect.NoError(t, err)
			expect.Equal(t, "what Send gives", string(resp.Body), tc.body)
		})
	}
}

func TestOneBadResponsePausesCallsFor65MinutesAtMost(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"in its client": false, "in the next process": true} {
		rig.Virtual(t, name, func(t *testing.T) {
			s := rig.NewScript(rig.Reply(429, "", "Retry-After", "1790000000"), rig.Okay.Delay(time.Second))
			store := harborkit.WithStore(harborkit.NewMemoryStore())
			lh := rig.Connect(t, s, store)
			expect.Is(t, rig.Get(t.Context(), lh), harborkit.ErrWaitTooLong, harborkit.ErrRateLimited)
			if restart {
				lh = rig.Connect(t, s, store)
			}
			rig.Crowd(t, lh, 3)
			expect.Equal(t, "one probe, and then the rest", fmt.Sprint(s.Times()), "[0s 1h5m0s 1h5m1s 1h5m1s]")
		})
	}
}

func TestWhatHappensInBeforeSend(t *testing.T) {
	t.Parallel()
	before := func(ctx context.Context, f func()) context.Context {
		return harborkit.ContextWithObserver(ctx, harborkit.Observer{BeforeSend: func(harborkit.Attempt) error {
			f()
			return nil
		}})
	}
	rig.Virtual(t, "a panic gives the permit back", func(t *testing.T) {
		lh := rig.Connect(t, rig.NewScript(rig.Counted("600", "599")))
		expect.NoError(t, rig.Get(t.Context(), lh))
		for range 100 {
			func() {
				defer func() { expect.Equal(t, "panic", recover(), "in the observer") }()
				_ = rig.Get(before(t.Context(), func() { panic("in the observer") }), lh)
			}()
		}
		expect.Equal(t, "left", lh.Remaining().Left, 599)
	})
	rig.Virtual(t, "a permit whose minute ends is not used", func(t *testing.T) {
		s := rig.NewScript(rig.Counted("600", "599"), rig.Counted("600", "0"), rig.Okay)
		lh := rig.Connect(t, s)
		expect.NoError(t, rig.Get(t.Context(), lh))
		expect.NoError(t, rig.Get(before(t.Context(), func() {
			time.Sleep(time.Minute)
			expect.NoError(t, rig.Get(t.Context(), lh)) // It finds the new minute spent.
		}), lh))
		expect.Between(t, "sent at", s.Times()[2], 2*time.Minute, 121*time.Second)
	})
	rig.Virtual(t, "a POST that is cancelled is not sent, and not unknown", func(t *testing.T) {
		s := rig.NewScript(stall)
		ctx, cancel := context.WithCancel(t.Context())
		err := rig.Connect(t, s).Do(before(ctx, cancel), "POST", "/v1/x", struct{}{}, nil)
		expect.Is(t, err, context.Canceled)
		expect.IsNot(t, err, harborkit.ErrOutcomeUnknown)
		expect.Equal(t, "requests", len(s.Times()), 0)
	})
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
