package harborkit

import (
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/shared"
)

// WithMachine puts a client on a named machine whose wall clock is off by offset().
func WithMachine(host string, offset func() time.Duration) Option {
	return func(c *config) error {
		c.clock = shared.Clock{
			Host: func() string { return host },
			Now:  func() time.Time { return time.Now().UTC().Add(offset()) },
		}
		return nil
	}
}

func FuzzAPIError(f *testing.F) {
	f.Add(`{"error":"rate_limited","retry_after_sec":3}`, "", "")
	f.Add(`{"message":"\u001b[2J","details":{"retry_after_sec":"1e400","max_bytes":-1}}`, "NaN", "x")
	f.Add("<html>", "Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT")
	f.Add("", "9223372037", "")
	f.Fuzz(func(t *testing.T, body, retryAfter, date string) {
		e := parseAPIError(&Response{429, http.Header{"Retry-After": {retryAfter}, "Date": {date}}, []byte(body)})
		if e.RetryAfter < 0 || e.RetryAfter.Seconds() > maxSeconds {
			t.Errorf("RetryAfter = %v", e.RetryAfter)
		}
		if text := e.Error(); !strings.Contains(text, "429") || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("text = %q", text)
		}
	})
}

func FuzzRateLimitHeaders(f *testing.F) {
	f.Add("600", "599")
	f.Add("-1", "99999999999999999999")
	f.Add(" 5 ", "1.5")
	f.Fuzz(func(t *testing.T, limit, left string) {
		a := readHeaders(http.Header{"X-Ratelimit-Limit": {limit}, "X-Ratelimit-Remaining": {left}})
		if a.Limit < 0 || a.Left < 0 {
			t.Errorf("response = %+v", a)
		}
	})
}

func FuzzTokenResponse(f *testing.F) {
	f.Add(`{"token":"abc","expires_in":900}`)
	f.Add(`{"token":"a\r\nb"}`)
	f.Add(`{"token":"abc","expires_in":"1e30"}`)
	f.Fuzz(func(t *testing.T, body string) {
		var tok grant
		if tok.decode(&Response{Body: []byte(body)}) != nil {
			return
		}
		if tok.lifetime <= 0 || tok.lifetime > longestBelieved || tok.token == "" || !route.IsHeaderValue(tok.token) {
			t.Errorf("token %q for %v", tok.token, tok.lifetime)
		}
	})
}

func FuzzListing(f *testing.F) {
	f.Add(`{"items":[{"id":1}],"next":null}`)
	f.Add(`{"items":null}`)
	f.Add(`[]`)
	f.Fuzz(func(t *testing.T, body string) {
		var l Listing[Page]
		if decodeJSON(&Response{StatusCode: 200, Body: []byte(body)}, &l) == nil && l.Items == nil {
			t.Error("a response without a list was accepted")
		}
	})
}
