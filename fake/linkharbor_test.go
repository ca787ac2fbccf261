package fake_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
)

const pages = "GET /v1/pages"

func TestToken(t *testing.T) {
	bubble(t, "lasts fifteen minutes whatever the skew", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		c.login(fake.KeyID, fake.KeySecret).want(200, "expires_in=900", "X-RateLimit-Bucket: token")
		lh.SetSkew(time.Hour)
		time.Sleep(15*time.Minute - 1)
		c.do(pages, "").want(200)
		time.Sleep(time.Nanosecond)
		c.do(pages, "").want(401)
		equal(t, "stats", lh.Stats(), fake.Stats{Requests: 4, Unauthorized: 1, Exchanges: 2, ExpiredTokens: 1})
	})
	bubble(t, "must be whole, from this fake and not revoked", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		_, stranger := workspace(t, fake.LinkHarborConfig{})
		good := c.header.Get("Authorization")
		for _, bad := range []string{"", good[:len(good)-1], good[len("Bearer "):], stranger.header.Get("Authorization")} {
			c.header.Set("Authorization", bad)
			c.do(pages, "").want(401)
		}
		c.header.Set("Authorization", good)
		lh.RevokeTokens()
		c.do(pages, "").want(401)
		c.login(fake.KeyID, fake.KeySecret)
		c.do(pages, "").want(200, "X-RateLimit-Remaining: 599")
		equal(t, "expired tokens", lh.Stats().ExpiredTokens, 0)
	})
	bubble(t, "exchange checks its body and has its own budget", func(t *testing.T) {
		_, c := workspace(t, fake.LinkHarborConfig{TokenLimit: 2, TokenLifetime: time.Minute})
		c.do("POST /v1/token", `{`).want(400)
		c.do("POST /v1/token", `{"key_id":"a"}`).want(422, "error=validation_failed", "details.field=key_secret")
		c.do("POST /v1/token", `{"key_id":"a","key_secret":"b","c":1}`).want(422, "details.field=c")
		c.login(fake.KeyID, fake.KeySecret).want(200, "expires_in=60")
		c.login(fake.KeyID, fake.KeySecret).want(429, "X-RateLimit-Bucket: token")
		c.do(pages, "").want(200)
	})
	bubble(t, "failures in a row bring a lockout", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{LockoutAfter: 2, LockoutFor: time.Minute})
		c.login(fake.KeyID, "wrong").want(401)
		c.login(fake.KeyID, fake.KeySecret).want(200)
		c.login(fake.KeyID, "wrong").want(401)
		c.login("unknown", "wrong").want(401)
		time.Sleep(20 * time.Second)
		c.login(fake.KeyID, fake.KeySecret).want(423,
			"error=api_key_locked", "details.retry_after_sec=40", "retry_after_sec=", "Retry-After:")
		time.Sleep(40 * time.Second)
		c.login(fake.KeyID, fake.KeySecret).want(200)
		lh.LockOut(time.Hour)
		c.login(fake.KeyID, fake.KeySecret).want(423, "details.retry_after_sec=3600")
	})
}

func TestBudget(t *testing.T) {
	bubble(t, "allows 600 in the server's minute", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		lh.SetSkew(17500 * time.Millisecond)
		var crowd sync.WaitGroup
		for range 10 {
			crowd.Go(func() {
				for range 61 {
					if _, err := c.try(t.Context(), pages, ""); err != nil {
						t.Error(err)
					}
				}
			})
		}
		crowd.Wait()
		equal(t, "429s", lh.Stats().RateLimited, 10)
		c.do(pages, "").want(429, "error=rate_limited", "retry_after_sec=43", "Retry-After: 43",
			"X-RateLimit-Limit: 600", "X-RateLimit-Remaining: 0", "Date: Sat, 01 Jan 2000 00:00:17 GMT")
		time.Sleep(42500*time.Millisecond - 1)
		c.do(pages, "").want(429, "Retry-After: 1")
		time.Sleep(time.Nanosecond)
		c.do(pages, "").want(200, "X-RateLimit-Remaining: 599", "X-RateLimit-Bucket: user", "Retry-After:")
	})
	bubble(t, "is shared by keys and other programs", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{Limit: 10, ExtraKeys: map[string]string{"second": "its secret"}})
		c.do(pages, "").want(200)
		equal(t, "granted", lh.Spend(3), 3)
		equal(t, "granted for a negative count", lh.Spend(-3), 0)
		c.login("second", "its secret").want(200)
		c.do(pages, "").want(200, "X-RateLimit-Remaining: 5")
		equal(t, "granted", lh.Spend(9), 5)
		c.do(pages, "").want(429)
	})
	bubble(t, "another bucket counts apart", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		lh.HandleInBucket("slow", 1, "/a", respond(200, ""))
		lh.HandleInBucket("slow", 1, "/b", respond(200, ""))
		c.do("GET /a", "").want(200, "X-RateLimit-Bucket: slow", "X-RateLimit-Limit: 1")
		c.do("GET /b", "").want(429, "X-RateLimit-Bucket: slow")
		c.do(pages, "").want(200, "X-RateLimit-Remaining: 599")
	})
	bubble(t, "a late refund does not reach the next minute", func(t *testing.T) {
		lh, c := workspace(t, fake.LinkHarborConfig{})
		lh.Handle("/slow", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Minute)
			lh.Spend(600)
			w.WriteHeader(http.StatusBadRequest)
		}))
		c.do("GET /slow", "").want(400)
		c.do(pages, "").want(429)
	})
}

