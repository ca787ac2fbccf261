package harborkit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/wire"
)

// What the service said. An [*APIError] matches these by its status or code.
var (
	// ErrRateLimited is a 429, or a permit too far off to wait for.
	ErrRateLimited = errors.New("rate limited")
	// ErrUnauthorized is a 401, or a key that the token exchange rejected.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrKeyLocked is the code api_key_locked, under any status.
	ErrKeyLocked = errors.New("API key locked")
	// ErrForbidden is a 403: a missing scope, or a feature outside the plan.
	ErrForbidden = errors.New("forbidden")
	// ErrNotFound is a 404.
	ErrNotFound = errors.New("not found")
	// ErrConflict is a 409, as when another record has the key.
	ErrConflict = errors.New("conflict")
	// ErrTooLarge is a 413, or a body refused for its size before sending.
	ErrTooLarge = errors.New("too large")
	// ErrValidation is a 422.
	ErrValidation = errors.New("validation failed")
	// ErrServer is a 5xx.
	ErrServer = errors.New("server error")
	// ErrBadResponse is a 2xx whose body cannot be used. The call was applied,
	// unless the body is an HTML page, which may be a gateway's.
	ErrBadResponse = errors.New("unusable response")
)

// What happened on the client's side. These wrap their cause.
var (
	// ErrInvalidRequest means that the request was refused for its own faults, and not applied.
	ErrInvalidRequest = errors.New("invalid request")
	// ErrNetwork means that no whole response came: a failed connection, a timeout or a cut-off
	// body. An error from the function of [NewLinkHarborFromFunc] matches it too.
	ErrNetwork = errors.New("network failure")
	// ErrOutcomeUnknown means that a write may have been applied: it is not safe to
	// repeat, or it was repeated and then refused.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrWaitTooLong means that the next wait would pass the context's deadline or [WithMaxWait].
	ErrWaitTooLong = errors.New("wait too long")
	// ErrNoToken means that the token exchange failed, so the attempt was not sent.
	ErrNoToken = errors.New("no token")
)

// The values of [APIError.Code] that LinkHarbor documents.
const (
	CodeInsufficientScope   = "insufficient_scope"    // 403
	CodeFeatureNotAvailable = "feature_not_available" // 403
	CodeRequestTooLarge     = "request_too_large"     // 413; see APIError.MaxBytes
	CodePayloadTooLarge     = "payload_too_large"     // 413, for a file or an ingest body
	CodeValidationFailed    = "validation_failed"     // 422; see APIError.Details
	CodeRateLimited         = "rate_limited"          // 429
	CodeKeyLocked           = "api_key_locked"        // under an undocumented status
	CodeInvalidJSON         = "invalid_json"          // 400, from ingest
	CodeInvalidSecret       = "invalid_secret"        // 401, from ingest
	CodeSignatureInvalid    = "signature_invalid"     // 401, from ingest
)

// APIError is a response that is not a usable success. It is returned as a
// pointer, often wrapped: use [errors.As] to get it, or [errors.Is] with a
// sentinel. One built by hand matches the sentinels just as a real one does.
type APIError struct {
	// StatusCode is 0 when the client held the request back for lack of budget.
	StatusCode int
	// Code is the body's "error": a Code constant from LinkHarbor, prose from FreeFileTools.
	Code string
	// Message is for people. LinkHarbor writes it in the account's language.
	Message   string
	RequestID string
	// RetryAfter is how long to wait before trying again, or 0 if that is not known.
	RetryAfter time.Duration
	// MaxBytes is the body cap that a 413 names, or 0.
	MaxBytes int64
	// Details is the body's "details", whole.
	Details json.RawMessage
	// Method and Path name the request. Path has no query, which may be private.
	Method, Path string
	// Header holds the response's headers.
	Header http.Header
	// Body is the first 4 KiB of the response's body. Secrets are redacted in it, as they are
	// in Message and Details: the client's own, and any that the request sent in a JSON
	// field with a name such as "password".
	Body []byte

	cause      error
	documented bool // the body has only the documented fields, so the others here say all that it does
	waitGiven  bool // RetryAfter is the server's word, even if it is 0
	exchange   bool // the response is the token exchange's, not that of the user's call
}

