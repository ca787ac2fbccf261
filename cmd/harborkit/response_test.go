package main

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

func TestPartOfABodyIsNeverPrinted(t *testing.T) {
	for name, tc := range map[string]struct {
		status, declared, sent int
		code                   int
		says                   string
	}{
		"over the limit":              {http.StatusOK, 0, 32<<20 + 1, exitFailed, "over the limit"},
		"declared over the limit":     {http.StatusOK, 32<<20 + 1, 1, exitFailed, "over the limit"},
		"cut off":                     {http.StatusOK, 100, 50, exitFailed, "cut off"},
		"a refusal over the limit":    {http.StatusNotFound, 0, 2 << 20, exitFailed, "404"},
		"a refusal declared to be so": {http.StatusNotFound, 2 << 20, 1, exitFailed, "404"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				mux := http.NewServeMux() // In front of the fake, which would declare every length.
				mux.Handle("/", r.handler())
				mux.HandleFunc("/big", func(w http.ResponseWriter, _ *http.Request) {
					if tc.declared > 0 {
						w.Header().Set("Content-Length", strconv.Itoa(tc.declared))
					}
					w.WriteHeader(tc.status)
					_, _ = io.WriteString(w, strings.Repeat("x", tc.sent))
				})
				r.options = []harborkit.Option{harbortest.Connect(r.T, mux)}
				for _, flag := range []string{"", " --json", " --raw"} {
					if o := r.run(tc.code, "api GET /big"+flag).says(tc.says); o.stdout != "" {
						r.Errorf("%q printed %d bytes", flag, len(o.stdout))
					}
				}
			})
		})
	}
}

func TestAFailedWriteTellsOfAnEarlierAttempt(t *testing.T) {
	withRig(t, func(r *rig) {
		const warning = "earlier attempt may have been applied"
		applied := fake.Fault{At: fake.AfterWrite, Status: http.StatusBadGateway}
		r.run(exitOK, "api POST /demo/records -d {}")
		r.harbor.Inject(applied)
		r.run(exitOK, "api DELETE /demo/records/rec_1")
		r.wantRecords(0)
		r.harbor.Inject(applied, fake.Fault{Status: http.StatusConflict})
		r.run(exitFailed, "api POST /demo/records -d {} --repeatable").says("409", warning)

		r.harbor.Inject(fake.Fault{Status: http.StatusTooManyRequests})
		r.run(exitFailed, "api DELETE /demo/records/rec_1").says("404").hides(warning)
		r.harbor.Inject(applied)
		r.run(exitFailed, "api GET /demo/records/rec_1").says("404").hides(warning)
	})
}
