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

	hk "github.com/harborkit/harborkit"
)

func TestConstructionNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		id, secret string
		opt        hk.Option
		want       string
	}{
		{" ", "secret", hk.WithJitter(0), "key id is empty"},
		{"id", "\n", hk.WithJitter(0), "key secret is empty"},
		{"id", "a\nb", hk.WithJitter(0), "line break"},
		{"id", "secret", nil, "option is nil"},
		{"id", "secret", hk.WithBaseURL(""), "base URL is empty"},
		{"id", "secret", hk.WithBaseURL("service.test"), "https://"},
		{"id", "secret", hk.WithBaseURL("http://service.test"), "plain http"},
		{"id", "secret", hk.WithBaseURL("https://u:hunter22@service.test"), "user name"},
		{"id", "secret", hk.WithHTTPClient(nil), "WithHTTPClient"},
		{"id", "secret", hk.WithMaxRetries(-1), "WithMaxRetries"},
		{"id", "secret", hk.WithBackoff(time.Minute, time.Second), "WithBackoff"},
		{"id", "secret", hk.WithJitter(-1), "WithJitter"},
		{"id", "secret", hk.WithMaxWait(-1), "WithMaxWait"},
		{"id", "secret", hk.WithTimeout(0), "WithTimeout"},
		{"id", "secret", hk.WithMaxResponseBytes(0), "WithMaxResponseBytes"},
		{"id", "secret", hk.WithSlowdownThreshold(math.NaN()), "WithSlowdownThreshold"},
		{"id", "secret", hk.WithReserve(600), "WithReserve"},
		{"id", "secret", hk.WithStore(nil), "WithStore"},
		{"id", "secret", hk.WithBudgetName(" "), "WithBudgetName"},
		{"id", "secret", hk.WithLogger(nil), "WithLogger"},
		{"id", "secret", hk.WithHook(nil), "WithHook"},
	} {
		_, err := hk.NewLinkHarbor(tc.id, tc.secret, tc.opt)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("got %v, want an error about %q", err, tc.want)
		}
	}
	if _, err := hk.NewClient(hk.Service{BaseURL: "https://service.test"}); err == nil {
		t.Error("a service without a credential was accepted")
	}
}

func TestConstructionFromTheEnvironment(t *testing.T) {
	t.Setenv("LH_KEY_ID", " my-id\r\n")
	t.Setenv("LH_KEY_SECRET", "")
	t.Setenv("LH_BASE_URL", "http://127.0.0.1:1/prefix/")
	if _, err := hk.NewLinkHarborFromEnv(); err == nil || !strings.Contains(err.Error(), "LH_KEY_SECRET") {
		t.Errorf("got %v, want it to name LH_KEY_SECRET", err)
	}

	t.Setenv("LH_KEY_SECRET", "\tmy-secret ")
	s := newScript(reply(200, `{"token":"t"}`), okay)
	lh, err := hk.NewLinkHarborFromEnv(hk.WithHTTPClient(&http.Client{Transport: s}))
	must(t, err)
	must(t, get(t.Context(), lh))
	equal(t, "exchange URL", s.requests[0].URL.String(), "http://127.0.0.1:1/prefix/v1/token")
	equal(t, "exchange's Authorization", s.requests[0].Header.Get("Authorization"), "")
	equal(t, "exchange body", bodyOf(t, s.requests[0]), `{"key_id":"my-id","key_secret":"my-secret"}`)
	equal(t, "Authorization", s.requests[1].Header.Get("Authorization"), "Bearer t")
}

func bodyOf(t *testing.T, r *http.Request) string {
	t.Helper()
	data, err := io.ReadAll(r.Body)
	must(t, err)
	return string(data)
}

// Journals are bound to this value, so it must never change.
func TestIdentityIsPinned(t *testing.T) {
	t.Parallel()
	equal(t, "identity", connect(t, newScript()).Identity(), "95f4a12c788b82583a8e65e9f1230e13")
}

