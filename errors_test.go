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

	hk "github.com/harborkit/harborkit"
)

func TestHandBuiltErrorsMatchOneSentinel(t *testing.T) {
	t.Parallel()
	all := map[error][]hk.APIError{
		hk.ErrRateLimited:  {{StatusCode: 429}, {Code: hk.CodeRateLimited}},
		hk.ErrUnauthorized: {{StatusCode: 401}, {Code: hk.CodeInvalidSecret}, {Code: hk.CodeSignatureInvalid}},
		hk.ErrKeyLocked:    {{Code: hk.CodeKeyLocked}, {StatusCode: 429, Code: hk.CodeKeyLocked}},
		hk.ErrForbidden:    {{StatusCode: 403}, {Code: hk.CodeInsufficientScope}, {Code: hk.CodeFeatureNotAvailable}},
		hk.ErrNotFound:     {{StatusCode: 404}},
		hk.ErrConflict:     {{StatusCode: 409}},
		hk.ErrTooLarge:     {{StatusCode: 413}, {Code: hk.CodeRequestTooLarge}, {Code: hk.CodePayloadTooLarge}},
		hk.ErrValidation:   {{StatusCode: 422}, {Code: hk.CodeValidationFailed}},
		hk.ErrServer:       {{StatusCode: 500}, {StatusCode: 599}},
		hk.ErrBadResponse:  {{StatusCode: 200}},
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
		server := newScript(okay)
		server.RegisterResponder("POST", "/v1/token", reply(401, `{"message":"not `+echo+`"}`))
		lh, err := hk.NewLinkHarbor("id", secret, through(server, nil)...)
		must(t, err)
		equal(t, "message", asAPIError(t, get(t.Context(), lh)).Message, "not [redacted]")
	}
}

func TestATransportsTimeoutIsNotTheCallers(t *testing.T) {
	timeout := func(*http.Request) (*http.Response, error) { return nil, context.DeadlineExceeded }
	err := get(t.Context(), connect(t, newScript(timeout), hk.WithMaxRetries(0)))
	matches(t, err, hk.ErrNetwork)
	matchesNone(t, err, context.DeadlineExceeded)
}

func TestErrorsKeepTheResponse(t *testing.T) {
	t.Parallel()
	fail := func(status int, body string) *hk.APIError {
		lh := connect(t, newScript(reply(status, body)), hk.WithMaxRetries(0))
		return asAPIError(t, lh.Do(t.Context(), "POST", "/v1/links?private=1", nil, nil))
	}
	const details = `{"max_bytes":65536,"max_kb":64,"big":12345678901234567890}`
	e := fail(413, `{"error":"request_too_large","message":"Zu groß","request_id":"r1","details":`+details+`}`)
	equal(t, "text", e.Error(), "POST /v1/links: 413 Request Entity Too Large: request_too_large: Zu groß: {\"max_bytes\":65536,\"max_kb\":64,\"big\":12345678901234567890} (request id r1)")
	equal(t, "MaxBytes", e.MaxBytes, 65536)
	equal(t, "Details", string(e.Details), details)

	equal(t, "lockout's wait", fail(423, `{"error":"api_key_locked","details":{"retry_after_sec":90}}`).RetryAfter, 90*time.Second)
	equal(t, "HTML", fail(502, "<html>oops</html>").Error(), "POST /v1/links: 502 Bad Gateway")
	equal(t, "code beside odd fields", fail(422, `{"message":{},"details":[1],"error":"validation_failed"}`).Code, hk.CodeValidationFailed)
	equal(t, "control characters", fail(400, `{"message":"a\u001b[2J\nb"}`).Error(), `POST /v1/links: 400 Bad Request: a\x1b[2J\nb`)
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
		e := asAPIError(t, connect(t, newScript(reply(422, body))).Do(t.Context(), "POST", "/v1/links?private=1", nil, nil))
		equal(t, "text", e.Error(), text)
		equal(t, "Body", string(e.Body), body[:min(len(body), 4096)])
	}

	// The token straddles the place where the body is cut.
	echo := strings.Repeat(" ", 4090) + mockToken
	e := asAPIError(t, get(t.Context(), connect(t, newScript(reply(400, echo)))))
	equal(t, "the end of an echo", strings.TrimSpace(string(e.Body)), "[redac")

	s := newScript(okay)
	s.RegisterResponder("POST", "/v1/token", reply(200, `{"access_token":"a-live-token"}`))
	equal(t, "the body of a grant", string(asAPIError(t, get(t.Context(), connect(t, s))).Body), "")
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
		"a success":               {"GET", okay, never},
		"a 429":                   {"POST", reply(429, "", "Retry-After", "40"), 40 * time.Second},
		"an outage":               {"GET", reply(500, ""), unknownWait},
		"an outage with a wait":   {"POST", reply(503, "", "Retry-After", "20"), 20 * time.Second},
		"a network failure":       {"PUT", reset, unknownWait},
		"a locked key":            {"GET", reply(423, `{"error":"api_key_locked","details":{"retry_after_sec":90}}`), 90 * time.Second},
		"a POST that got a 500":   {"POST", reply(500, "", "Retry-After", "20"), never},
		"a POST that was lost":    {"POST", reset, never},
		"a refusal with a wait":   {"POST", reply(409, "", "Retry-After", "20"), never},
		"a token that is refused": {"GET", reply(401, ""), never},
		"a bad certificate":       {"GET", httpmock.NewErrorResponder(x509.UnknownAuthorityError{}), never},
	} {
		virtual(t, name, func(t *testing.T) {
			lh := connect(t, newScript(tc.response), hk.WithJitter(0))
			wait, ok := hk.RetryAfter(lh.Do(within(t, 2*time.Second), tc.method, "/v1/links", nil, nil))
			equal(t, "wait", wait, tc.want)
			equal(t, "ok", ok, tc.want != never)
		})
	}
	virtual(t, "a backoff that is too long", func(t *testing.T) {
		lh := connect(t, newScript(reply(500, "")), hk.WithJitter(0), hk.WithBackoff(time.Minute, time.Hour))
		wait, _ := hk.RetryAfter(get(within(t, time.Second), lh))
		equal(t, "wait", wait, time.Minute)
	})
	virtual(t, "a call that was cancelled in an outage", func(t *testing.T) {
		_, ok := hk.RetryAfter(get(cancelledAfter(t, time.Second), connect(t, newScript(reply(500, "")))))
		equal(t, "ok", ok, false)
	})
}
