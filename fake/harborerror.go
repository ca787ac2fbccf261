package fake

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strconv"
	"time"
)

const (
	codeValidation = "validation_failed"
	codeLocked     = "api_key_locked"
	codeRequest    = "request_too_large"
	codePayload    = "payload_too_large"
)

// harborError is the body of a refusal by LinkHarbor or its ingest endpoint.
type harborError struct {
	Code       string       `json:"error"`
	Message    string       `json:"message"`
	RetryAfter int          `json:"retry_after_sec,omitempty"`
	Details    errorDetails `json:"details,omitzero"`
	RequestID  string       `json:"request_id"`
}

type errorDetails struct {
	RetryAfter int   `json:"retry_after_sec,omitempty"`
	MaxBytes   int64 `json:"max_bytes,omitempty"`
	MaxKB      int64 `json:"max_kb,omitempty"`

	// Assumption: this is how validation_failed gives its field, rule and limit.
	Field string `json:"field,omitempty"`
	Rule  string `json:"rule,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// write sends e. With no code, it gets the one documented for the status.
//
// Assumption: every refusal has a request_id. Where no code is documented the
// fake sends its own, such as fake_404.
func (e harborError) write(w http.ResponseWriter, status int) {
	switch status {
	case http.StatusUnprocessableEntity:
		e.Code = cmp.Or(e.Code, codeValidation)
	case http.StatusTooManyRequests:
		e.Code = cmp.Or(e.Code, "rate_limited")
	default:
		e.Code = cmp.Or(e.Code, madeUpCode(status))
	}
	e.RequestID = "fake-" + rand.Text()[:12]
	writeJSON(w, status, e)
}

// invalid is the 422 for a field that breaks a rule. A limit of 0 is left out.
func invalid(field, rule string, limit int) *harborError {
	return &harborError{
		Message: "The field " + strconv.Quote(field) + " breaks the rule " + strconv.Quote(rule) + ".",
		Details: errorDetails{Field: field, Rule: rule, Limit: limit},
	}
}

// harborErrors gives a service LinkHarbor's format for errors.
type harborErrors struct {
	codes   map[int]string // the service's own default codes, by status
	bodyCap int64          // what request_too_large reports
}

func (h harborErrors) refuse(w http.ResponseWriter, status int, code, message string, wait time.Duration) {
	e := harborError{Code: cmp.Or(code, h.codes[status]), Message: message}
	if e.Code == codeRequest {
		e.Details = errorDetails{MaxBytes: h.bodyCap, MaxKB: h.bodyCap >> 10}
	}
	if code == codeLocked {
		e.Details.RetryAfter = seconds(wait)
	} else {
		e.RetryAfter = seconds(wait)
		setRetryAfter(w, wait)
	}
	e.write(w, status)
}