func TestDoBuildsTheRequest(t *testing.T) {
	t.Parallel()
	const raw = `{ "n": 12345678901234567890123, "s": "<&>" }`
	s := newScript(reply(503, "", "Retry-After", "0"), reply(201, `{"id":"7"}`, "Etag", "abc"))
	var out struct{ ID string }
	var resp hk.Response
	must(t, connect(t, s, hk.WithBackoff(1, 1)).Do(t.Context(), "post", "/v1/pages/{page}/links?a=1", json.RawMessage(raw), &out,
		hk.PathParam("page", "../a b/{x}?#é"), hk.Query(url.Values{"q": {"x&y=z"}}),
		hk.Header("x-trace", "1"), hk.Header("Authorization", "mine"), hk.CaptureResponse(&resp)))

	equal(t, "attempts", len(s.requests), 2)
	for _, r := range s.requests {
		equal(t, "request", r.Method+" "+r.URL.RequestURI(), "POST /v1/pages/..%2Fa%20b%2F%7Bx%7D%3F%23%C3%A9/links?a=1&q=x%26y%3Dz")
		equal(t, "body", bodyOf(t, r), raw)
		equal(t, "length", r.ContentLength, int64(len(raw)))
		equal(t, "Content-Type", r.Header.Get("Content-Type"), "application/json")
		equal(t, "X-Trace", strings.Join(r.Header["X-Trace"], ","), "1")
		equal(t, "Authorization", strings.Join(r.Header["Authorization"], ","), "Bearer "+mockToken)
	}
	equal(t, "id", out.ID, "7")
	equal(t, "status", resp.StatusCode, 201)
	equal(t, "ETag", resp.Header.Get("Etag"), "abc")
}

func TestBadCallsAreRefusedBeforeSending(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		want, method, path string
		in, out            any
		opts               []hk.CallOption
	}{
		{want: "origin", path: "https://elsewhere.test/v1/pages"},
		{want: "origin", path: "//elsewhere.test/v1/pages"},
		{want: `".." segment`, path: "/v1/%2e%2e/admin"},
		{want: "limit is 16384", path: "/" + strings.Repeat("a", 16384)},
		{want: "limit is 16384", path: "/v1/x", opts: []hk.CallOption{hk.Query(url.Values{"q": {strings.Repeat("é", 3000)}})}},
		{want: "control character", path: "/v1/a\r\nHost: x"},
		{want: "HTTP method", method: "GET /x", path: "/v1/x"},
		{want: "line break", path: "/v1/x", opts: []hk.CallOption{hk.Header("X-A", "a\r\nb")}},
		{want: "without a PathParam", path: "/v1/{id}"},
		{want: `cannot be ""`, path: "/v1/{id}", opts: []hk.CallOption{hk.PathParam("id", "")}},
		{want: "has no {id}", path: "/v1/x", opts: []hk.CallOption{hk.PathParam("id", "1")}},
		{want: "encoding the body", path: "/v1/x", in: math.Inf(1)},
		{want: "not valid JSON", path: "/v1/x", in: json.RawMessage("{")},
		{want: "must be a pointer", path: "/v1/x", out: struct{}{}},
	} {
		s := newScript(okay)
		err := connect(t, s).Do(t.Context(), tc.method, tc.path, tc.in, tc.out, tc.opts...)
		matches(t, err, hk.ErrInvalidRequest)
		if err == nil || !strings.Contains(err.Error(), tc.want) || len(err.Error()) > 300 {
			t.Errorf("got %.400v, want a short error about %q", err, tc.want)
		}
		equal(t, "requests", s.GetTotalCallCount(), 0)
	}
}

func TestResponseBodies(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"", "<html>", "null", "{}", `{"items":null}`, `{"items":{}}`, `{"items":[]} x`} {
		pages, err := connect(t, newScript(reply(200, body))).Pages.List(t.Context())
		matches(t, err, hk.ErrBadResponse)
		equal(t, "status", asAPIError(t, err).StatusCode, 200)
		equal(t, "pages", len(pages), 0)
	}

	s := newScript(reply(200, "12345678901"), reply(200, "1234567890"))
	capped := hourly(t, s, hk.WithMaxResponseBytes(10))
	err := get(t.Context(), capped)
	matches(t, err, hk.ErrBadResponse)
	equal(t, "names the cap", strings.Contains(err.Error(), "limit of 10 bytes"), true)
	must(t, get(t.Context(), capped))
}

func TestSomeResponsesHaveNoBodyToDecode(t *testing.T) {
	t.Parallel()
	for method, status := range map[string]int{"DELETE": 204, "POST": 205, "head": 200} {
		t.Run(method, func(t *testing.T) {
			must(t, connect(t, newScript(reply(status, ""))).Do(t.Context(), method, "/v1/x", nil, new(struct{})))
		})
	}
}

const loginPage = "<html>Please log in</html>"

func html(status int, body string) httpmock.Responder {
	return reply(status, body, "Content-Type", "text/html; charset=utf-8")
}

