package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
)

func TestVerboseLogsEachAttemptAndWaitOfEveryClient(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("a.jpg", photo(1, 16))
		r.write("calls.jsonl", posts(1))
		for line, inject := range map[string]func(...fake.Fault){
			"pages": r.harbor.Inject, "run calls.jsonl": r.harbor.Inject,
			"ingest --event a": r.cards.Inject, "compress a.jpg -o out": r.files.Inject,
		} {
			inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Second})
			o := r.run(exitOK, line+" --verbose --json").says("attempt=1 status=429", "msg=waiting", "reason=rate_limited", "attempt=2 status=20")
			decode[any](t, o.stdout)
			o.hides(fake.KeySecret, fake.IngestSecret, fake.APIKey)
		}
		r.run(exitOK, "pages").hides("msg=")
	})
}

func TestVerboseAndIncludeHideACredentialThatTheServerEchoes(t *testing.T) {
	for status, code := range map[int]int{http.StatusOK: exitOK, http.StatusConflict: exitFailed} {
		withRig(t, func(r *rig) {
			var token string
			r.harbor.Handle("/echo", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				token = strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
				w.Header().Set("X-Echo", token+"\u009b")
				if w.WriteHeader(status); status != http.StatusOK {
					fmt.Fprintf(w, `{"message":%q}`, token)
				}
			}))
			o := r.run(code, "api GET /echo?q=private -i --verbose").shows("X-Echo: [redacted]").says("path=/echo")
			o.hides(token, "private", "\u009b")
		})
	}
}

func TestALogLineErasesTheBar(t *testing.T) {
	var terminal strings.Builder
	s := &screen{stdout: &terminal, stderr: &terminal}
	s.draw(1, 3, strings.Repeat("x", 150), 200)
	s.logger().Debug("attempt", "error", "two\nlines")
	if got := rows(terminal.String()); len(got) != 2 || !strings.HasPrefix(got[0], "time=") || !strings.HasSuffix(got[0], `error="two\nlines"`) {
		t.Errorf("the terminal shows %q", got)
	}
}

func TestIncludePrintsTheStatusAndHeaders(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(exitOK, "api -i GET /v1/pages").shows("HTTP 200 OK\n", "\nX-Ratelimit-Limit: 600\n", "\n\n{\n")

		r.harbor.Inject(fake.Fault{Status: http.StatusConflict, Body: "<taken>", Header: http.Header{"X-A": {"1", "2"}}, Times: 2})
		r.run(exitFailed, "api -i --raw GET /v1/pages").shows("HTTP 409 Conflict\n", "X-A: 1\nX-A: 2\n", "\n\n<taken>")
		r.run(exitFailed, "api -i --json GET /v1/pages").shows(`{"status":409,"headers":{`, `"X-A":["1","2"]`, `"body":"<taken>"}`)

		r.harbor.Inject(fake.Fault{Status: http.StatusConflict, Body: strings.Repeat("x", 2<<20), Times: 2})
		r.run(exitFailed, "api -i GET /v1/pages").shows("HTTP 409")
		r.run(exitFailed, "api -i --json GET /v1/pages").shows(`"status":409`).hides(`"body"`)

		r.harbor.Inject(fake.Fault{Drop: true})
		r.run(exitFailed, "api -i POST /demo/records -d {}").prints("")
	})
}