// Error gives the method, path, status, code, message, details, wait and request id, as
// one line that is safe to print on a terminal. If a refusal has no message, the start
// of its body stands in for that, unless the body is an HTML page.
func (e *APIError) Error() string {
	var parts []string
	add := func(s string) {
		s = strings.TrimSpace(s)
		if s != "" {
			parts = append(parts, plain.Short(e.withoutOwnQuery(s), 300))
		}
	}
	add(e.Method + " " + e.Path)
	if e.StatusCode != 0 {
		add(fmt.Sprintf("%d %s", e.StatusCode, http.StatusText(e.StatusCode)))
	}
	if e.Code != http.StatusText(e.StatusCode) {
		add(e.Code)
	}
	add(cmp.Or(e.Message, e.excerpt()))
	var details bytes.Buffer
	if json.Compact(&details, e.Details) == nil && details.String() != "null" {
		add(details.String())
	}
	if e.cause != nil {
		add(e.cause.Error())
	}
	text := cmp.Or(strings.Join(parts, ": "), "API error")
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry in %v)", roundWait(e.RetryAfter))
	}
	if e.RequestID != "" {
		text += fmt.Sprintf(" (request id %s)", plain.Short(e.RequestID, 100))
	}
	return text
}

// withoutOwnQuery removes the query from each place where text quotes the request's URL.
func (e *APIError) withoutOwnQuery(text string) string {
	start := e.Path + "?"
	if e.Path == "" || !strings.Contains(text, start) {
		return text
	}
	quotedURL := regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(start, "")) + `[^\s"]+`)
	return quotedURL.ReplaceAllLiteralString(text, start+"...")
}

// echoedQuery matches the query of a URL that a body quotes, which may be private.
var echoedQuery = regexp.MustCompile(`\?[^\s"]+=[^\s"]*`)

// excerpt returns the start of a refusal's body, if that is text and says more than e's fields.
func (e *APIError) excerpt() string {
	if e.Message != "" || e.StatusCode/100 == 2 || e.documented {
		return ""
	}
	text := string(e.Body)
	var compact bytes.Buffer
	if json.Compact(&compact, e.Body) == nil {
		text = compact.String()
	}
	text = strings.Join(strings.Fields(text), " ")
	isMarkup := strings.HasPrefix(strings.TrimPrefix(text, "\ufeff"), "<") || wire.IsWebPage(e.Header, e.Body)
	isText := utf8.ValidString(text) || len(e.Body) == maxErrorBody // The cut may have split a character.
	if isMarkup || !isText {
		return ""
	}
	return plain.Short(echoedQuery.ReplaceAllString(text, "?..."), 200)
}

// hide removes secrets that the request has sent from what the server says about it.
func (e *APIError) hide(secrets []string) {
	e.Message = string(redact([]byte(e.Message), secrets))
	e.Details = redactStrings(e.Details, secrets)
	e.Body = redactStrings(e.Body, secrets)
}

// Unwrap returns why a 2xx was unusable, or why a request was held back.
func (e *APIError) Unwrap() error { return e.cause }

// Is reports whether the status or code means target.
func (e *APIError) Is(target error) bool {
	if e.Code == CodeKeyLocked {
		return target == ErrKeyLocked
	}
	status := e.StatusCode
	switch target {
	case ErrRateLimited:
		return status == http.StatusTooManyRequests || e.Code == CodeRateLimited
	case ErrUnauthorized:
		return status == http.StatusUnauthorized || e.Code == CodeInvalidSecret || e.Code == CodeSignatureInvalid ||
			e.exchange && e.rejectsKey()
	case ErrServer:
		return status >= 500
	}
	if e.exchange {
		return false // The rest would be taken for news of the user's own request.
	}
	switch target {
	case ErrForbidden:
		return status == http.StatusForbidden || e.Code == CodeInsufficientScope || e.Code == CodeFeatureNotAvailable
	case ErrNotFound:
		return status == http.StatusNotFound
	case ErrConflict:
		return status == http.StatusConflict
	case ErrTooLarge:
		return status == http.StatusRequestEntityTooLarge || e.Code == CodeRequestTooLarge || e.Code == CodePayloadTooLarge
	case ErrValidation:
		return status == http.StatusUnprocessableEntity || e.Code == CodeValidationFailed
	case ErrBadResponse:
		return status/100 == 2
	}
	return false
}

// rejectsKey reports whether an exchange's response blames the credentials. Without
// the service's JSON it may be a gateway's. Assumption: these statuses do; the
// vendor documents none.
func (e *APIError) rejectsKey() bool {
	switch e.StatusCode {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity:
		return e.Code != ""
	}
	return false
}

