package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

func TestRequestsAndResponsesPassThrough(t *testing.T) {
	for _, status := range []int{200, 302, 403, 422} {
		withRig(t, fmt.Sprint(status), setup{}, func(r *rig) {
			r.harbor.Handle("/things/", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				content, _ := io.ReadAll(req.Body)
				r.equal("the request", fmt.Sprintf("%s %s %s", req.Method, req.RequestURI, content), "PUT /things/a%2Fb%7C%7Bc%7D?z=1;y&a=%20 text")
				req.Header.Del("Authorization")
				r.equal("its header", req.Header, http.Header{
					"Accept-Encoding": {"gzip"}, "Content-Length": {"4"}, "User-Agent": {"script"}, "If-Match": {`"1"`},
				})
				w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
				w.Header().Set("Content-Type", "text/html")
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				fmt.Fprint(w, "<p>\xff")
			}))
			got := r.call("PUT /things/a%2Fb|{c}?z=1;y&a=%20", "text", "User-Agent", "script", "If-Match", `"1"`,
				"X-Api-Key", r.apiKey, "Connection", "Upgrade", "Upgrade", "h2c", "Expect", "100-continue", "Accept-Encoding", "br").is(status, "")
			r.equal("the body", got.text, "<p>\xff")
			for name, want := range map[string]string{"Set-Cookie": "[a=1 b=2]", "Content-Type": "[text/html]", "Location": "[/elsewhere]", "X-Ratelimit-Limit": "[600]"} {
				r.equal(name, got.header[name], want)
			}
		})
	}
	withRig(t, "below a base URL that has a path", setup{options: []harborkit.Option{harborkit.WithBaseURL("https://gateway.test/api")}}, func(r *rig) {
		r.call("POST /tool", "", "Authorization", "", "X-Api-Key", r.apiKey).is(200, "")
		r.call("POST /../tool", "", "Authorization", "", "X-Api-Key", r.apiKey).is(400, "proxy_bad_request")
	})
	withRig(t, "with no Content-Type added", setup{}, func(r *rig) {
		r.harbor.Inject(fake.Fault{Header: http.Header{"Content-Type": nil}})
		r.equal("Content-Type", r.call("GET /v1/pages", "").is(200, "").header["Content-Type"], "[]")
	})
	withRig(t, "but not a target that is no path", setup{}, func(r *rig) {
		text, _ := io.ReadAll(r.raw(r.head("OPTIONS *") + "\r\n"))
		r.equal("it is refused", strings.Contains(string(text), "does not forward that path"), true)
	})
	withRig(t, "but not the service's 100 Continue", setup{}, func(r *rig) {
		req := r.request("POST /api/tool", strings.Repeat("x", 2<<20), "X-Api-Key", r.apiKey)
		r.do(req.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(status int, _ textproto.MIMEHeader) error { return fmt.Errorf("got a %d", status) },
		}))).is(200, "")
	})
}

func TestTheRealKeyStaysInside(t *testing.T) {
	withRig(t, "when a response echoes it", setup{}, func(r *rig) {
		echo := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			credential := req.Header.Get("Authorization") + req.Header.Get("X-Api-Key")
			w.Header().Set("X-Echo", credential)
			fmt.Fprint(w, credential)
		})
		r.harbor.Handle("/echo", echo)
		r.files.Handle("/api/echo", echo)
		for _, got := range []reply{r.call("GET /echo", ""), r.call("GET /api/echo", "", "X-Api-Key", r.apiKey)} {
			r.equal("the body", strings.TrimPrefix(got.is(200, "").text, "Bearer "), "[redacted]")
			r.equal("the header", got.header.Get("X-Echo"), got.text)
		}
	})
	withRig(t, "when a response cannot be checked", setup{}, func(r *rig) {
		r.harbor.Inject(fake.Fault{Header: http.Header{"Content-Encoding": {"br"}}})
		r.call("GET /v1/pages", "").is(502, "proxy_bad_answer")
		r.harbor.Inject(fake.Fault{Status: 409, Header: http.Header{"Content-Encoding": {"br"}}})
		r.equal("Content-Encoding", r.call("GET /v1/pages", "").is(409, "proxy_bad_answer").header["Content-Encoding"], "[]")
	})
}

func TestAFailedExchangeIsA502(t *testing.T) {
	echo := key(fake.KeyID, fake.KeySecret)
	exchange := func(status int, code string) fake.Fault {
		return fake.Fault{Path: "/v1/token", Times: 9, Status: status, Body: fmt.Sprintf(`{"error":%q,"message":%q}`, code, echo)}
	}
	for name, faults := range map[string][]fake.Fault{
		"a wrong key":         {exchange(401, "no")},
		"a locked key":        {exchange(423, harborkit.CodeKeyLocked)},
		"a locked key's 429":  {exchange(429, harborkit.CodeKeyLocked)},
		"a gateway's page":    {{Path: "/v1/token", Times: 9, Status: 403, Body: "<p>" + echo}},
		"an outage":           {exchange(503, "no")},
		"a lost response":     {{Path: "/v1/token", Times: 9, Drop: true}},
		"a key since revoked": {{Path: "/v1/token"}, {Status: 401}, exchange(401, "no")},
	} {
		var reported []string
		withRig(t, name, setup{Config: Config{OnFailure: func(m string) { reported = append(reported, m) }}}, func(r *rig) {
			r.harbor.Inject(faults...)
			got := r.call("GET /v1/pages", "").is(502, "proxy_no_token")
			r.equal("what was reported", reported, []string{got.Message})
			if strings.Contains(got.text, fake.KeyID) || strings.Contains(got.text, fake.KeySecret) {
				r.Errorf("the key is in %s", got.text)
			}
		})
	}
}

