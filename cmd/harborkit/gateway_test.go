package main

import (
	"testing"

	"github.com/harborkit/harborkit/fake"
)

func TestAGatewaysPage(t *testing.T) {
	const page = "<html><body>Please log in to use this network</body></html>"
	var (
		success  = fake.Fault{Status: 200, Body: page}
		cutOff   = fake.Fault{Status: 200, Body: page, At: fake.MidAnswer, Drop: true, Times: 5}
		forToken = func(status int) fake.Fault { return fake.Fault{Path: "/v1/token", Status: status, Body: page} }
	)
	for name, tc := range map[string]struct {
		fault       fake.Fault
		line        string
		code        int
		shows, says string
	}{
		"is printed for a GET":              {success, "api GET /demo/records", exitOK, page + "\n", "not JSON"},
		"is printed for a POST, and fails":  {success, "api POST /demo/records -d {}", exitFailed, page + "\n", "outcome unknown"},
		"is printed for a PUT, and fails":   {success, "api PUT /demo/records/1 -d {}", exitFailed, page + "\n", "HTML page"},
		"is not printed in part":            {cutOff, "api GET /demo/records", exitFailed, "", "cut off"},
		"leaves a job's POST unknown":       {success, "run calls.jsonl", exitFailed, "1 unknown\n", "--rerun-unknown"},
		"as a token is no success":          {forToken(200), "api GET /demo/records", exitTryLater, "", "HTML page"},
		"as a 403 for a token says to wait": {forToken(403), "api GET /demo/records", exitTryLater, "", "403"},
		"and says so to a job":              {forToken(403), "run calls.jsonl", exitTryLater, "0 done, 1 left to do\n", "run the same command again"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.write("calls.jsonl", posts(1))
				r.harbor.Inject(tc.fault)
				if o := r.run(tc.code, tc.line).shows(tc.shows).says(tc.says); tc.shows == "" {
					o.prints("")
				}
			})
		})
	}
}
