package fake_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// transports are the ways in which a fake gets served.
var transports = map[string]func(*testing.T, http.Handler) *caller{
	"pipes": connect,
	"direct": func(t *testing.T, h http.Handler) *caller {
		return &caller{t, &http.Client{Transport: memnet.Direct(h)}, "http://fake.test", http.Header{}}
	},
	"HTTP1": func(t *testing.T, h http.Handler) *caller { return loopback(t, h, false) },
	"HTTP2": func(t *testing.T, h http.Handler) *caller { return loopback(t, h, true) },
}

func loopback(t *testing.T, h http.Handler, http2 bool) *caller {
	s := httptest.NewUnstartedServer(h)
	s.EnableHTTP2 = http2
	s.StartTLS()
	t.Cleanup(s.Close)
	return &caller{t, s.Client(), s.URL, http.Header{}}
}

func TestFaultStages(t *testing.T) {
	body := `{"pad":"` + strings.Repeat("x", 990) + `"}`
	type outcome struct {
		status  int // as the client saw it
		broken  bool
		applied bool
		read    int
	}
	for name, tc := range map[string]struct {
		fault fake.Fault
		want  outcome
	}{
		"none":               {fake.Fault{}, outcome{201, false, true, 1000}},
		"status":             {fake.Fault{Status: 503}, outcome{503, false, false, 1000}},
		"status mid-upload":  {fake.Fault{At: fake.MidUpload, Status: 413}, outcome{413, false, false, 500}},
		"status after write": {fake.Fault{At: fake.AfterWrite, Status: 502}, outcome{502, false, true, 1000}},
		"drop":               {fake.Fault{Drop: true}, outcome{0, true, false, 1000}},
		"drop mid-upload":    {fake.Fault{At: fake.MidUpload, Drop: true}, outcome{0, true, false, 500}},
		"drop after write":   {fake.Fault{At: fake.AfterWrite, Drop: true}, outcome{0, true, true, 1000}},
		"drop mid-response":  {fake.Fault{At: fake.MidAnswer, Drop: true}, outcome{201, true, true, 1000}},
	} {
		for transport, connect := range transports {
			t.Run(name+" over "+transport, func(t *testing.T) {
				lh := fake.NewLinkHarbor(fake.LinkHarborConfig{})
				things := lh.Collection("/things")
				lh.Inject(tc.fault)
				c := connect(t, lh)
				c.login(fake.KeyID, fake.KeySecret).want(200)

				r, err := c.try(t.Context(), "POST /things", body)
				call := last(lh.Calls())
				equal(t, "outcome", outcome{r.status, err != nil, len(things.Records()) == 1, call.BodySize}, tc.want)
				equal(t, "charged", call.Charged, tc.want.applied)
				c.do("POST /things", body).want(201)
			})
		}
	}
}

func TestDelay(t *testing.T) {
	for stage, appliedIfAbandoned := range map[fake.Stage]int{fake.BeforeWrite: 0, fake.AfterWrite: 1, fake.MidAnswer: 1} {
		bubble(t, fmt.Sprint("stage ", stage), func(t *testing.T) {
			lh, c := workspace(t, fake.LinkHarborConfig{})
			things := lh.Collection("/things")
			lh.Inject(fake.Fault{At: stage, Delay: time.Minute, Times: 2})

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := c.try(ctx, "POST /things", "{}"); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want a timeout", err)
			}
			time.Sleep(2 * time.Minute)
			equal(t, "records", len(things.Records()), appliedIfAbandoned)

			start := time.Now()
			c.do("POST /things", `{"a":1}`).want(201, "a=1")
			equal(t, "wait", time.Since(start), time.Minute)
		})
	}
	bubble(t, "mid-upload, holding up no other call", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		things := lh.Collection("/things")
		lh.Inject(fake.Fault{At: fake.MidUpload, Delay: time.Minute})
		go func() { _, _ = c.try(t.Context(), "POST /things", `{"slow":true}`) }()
		synctest.Wait()
		c.do("GET /things", "").want(200, "items=[]")
		time.Sleep(time.Minute + 1)
		equal(t, "records", fmt.Sprintf("%s", things.Records()), `[{"id":"rec_1","slow":true}]`)
	})
}

func TestLateWrite(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"after a 504":             {Status: 504, Late: 10 * time.Second},
		"after a lost connection": {Drop: true, Late: 10 * time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			lh, c := workspace(t, fake.LinkHarborConfig{})
			things := lh.Collection("/things")
			lh.Inject(fault)
			r, _ := c.try(t.Context(), "POST /things", `{"a":1}`)
			equal(t, "status", r.status, fault.Status)
			time.Sleep(10*time.Second - 1)
			c.do("GET /things", "").want(200, "items=[]", "X-RateLimit-Remaining: 598")
			time.Sleep(2 * time.Nanosecond)
			equal(t, "records", fmt.Sprintf("%s", things.Records()), `[{"a":1,"id":"rec_1"}]`)
		})
	}
	bubble(t, "of an event", func(t *testing.T) {
		integration := fake.NewIngest(fake.IngestConfig{})
		integration.Inject(fake.Fault{Status: 504, Late: time.Second})
		c := connect(t, integration)
		c.header.Set("X-LinkHarbor-Secret", fake.IngestSecret)
		c.do("POST "+fake.IngestPath, `{"event":"e"}`).want(504)
		equal(t, "events", len(integration.Events()), 0)
		time.Sleep(2 * time.Second)
		equal(t, "events", len(integration.Events()), 1)
	})
}