func TestWorkspaces(t *testing.T) {
	bubble(t, "have their own records and budget", func(t *testing.T) {
		lh, first := workspace(t, fake.LinkHarborConfig{Limit: 2})
		acme := lh.AddWorkspace("acme")
		second := connect(t, lh)
		acme.AddKey("acme-key", "secret")
		lh.Collection("/things")
		acme.Collection("/things")
		second.login("acme-key", "secret").want(200)

		first.do("POST /things", "{}").want(201)
		lh.Spend(1)
		second.do("GET /things", "").want(200, "items=[]", "X-RateLimit-Remaining: 1")
		equal(t, "workspace", last(lh.Calls()).Workspace, "acme")
		first.do("GET /things", "").want(429)
	})
	bubble(t, "outlive a key that is revoked or replaced", func(t *testing.T) {
		lh, old := workspace(t, fake.LinkHarborConfig{})
		c := connect(t, lh)
		lh.AddKey("new", "secret")
		c.login("new", "secret").want(200)
		old.do(pages, "").want(200)

		lh.RevokeKey(fake.KeyID)
		old.do(pages, "").want(401)
		old.login(fake.KeyID, fake.KeySecret).want(401)
		c.do(pages, "").want(200, "X-RateLimit-Remaining: 598")

		lh.AddKey("new", "rotated")
		c.do(pages, "").want(401)
		c.login("new", "secret").want(401)
		c.login("new", "rotated").want(200)
		c.do(pages, "").want(200)
	})
}

func TestWhatIsCharged(t *testing.T) {
	for _, tc := range []struct {
		status  int
		code    string
		charged bool
	}{
		{200, "", true},
		{400, "", false},
		{401, "", false},
		{403, "insufficient_scope", false},
		{403, "feature_not_available", true},
		{404, "", true},
		{422, "validation_failed", false},
		{422, "", true},
		{500, "", true},
	} {
		bubble(t, fmt.Sprint(tc.status, tc.code), func(t *testing.T) {
			lh, c := workspace(t, fake.LinkHarborConfig{Limit: 1})
			lh.Handle("/route", respond(tc.status, fmt.Sprintf(`{"error":%q}`, tc.code)))
			left := map[bool]int{true: 0, false: 1}[tc.charged]
			c.do("POST /route", "").want(tc.status, fmt.Sprint("X-RateLimit-Remaining:", left))
			equal(t, "logged as charged", last(lh.Calls()).Charged, tc.charged)
			equal(t, "left for others", lh.Spend(1), left)
		})
	}
}

func TestSizeLimits(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{MaxBodyBytes: 2048})
	lh.Handle("/route", respond(204, ""))
	c.do("POST /route", strings.Repeat("x", 2048)).want(204)
	c.do("POST /route", strings.Repeat("x", 2049)).want(413,
		"error=request_too_large", "details.max_bytes=2048", "details.max_kb=2")
	c.header.Set("Content-Type", "multipart/form-data; boundary=x")
	c.do("POST /route", strings.Repeat("x", 2049)).want(413, "error=payload_too_large")

	query := strings.Repeat("q", 16<<10-len("/route?"))
	c.do("GET /route?"+query, "").want(204)
	c.do("GET /route?q"+query, "").want(414)
}

func TestPages(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	if err := lh.SeedPages(map[string]int{"lost": 1}, "text"); err == nil || !strings.Contains(err.Error(), "seed 2") {
		t.Errorf("seeding a string: got %v", err)
	}
	c.do(pages, "").want(200, "items=[]", "Content-Type: application/json")
	equal(t, "error", lh.SeedPages(json.RawMessage(`{"z":9007199254740993,"a":1}`), struct{ N int }{2}), nil)
	c.do(pages, "").want(200, `items=[{"z":9007199254740993,"a":1},{"N":2}]`)

	c.do("GET /v1/unmounted", "").want(404, "error=fake_404")
	lh.Handle(pages, respond(200, `{"items":"mine"}`))
	c.do(pages, "").want(200, "items=mine")
	c.header.Del("Authorization")
	c.do(pages, "").want(401)
}
