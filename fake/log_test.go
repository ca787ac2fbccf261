package fake_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/harborkit/harborkit/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func sum(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

func TestLog(t *testing.T) {
	bubble(t, "describes a call and holds no credential", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		lh.Handle("/route", respond(403, `{"error":"feature_not_available"}`))
		lh.SetSkew(-time.Hour)
		c.do("PUT /route?q=a%20b", "body")
		equal(t, "call", last(lh.Calls()), fake.Call{
			Time: time.Now().Add(-time.Hour), Method: "PUT", Path: "/route", Query: "q=a%20b",
			Status: 403, Code: "feature_not_available", Bucket: "user", Charged: true,
			Body: "body", BodySize: 4, BodySHA256: sum("body"),
		})
		log := fmt.Sprintf("%#v", lh.Calls())
		for _, secret := range []string{fake.KeySecret, strings.TrimPrefix(c.header.Get("Authorization"), "Bearer ")} {
			equal(t, "log holds "+secret, strings.Contains(log, secret), false)
		}
	})
	bubble(t, "keeps the start of a long body", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		c.do("POST /route", strings.Repeat("x", 70_000))
		equal(t, "kept", len(last(lh.Calls()).Body), 64<<10)
		equal(t, "size", last(lh.Calls()).BodySize, 70_000)
	})
	bubble(t, "includes a call that its handler aborted", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		lh.Handle("/abort", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		if _, err := c.try(t.Context(), "POST /abort", ""); err == nil {
			t.Error("an aborted call got a response")
		}
		equal(t, "call", last(lh.Calls()), fake.Call{Time: time.Now(), Method: "POST", Path: "/abort", Bucket: "user", Charged: true})
	})
	for size, want := range map[int]string{0: "/v1/token/0/1/2", 2: "/1/2", -1: ""} {
		bubble(t, fmt.Sprint("of size ", size), func(t *testing.T) {
			lh, c := workspace(t, fake.LinkHarborConfig{LogSize: size})
			for i := range 3 {
				c.do(fmt.Sprint("GET /", i), "")
			}
			var paths strings.Builder
			for _, call := range lh.Calls() {
				paths.WriteString(call.Path)
			}
			equal(t, "paths", paths.String(), want)
			equal(t, "requests", lh.Stats().Requests, 4)
		})
	}
}
