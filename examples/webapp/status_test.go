package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

func TestEachFailureGetsItsStatus(t *testing.T) {
	const always = 1000
	for name, tc := range map[string]struct {
		fault fake.Fault
		want  string // the status and Retry-After
	}{
		"no failure":                 {fake.Fault{}, "200"},
		"a rate limit":               {fake.Fault{Status: 429, RetryAfter: 40 * time.Second}, "429 40"},
		"an outage":                  {fake.Fault{Status: 500, Times: always}, "503 5"},
		"an outage with a wait":      {fake.Fault{Status: 503, RetryAfter: time.Minute}, "503 60"},
		"a slow service":             {fake.Fault{Delay: time.Minute}, "503 5"},
		"a write that may be stored": {fake.Fault{Method: "PATCH", Drop: true, Times: always}, "502"},
		"a rejected key":             {fake.Fault{Path: "/v1/token", Status: 401}, "502"},
		"a missing record":           {fake.Fault{Status: 404}, "404"},
		"a conflict":                 {fake.Fault{Method: "PATCH", Status: 409}, "409"},
		"a bad value":                {fake.Fault{Method: "PATCH", Status: 422}, "422"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, workspace := harbortest.LinkHarbor(t, harborkit.WithJitter(0))
				stored := workspace.Collection(route)
				if err := stored.Seed(fake.Record{"id": "1", "title": "Old", "theme": "dark"}); err != nil {
					t.Fatal(err)
				}
				workspace.Inject(tc.fault)
				defer workspace.ClearFaults()

				response := httptest.NewRecorder()
				service(client).ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/records/1/rename?title=New", nil))
				got := strings.TrimSpace(fmt.Sprint(response.Code, " ", response.Header().Get("Retry-After")))
				if got != tc.want {
					t.Errorf("got %q, want %q", got, tc.want)
				}
				const renamed = `{"id":"1","theme":"dark","title":"New"}`
				if now := string(stored.Records()[0]); (now == renamed) != (got == "200") {
					t.Errorf("the record is %s", now)
				}
			})
		})
	}
}
