package harborkit_test

import (
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func TestHandBuiltErrorsMatchOneSentinel(t *testing.T) {
	t.Parallel()
	all := map[error][]harborkit.APIError{
		harborkit.ErrRateLimited:  {{StatusCode: 429}, {Code: harborkit.CodeRateLimited}},
		harborkit.ErrUnauthorized: {{StatusCode: 401}, {Code: harborkit.CodeInvalidSecret}, {Code: harborkit.CodeSignatureInvalid}},
		harborkit.ErrKeyLocked:    {{Code: harborkit.CodeKeyLocked}, {StatusCode: 429, Code: harborkit.CodeKeyLocked}},
		harborkit.ErrForbidden:    {{StatusCode: 403}, {Code: harborkit.CodeInsufficientScope}, {Code: harborkit.CodeFeatureNotAvailable}},
		harborkit.ErrNotFound:     {{StatusCode: 404}},
		harborkit.ErrConflict:     {{StatusCode: 409}},
		harborkit.ErrTooLarge:     {{StatusCode: 413}, {Code: harborkit.CodeRequestTooLarge}, {Code: harborkit.CodePayloadTooLarge}},
		harborkit.ErrValidation:   {{StatusCode: 422}, {Code: harborkit.CodeValidationFailed}},
		harborkit.ErrServer:       {{StatusCode: 500}, {StatusCode: 599}},
		harborkit.ErrBadResponse:  {{StatusCode: 200}},
	}
	for want, errs := range all {
		for _, e := range errs {
			for sentinel := range all {
				if got := errors.Is(&e, sentinel); got != errors.Is(sentinel, want) {
					t.Errorf("errors.Is(%q, %q) = %v", &e, sentinel, got)
				}
			}
		}
	}
}

func TestAnEscapedEchoOfTheSecretIsRedacted(t *testing.T) {
	const secret = "top/secret&key"
	for _, echo := range []string{`top\/secret&key`, `top/secret\u0026key`} {
		server := rig.NewScript(rig.Okay)
		server.RegisterResponder("POST", "/v1/token", rig.Reply(401, `{"message":"not `+echo+`"}`))
		lh, err := harborkit.NewLinkHarbor("id", secret, rig.Through(server, nil)...)
		expect.NoError(t, err)
		expect.Equal(t, "message", expect.APIError(t, rig.Get(t.Context(), lh)).Message, "not [redacted]")
	}
}

func TestATransportsTimeoutIsNotTheCallers(t *testing.T) {
	timeout := func(*http.Request) (*http.Response, error) { return nil, context.DeadlineExceeded }
	err := rig.Get(t.Context(), rig.Connect(t, rig.NewScript(timeout), harborkit.WithMaxRetries(0)))
	expect.Is(t, err, harborkit.ErrNetwork)
	expect.IsNot(t, err, context.DeadlineExceeded)
}

func TestErrorsKeepTheResponse(t *testing.T) {
	t.Parallel()
	fail := func(status int, body string) *harborkit.APIError {
		lh := rig.Connect(t, rig.NewScript(rig.Reply(status, body)), harborkit.WithMaxRetries(0))
		return expect.APIError(t, lh.Do(t.Context(), "POST", "/v1/links?private=1", nil, nil))
	}
	const details = `{"max_bytes":65536,"max_kb":64,"big":12345678901234567890}`
	e := fail(413, `{"error":"request_too_large","message":"Zu groß","request_id":"r1","details":`+details+`}`)
	expect.Equal(t, "text", e.Error(), "POST /v1/links: 413 Request Entity Too Large: request_too_large: Zu groß: {\"max_bytes\":65536,\"max_kb\":64,\"big\":12345678901234567890} (request id r1)")
	expect.Equal(t, "MaxBytes", e.MaxBytes, 65536)
	expect.Equal(t, "Details", string(e.Details), details)

	expect.Equal(t, "lockout's wait", fail(423, `{"error":"api_key_locked","details":{"retry_after_sec":90}}`).RetryAfter, 90*time.Second)
	expect.Equal(t, "HTML", fail(502, "<html>oops</html>").Error(), "POST /v1/links: 502 Bad Gateway")
	expect.Equal(t, "code beside odd fields", fail(422, `{"message":{},"details":[1],"error":"validation_failed"}`).Code, harborkit.CodeValidationFailed)
	expect.Equal(t, "control characters", fail(400, `{"message":"a\u001b[2J\nb"}`).Error(), `POST /v1/links: 400 Bad Request: a\x1b[2J\nb`)
}

func TestABodyOfAnotherShapeIsKept(t *testing.T) {
	t.Parallel()
	const status = "POST /v1/links: 422 Unprocessable Entity"
	long := strings.Repeat("x", 5000)
	for body, text := range map[string]string{
		`{"error": ["title is too long"]}`:               status + `: {"error":["title is too long"]}`,
		`{"error":"invalid","fields":{"title":"long"}}`:  status + `: invalid: {"error":"invalid","fields":{"title":"long"}}`,
		"title is\ntoo long\x1b[2J":                      status + `: title is too long\x1b[2J`,
		"Cannot POST /v1/links?private=1 today":          status + ": Cannot POST /v1/links?... today",
		long:                                             status + ": " + long[:200] + "...",
		`{"error":"invalid","request_id":"r1"}`:          status + ": invalid (request id r1)",
		`{"message":"Too long.","fields":{"title":"x"}}`: status + ": Too long.",
		"\n<!DOCTYPE html><title>Oops</title>":           status,
		"\xff\xfe":                                       status,
		"{}":                                             status,
	} {
		e := expect.APIError(t, rig.Connect(t, rig.NewScript(rig.Reply(422, body))).Do(t.Context(), "POST", "/v1/links?private=1", nil, nil))
		expect.Equal(t, "text", e.Error(), text)
		expect.Equal(t, "Body", string(e.Body), body[:min(len(body), 4096)])
	}

	// The token straddles the place where the body is cut.
	echo := strings.Repeat(" ", 4090) + rig.MockToken
	e := expect.APIError(t, rig.Get(t.Context(), rig.Connect(t, rig.NewScript(rig.Reply(400, echo)))))
	expect.Equal(t, "the end of an echo", strings.TrimSpace(string(e.Body)), "[redac")

	s := rig.NewScript(rig.Okay)
	s.RegisterResponder("POST", "/v1/token", rig.Reply(200, `{"access_token":"a-live-token"}`))
	expect.Equal(t, "the body of a grant", string(expect.APIError(t, rig.Get(t.Context(), rig.Connect(t, s))).Body), "")
}

func TestALargeBodyOfTheDocumentedShapeIsShownOnce(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 5000)
	for _, body := range []string{`{"details": ["needle", "` + long + `"]}`, `{"error": "needle ` + long + `"}`} {
		err := rig.Get(t.Context(), rig.Connect(t, rig.NewScript(rig.Reply(422, body))))
		expect.Equal(t, "mentions", strings.Count(err.Error(), "needle"), 1)
	}
}