// defaultRetryAfter is what [RetryAfter] advises when nothing names a wait.
const defaultRetryAfter = 5 * time.Second

// RetryAfter reports whether the call that failed with err is safe and worth making
// again later, and how long to wait first. If ok, the wait is above zero: it is what the
// server or the client's pacing asks for, or else 5 s.
//
// That holds for a rate limit, a locked key, an outage of the service, the network or the
// token exchange, a deadline that has passed, and a listing that changed while it was read.
// It never holds for [ErrOutcomeUnknown], a rejected key, any other 4xx, or a cancellation.
func RetryAfter(err error) (wait time.Duration, ok bool) {
	isAny := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	if isAny(ErrOutcomeUnknown, ErrUnauthorized, ErrInvalidRequest, context.Canceled) {
		return 0, false
	}
	if failure, ok := errors.AsType[*wire.Error](err); ok && failure.Kind == wire.Blocked { // As by a bad certificate.
		return 0, false
	}
	if !isAny(ErrRateLimited, ErrWaitTooLong, ErrKeyLocked, ErrServer, ErrNetwork, ErrNoToken, context.DeadlineExceeded, listing.ErrChanged) {
		return 0, false
	}
	wait = apiErrorIn(err).RetryAfter
	if wait > 0 {
		return wait, true
	}
	tooLong, _ := errors.AsType[waitError](err)
	return max(tooLong.wait, defaultRetryAfter), true
}

// An errorBody has the fields that the services document for a response that is not a 2xx.
type errorBody struct {
	Error         string          `json:"error"`
	Message       string          `json:"message"`
	RequestID     string          `json:"request_id"`
	Details       json.RawMessage `json:"details"`
	RetryAfterSec json.RawMessage `json:"retry_after_sec"`
	RetryAfter    json.RawMessage `json:"retryAfter"`
}

// isDocumented reports whether a body is a JSON object with no more than the documented
// fields, each of its documented type.
func isDocumented(body []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(new(errorBody)) == nil
}

// parseAPIError reads a response that is not a 2xx. A body that is not the
// documented JSON costs only the fields that it would have given.
func parseAPIError(r *Response) *APIError {
	var body errorBody
	var details struct {
		MaxBytes      int64           `json:"max_bytes"`
		RetryAfterSec json.RawMessage `json:"retry_after_sec"`
	}
	_ = json.Unmarshal(r.Body, &body)
	_ = json.Unmarshal(body.Details, &details)

	e := &APIError{
		StatusCode: r.StatusCode,
		Code:       body.Error,
		Message:    body.Message,
		RequestID:  body.RequestID,
		MaxBytes:   details.MaxBytes,
		Details:    body.Details,
		Header:     r.Header,
		documented: isDocumented(r.Body),
	}
	if r.StatusCode/100 == 3 {
		e.Message = strings.TrimSpace(plain.Short(e.Message, 50) + " " + explainRedirect(r.Header))
	}
	e.RetryAfter, e.waitGiven = parseRetryAfter(r.Header)
	for _, field := range []json.RawMessage{body.RetryAfterSec, body.RetryAfter, details.RetryAfterSec} {
		if !e.waitGiven {
			e.RetryAfter, e.waitGiven = parseSeconds(string(field))
		}
	}
	return e
}

// explainRedirect names the place that a 3xx points to, without its query.
func explainRedirect(h http.Header) string {
	const advice = "redirects are not followed; check the base URL and the path"
	to, err := url.Parse(h.Get("Location"))
	if err != nil || to.Host == "" && to.Path == "" {
		return advice
	}
	place := url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path, RawPath: to.RawPath}
	return fmt.Sprintf("it points to %s, but %s", plain.Short(place.String(), 150), advice)
}

// maxErrorBody is the length of [APIError.Body].
const maxErrorBody = 4 << 10

// startOf returns as much of a redacted body as an [APIError] keeps. A short one that
// was cut off is left out, as it may end in a part of a secret, which redaction misses.
func startOf(body []byte, wasCut bool) []byte {
	if wasCut && len(body) < 2*maxErrorBody {
		return nil
	}
	return bytes.Clone(body[:min(len(body), maxErrorBody)])
}