func TestAGatewaysPageIsNotASuccess(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, method, body string
		opts               []hk.CallOption
		bad, unknown       bool
	}{
		{"GET", "GET", loginPage, nil, true, false},
		{"PUT", "PUT", loginPage, nil, true, false},
		{"POST", "POST", loginPage, nil, true, true},
		{"repeatable POST", "POST", loginPage, []hk.CallOption{hk.Repeatable()}, true, false},
		{"PUT at most once", "PUT", loginPage, []hk.CallOption{hk.AtMostOnce()}, true, true},
		{"mislabelled JSON", "POST", "{}", nil, false, false},
		{"no body", "POST", "", nil, false, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newScript(html(200, tc.body))
			lh := connect(t, s)
			err := lh.Do(t.Context(), tc.method, "/v1/x", nil, nil, tc.opts...)
			equal(t, "failed", err != nil, tc.bad)
			equal(t, "ErrBadResponse", errors.Is(err, hk.ErrBadResponse), tc.bad)
			equal(t, "ErrOutcomeUnknown", errors.Is(err, hk.ErrOutcomeUnknown), tc.unknown)
			equal(t, "requests", len(s.times()), 1)

			resp, err := lh.Send(t.Context(), hk.Request{Method: tc.method, Path: "/v1/x"})
			must(t, err)
			equal(t, "what Send gives", string(resp.Body), tc.body)
		})
	}
}

func TestOneBadResponsePausesCallsFor65MinutesAtMost(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"in its client": false, "in the next process": true} {
		virtual(t, name, func(t *testing.T) {
			s := newScript(reply(429, "", "Retry-After", "1790000000"), okay.Delay(time.Second))
			store := hk.WithStore(hk.NewMemoryStore())
			lh := connect(t, s, store)
			matches(t, get(t.Context(), lh), hk.ErrWaitTooLong, hk.ErrRateLimited)
			if restart {
				lh = connect(t, s, store)
			}
			crowd(t, lh, 3)
			equal(t, "one probe, and then the rest", fmt.Sprint(s.times()), "[0s 1h5m0s 1h5m1s 1h5m1s]")
		})
	}
}

func TestWhatHappensInBeforeSend(t *testing.T) {
	t.Parallel()
	before := func(ctx context.Context, f func()) context.Context {
		return hk.ContextWithObserver(ctx, hk.Observer{BeforeSend: func(hk.Attempt) error {
			f()
			return nil
		}})
	}
	virtual(t, "a panic gives the permit back", func(t *testing.T) {
		lh := connect(t, newScript(counted("600", "599")))
		must(t, get(t.Context(), lh))
		for range 100 {
			func() {
				defer func() { equal(t, "panic", recover(), "in the observer") }()
				_ = get(before(t.Context(), func() { panic("in the observer") }), lh)
			}()
		}
		equal(t, "left", lh.Remaining().Left, 599)
	})
	virtual(t, "a permit whose minute ends is not used", func(t *testing.T) {
		s := newScript(counted("600", "599"), counted("600", "0"), okay)
		lh := connect(t, s)
		must(t, get(t.Context(), lh))
		must(t, get(before(t.Context(), func() {
			time.Sleep(time.Minute)
			must(t, get(t.Context(), lh)) // It finds the new minute spent.
		}), lh))
		between(t, "sent at", s.times()[2], 2*time.Minute, 121*time.Second)
	})
	virtual(t, "a POST that is cancelled is not sent, and not unknown", func(t *testing.T) {
		s := newScript(stall)
		ctx, cancel := context.WithCancel(t.Context())
		err := connect(t, s).Do(before(ctx, cancel), "POST", "/v1/x", struct{}{}, nil)
		matches(t, err, context.Canceled)
		matchesNone(t, err, hk.ErrOutcomeUnknown)
		equal(t, "requests", len(s.times()), 0)
	})
}

func TestListingsKeepEverything(t *testing.T) {
	t.Parallel()
	const page = `{"id":12345678901234567890123, "title":"Café"}`
	lh := connect(t, newScript(reply(200, `{"items":[`+page+`],"name":"abc"}`)))
	pages, err := lh.Pages.List(t.Context())
	must(t, err)
	equal(t, "page", pages[0].String(), page)
	var fields map[string]any
	must(t, pages[0].Decode(&fields))
	equal[any](t, "id", fields["id"], json.Number("12345678901234567890123"))
	again, err := json.Marshal(pages)
	must(t, err)
	equal(t, "encoded", string(again), `[{"id":12345678901234567890123,"title":"Café"}]`)

	listing, err := hk.List[struct{ Title string }](t.Context(), lh, "/v1/links")
	must(t, err)
	equal(t, "title", listing.Items[0].Title, "Café")
	equal(t, "name", string(listing.Fields["name"]), `"abc"`)
}