func TestWaiting(t *testing.T) {
	shortWait := setup{options: []harborkit.Option{harborkit.WithMaxWait(2 * time.Second)}}
	withRig(t, "429s are absorbed, even past the server's timeouts", setup{}, func(r *rig) {
		r.harbor.Inject(fake.Fault{Status: 429, RetryAfter: 20 * time.Minute, Times: 2})
		r.call("POST /records", "{}").is(201, "")
		r.equal("the records", len(r.records.Records()), 1)
	})
	withRig(t, "too long for LinkHarbor", shortWait, func(r *rig) {
		sent := r.exhaust()
		got := r.call("POST /records", "{}").is(429, "rate_limited")
		r.equal("Retry-After", got.header.Get("Retry-After"), got.RetryAfterSec)
		r.equal("the budget", got.header.Get("X-RateLimit-Remaining")+" of "+got.header.Get("X-RateLimit-Limit"), "0 of 600")
		r.equal("requests", r.requests(), sent)
		time.Sleep(time.Duration(got.RetryAfterSec) * time.Second)
		r.call("POST /records", "{}").is(201, "")
	})
	withRig(t, "too long for FreeFileTools", shortWait, func(r *rig) {
		r.files.Spend(50)
		for range 2 { // The service's 429, and then the proxy's.
			got := r.useTool().is(429, "Rate limit exceeded")
			r.equal("the wait", fmt.Sprint(got.header["Retry-After"], got.RetryAfter), "[3600] 3600")
		}
		r.equal("requests", r.requests(), 1)
	})
	withRig(t, "too long after a 429 that names no wait", shortWait, func(r *rig) {
		r.files.Inject(fake.Fault{Status: 429})
		r.equal("Retry-After", r.useTool().is(429, "Rate limit exceeded").header.Get("Retry-After"), 60)
	})
	withRig(t, "a caller that hangs up causes no request", setup{}, func(r *rig) {
		sent := r.exhaust()
		ctx, hangUp := context.WithCancel(r.Context())
		chunked := r.request("POST /records", "{}")
		chunked.ContentLength = -1
		for _, req := range []*http.Request{r.request("GET /v1/pages", ""), r.request("POST /records", "{}"), chunked} {
			r.start(req.WithContext(ctx))
		}
		hangUp()
		time.Sleep(5 * time.Minute)
		r.equal("requests", r.requests(), sent)
	})
	withRig(t, "nor is it told of success, in case it still reads", setup{}, func(r *rig) {
		ctx, hangUp := context.WithCancel(r.Context())
		hangUp()
		req := httptest.NewRequestWithContext(ctx, "POST", r.URL()+"/records", nil)
		req.Header.Set("Authorization", "Bearer "+r.token)
		defer func() { r.equal("how the handler ended", recover(), http.ErrAbortHandler) }()
		r.ServeHTTP(httptest.NewRecorder(), req)
	})
}

func TestAWriteThatMayHaveBeenAppliedIsNotResent(t *testing.T) {
	failed := fake.Fault{At: fake.AfterWrite, Status: 503}
	lost := fake.Fault{At: fake.AfterWrite, Drop: true}
	for _, tc := range []struct {
		method         string
		fault          fake.Fault
		repeatable     bool
		status, copies int
		code           string
	}{
		{"POST", failed, false, 503, 1, "fake_503"},
		{"post", failed, false, 503, 1, "fake_503"},
		{"PATCH", failed, false, 503, 1, "fake_503"},
		{"POST", lost, false, 502, 1, "proxy_outcome_unknown"},
		{"PATCH", fake.Fault{At: fake.MidAnswer, Drop: true}, false, 502, 1, "proxy_outcome_unknown"},
		{"POST", failed, true, 200, 2, ""},
		{"PATCH", lost, true, 200, 2, ""},
		{"PUT", failed, false, 200, 2, ""},
		{"DELETE", lost, false, 200, 2, ""},
		{"GET", fake.Fault{At: fake.MidAnswer, Drop: true, Times: 9}, false, 502, 5, "proxy_no_answer"},
	} {
		withRig(t, fmt.Sprint(tc.method, " ", tc.status, " ", tc.repeatable), setup{Config: Config{Repeatable: tc.repeatable}}, func(r *rig) {
			r.harbor.Handle("/thing", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "done") }))
			r.harbor.Inject(tc.fault)
			r.call(tc.method+" /thing", "{}", "Idempotency-Key", "1").is(tc.status, tc.code)
			r.equal("copies", r.requests()-1, tc.copies)
		})
	}
}

func TestAResponseThatIsTooLongIsNotPassedOnInPart(t *testing.T) {
	withRig(t, "a refusal keeps its status and headers", setup{}, func(r *rig) {
		r.harbor.Inject(fake.Fault{Status: 409, Body: strings.Repeat("x", 1<<20+1), Header: http.Header{"X-A": {"b"}}})
		r.equal("X-A", r.call("GET /v1/pages", "").is(409, "proxy_bad_answer").header.Get("X-A"), "b")
	})
	withRig(t, "a success", setup{options: []harborkit.Option{harborkit.WithMaxResponseBytes(200)}}, func(r *rig) {
		r.call("POST /records", key(strings.Repeat("x", 200), "")).is(502, "proxy_bad_answer")
	})
}