func TestFaultPathIsAPattern(t *testing.T) {
	for _, tc := range []struct {
		pattern, path string
		fires         bool
	}{
		{"/v1/links/{id}", "/v1/links/7", true},
		{"/v1/links/{id}", "/v1/links/a%2Fb", true},
		{"/v1/links/{id}", "/v1/links/", false},
		{"/v1/links/{id}", "/v1/links/7/clicks", false},
		{"/v1/{kind}/a b", "/v1/links/a%20b", true},
		{"/v1/{rest...}", "/v1/links/7", true},
		{"/v1/{rest...}", "/v2/links", false},
		{"/v1/{route}", "/v1/token", false},
	} {
		lh := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		lh.Inject(fake.Fault{Path: tc.pattern, Status: 500, Times: 2})
		equal(t, tc.pattern+" at "+tc.path, connect(t, lh).do("POST "+tc.path, "").status == 500, tc.fires)
		equal(t, "counts as fired", len(lh.UnfiredFaults()) == 0, tc.fires)
	}
}

func TestFaultQueue(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	lh.Handle("DELETE /empty", respond(204, ""))
	lh.Inject(
		fake.Fault{Method: "DELETE", At: fake.MidAnswer, Drop: true},
		fake.Fault{Path: "/v1/token", Status: 403, Code: "api_key_locked", RetryAfter: time.Minute},
		fake.Fault{Status: 429, RetryAfter: 1500 * time.Millisecond, Times: 2},
		fake.Fault{Status: 502, Body: "<html>Bad gateway"},
		fake.Fault{Header: http.Header{"x-ratelimit-remaining": {"many"}, "Date": nil}},
		fake.Fault{Status: 500, Times: 1000},
	)
	c.login(fake.KeyID, fake.KeySecret).want(403, "details.retry_after_sec=60", "Retry-After:")
	c.login(fake.KeyID, fake.KeySecret).want(200)
	c.do(pages, "").want(429, "error=rate_limited", "retry_after_sec=2", "Retry-After: 2")
	c.do(pages, "").want(429)
	equal(t, "body", c.do(pages, "").want(502, "Content-Type: text/html; charset=utf-8").body, "<html>Bad gateway")
	c.do(pages, "").want(200, "X-RateLimit-Remaining: many", "Date:")
	if _, err := c.try(t.Context(), "DELETE /empty", ""); err == nil {
		t.Error("a response without a body survived being cut off")
	}
	c.do(pages, "").want(500, "error=fake_500", "Retry-After:")
	lh.ClearFaults()
	c.do(pages, "").want(200, "X-RateLimit-Remaining: 597")
	equal(t, "429s", lh.Stats().RateLimited, 2)
}

func TestMisusePanicsWithTheCause(t *testing.T) {
	lh := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	for cause, misuse := range map[string]func(){
		"Limit is negative":   func() { fake.NewFreeFileTools(fake.FreeFileToolsConfig{Limit: -1}) },
		"need a Status":       func() { lh.Inject(fake.Fault{Code: "rate_limited"}) },
		"from 200 to 999":     func() { lh.Inject(fake.Fault{Status: 42}) },
		"cannot be negative":  func() { lh.Inject(fake.Fault{Times: -1}) },
		"Late needs a Status": func() { lh.Inject(fake.Fault{Late: time.Second}) },
		"a value for each":    func() { lh.Collection("/pages/{page}/links").Under() },
		"not a stage":         func() { lh.Inject(fake.Fault{At: 9}) },
		"one positive limit":  func() { lh.HandleInBucket("user", 5, "/a", respond(200, "")) },
	} {
		t.Run(cause, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
					t.Errorf("panicked with %s", got)
				}
			}()
			misuse()
		})
	}
}

func TestInjectedErrorsAreTheDocumentedOnes(t *testing.T) {
	integration := fake.NewIngest(fake.IngestConfig{})
	for status, code := range map[int]string{400: "invalid_json", 401: "invalid_secret", 413: "payload_too_large", 429: "rate_limited"} {
		integration.Inject(fake.Fault{Status: status})
		connect(t, integration).do("POST "+fake.IngestPath, "{}").want(status, "error="+code, "details=")
	}
	lh, c := workspace(t, fake.LinkHarborConfig{MaxBodyBytes: 2048})
	lh.Inject(fake.Fault{Status: 413}, fake.Fault{Status: 413, Code: "payload_too_large"})
	c.do("GET /v1/pages", "").want(413, "error=request_too_large", "details.max_bytes=2048", "details.max_kb=2")
	c.do("GET /v1/pages", "").want(413, "error=payload_too_large", "details=")
}

// Otherwise the 413 races with the failure of the client's write.
func TestOversizeBodyIsReadWithinABound(t *testing.T) {
	for size, wantAll := range map[int]bool{2 << 20: true, 33 << 20: false} {
		body := strings.NewReader(strings.Repeat("x", size))
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, fake.IngestPath, body)
		w := httptest.NewRecorder()
		req.Header.Set("X-LinkHarbor-Secret", fake.IngestSecret)
		fake.NewIngest(fake.IngestConfig{}).ServeHTTP(w, req)
		equal(t, "status", w.Code, 413)
		equal(t, "all was read", body.Len() == 0, wantAll)
	}
}
