package harborkit_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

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