// parseRetryAfter reads seconds or a date, which it measures on the server's clock.
func parseRetryAfter(h http.Header) (time.Duration, bool) {
	value := h.Get("Retry-After")
	if until, err := http.ParseTime(value); err == nil {
		now, err := http.ParseTime(h.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return min(max(0, until.Sub(now)), maxSeconds*time.Second), true
	}
	first, _, _ := strings.Cut(value, ",") // A proxy may have repeated it.
	return parseSeconds(first)
}

// maxSeconds keeps sums of waits from overflowing.
const maxSeconds = 1e9

// parseSeconds reads a number of seconds, bare or as a JSON string.
func parseSeconds(s string) (time.Duration, bool) {
	seconds, err := strconv.ParseFloat(strings.Trim(s, ` "`), 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		return 0, false
	}
	return time.Duration(min(seconds, maxSeconds) * float64(time.Second)), true
}

// redact removes the secrets that data echoes, as they are or as JSON or Go escapes them.
func redact(data []byte, secrets []string) []byte {
	for _, s := range secrets {
		if len(s) < 8 { // A test's placeholder, which may be an ordinary word.
			continue
		}
		asJSON, _ := json.Marshal(s) // A string cannot fail.
		asGo := strconv.Quote(s)
		for _, form := range []string{s, string(asJSON[1 : len(asJSON)-1]), asGo[1 : len(asGo)-1], strings.ReplaceAll(s, "/", `\/`)} {
			if bytes.Contains(data, []byte(form)) {
				data = bytes.ReplaceAll(data, []byte(form), []byte("[redacted]"))
			}
		}
	}
	return data
}

// redactStrings is [redact], and also removes a short secret where it is a whole JSON string.
func redactStrings(data []byte, secrets []string) []byte {
	for _, s := range secrets {
		quoted := []byte(strconv.Quote(s))
		if bytes.Contains(data, quoted) {
			data = bytes.ReplaceAll(data, quoted, []byte(`"[redacted]"`))
		}
	}
	return redact(data, secrets)
}

// redactError returns err, unless it quotes a secret. What then stands in for it
// matches the same errors, but cannot be unwrapped.
func redactError(err error, secrets []string) error {
	text := string(redact([]byte(err.Error()), secrets))
	if text == err.Error() {
		return err
	}
	return &redactedError{text, func(target error) bool { return errors.Is(err, target) }}
}

type redactedError struct {
	text string
	is   func(error) bool // a function, so that no fmt verb reaches the original
}

func (e *redactedError) Error() string        { return e.text }
func (e *redactedError) Is(target error) bool { return e.is(target) }

// redact removes secrets from the headers and the body.
func (r *Response) redact(secrets []string) {
	r.Header = redactHeader(r.Header, secrets)
	r.Body = redact(r.Body, secrets)
}

// redactHeader returns a copy of h without the secrets.
func redactHeader(h http.Header, secrets []string) http.Header {
	h = h.Clone()
	for _, values := range h {
		for i, v := range values {
			values[i] = string(redact([]byte(v), secrets))
		}
	}
	return h
}

// apiErrorIn returns the [*APIError] in err, or an empty one.
func apiErrorIn(err error) *APIError {
	if api, ok := errors.AsType[*APIError](err); ok {
		return api
	}
	return &APIError{}
}

// An unknownError is the failure of a write that may have been applied.
type unknownError struct{ cause error }

func (e unknownError) Error() string   { return ErrOutcomeUnknown.Error() + ": " + e.cause.Error() }
func (e unknownError) Unwrap() []error { return []error{ErrOutcomeUnknown, e.cause} }

// causeOfUnknown returns the failure behind an [ErrOutcomeUnknown], which does not match that.
func causeOfUnknown(err error) error {
	if unknown, ok := errors.AsType[unknownError](err); ok {
		return unknown.cause
	}
	if api, ok := errors.AsType[*APIError](err); ok { // The error is that of another Doer, such as a mock.
		return api
	}
	return ErrNetwork
}

// A waitError is an [ErrWaitTooLong] with the wait that was refused, and the reason for that wait.
type waitError struct {
	wait  time.Duration
	cause error
}

func (e waitError) Error() string {
	return fmt.Sprintf("%v (%v): %v", ErrWaitTooLong, roundWait(e.wait), e.cause)
}

func (e waitError) Unwrap() []error { return []error{ErrWaitTooLong, e.cause} }

// roundWait drops digits that no reader wants.
func roundWait(d time.Duration) time.Duration {
	if d >= 10*time.Second {
		return d.Round(time.Second)
	}
	return d.Round(time.Millisecond)
}