func TestARefusalDoesNotEchoTheRequestsSecrets(t *testing.T) {
	t.Parallel()
	const sent = `{"slug":"kept","password":"leak-long&1","users":[{"pin":"leak"}]}`
	for _, body := range []string{
		`{"detail":[{"input":` + sent + `}]}`,
		`{"error":"validation_failed","details":{"field":"kept","value":"leak"}}`,
		`{"message":"leak-long\u00261 is too weak to be kept"}`,
		`kept: bad value leak-long&1`,
	} {
		err := rig.Connect(t, rig.NewScript(rig.Reply(422, body))).Do(t.Context(), "POST", "/v1/links", []byte(sent), nil)
		expect.Mentions(t, err, "kept", "[redacted]")
		if shown := err.Error() + string(expect.APIError(t, err).Body); strings.Contains(shown, "leak") {
			t.Errorf("the error and its body show %s", shown)
		}
	}
}

func TestAMessageDoesNotEchoTheRequestsQuery(t *testing.T) {
	t.Parallel()
	lh := rig.Connect(t, rig.NewScript(rig.Reply(404, `{"message":"Route GET:/v1/links?private=1 not found, see /help?topic=routes"}`)))
	err := lh.Do(t.Context(), "GET", "/v1/links?private=1", nil, nil)
	expect.Equal(t, "text", err.Error(), "GET /v1/links: 404 Not Found: Route GET:/v1/links?... not found, see /help?topic=routes")
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	const never, unknownWait = 0, 5 * time.Second
	reset := httpmock.NewErrorResponder(errors.New("reset"))
	for name, tc := range map[string]struct {
		method   string
		response httpmock.Responder
		want     time.Duration
	}{
		"a success":               {"GET", rig.Okay, never},
		"a 429":                   {"POST", rig.Reply(429, "", "Retry-After", "40"), 40 * time.Second},
		"an outage":               {"GET", rig.Reply(500, ""), unknownWait},
		"an outage with a wait":   {"POST", rig.Reply(503, "", "Retry-After", "20"), 20 * time.Second},
		"a network failure":       {"PUT", reset, unknownWait},
		"a locked key":            {"GET", rig.Reply(423, `{"error":"api_key_locked","details":{"retry_after_sec":90}}`), 90 * time.Second},
		"a POST that got a 500":   {"POST", rig.Reply(500, "", "Retry-After", "20"), never},
		"a POST that was lost":    {"POST", reset, never},
		"a refusal with a wait":   {"POST", rig.Reply(409, "", "Retry-After", "20"), never},
		"a token that is refused": {"GET", rig.Reply(401, ""), never},
		"a bad certificate":       {"GET", httpmock.NewErrorResponder(x509.UnknownAuthorityError{}), never},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			lh := rig.Connect(t, rig.NewScript(tc.response), harborkit.WithJitter(0))
			wait, ok := harborkit.RetryAfter(lh.Do(rig.Within(t, 2*time.Second), tc.method, "/v1/links", nil, nil))
			expect.Equal(t, "wait", wait, tc.want)
			expect.Equal(t, "ok", ok, tc.want != never)
		})
	}
	rig.Virtual(t, "a backoff that is too long", func(t *testing.T) {
		lh := rig.Connect(t, rig.NewScript(rig.Reply(500, "")), harborkit.WithJitter(0), harborkit.WithBackoff(time.Minute, time.Hour))
		wait, _ := harborkit.RetryAfter(rig.Get(rig.Within(t, time.Second), lh))
		expect.Equal(t, "wait", wait, time.Minute)
	})
	rig.Virtual(t, "a call that was cancelled in an outage", func(t *testing.T) {
		_, ok := harborkit.RetryAfter(rig.Get(rig.CancelledAfter(t, time.Second), rig.Connect(t, rig.NewScript(rig.Reply(500, "")))))
		expect.Equal(t, "ok", ok, false)
	})
}
