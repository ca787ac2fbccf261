package bulk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

// What a report keeps of failures. Sizes are in bytes.
const (
	fullFailures = 1000    // how many keep their errors
	maxError     = 4 << 10 // for each of those
	briefText    = 200     // for each of the rest
	lineText     = 1000    // an error's text in a line of output
)

// A failureList holds a job's failures, each within a bound.
type failureList struct{ results []Result }

func (l *failureList) add(r Result) {
	switch {
	case len(l.results) >= fullFailures:
		r.Err = shorten(r.Err, briefText, nil)
	case oversized(r.Err):
		api, _ := errors.AsType[*harborkit.APIError](r.Err)
		r.Err = shorten(r.Err, lineText, trimAnswer(api))
	}
	l.results = append(l.results, r)
}

func (l *failureList) all(yield func(Result) bool) {
	if l != nil {
		slices.Values(l.results)(yield)
	}
}

// oversized reports whether err, or an error that it wraps, holds more than maxError.
func oversized(err error) bool {
	if err == nil {
		return false
	}
	size := len(err.Error())
	switch err := err.(type) { //nolint:errorlint // This is the walk down the tree.
	case *harborkit.APIError:
		size += len(err.Code) + len(err.Message) + len(err.RequestID) + len(err.Details)
		for name, values := range err.Header {
			size += len(name) + len(strings.Join(values, ""))
		}
	case interface{ Unwrap() []error }:
		if slices.ContainsFunc(err.Unwrap(), oversized) {
			return true
		}
	}
	return size > maxError || oversized(errors.Unwrap(err))
}

// trimAnswer returns a copy of e that fits maxError beside a line of text.
func trimAnswer(e *harborkit.APIError) *harborkit.APIError {
	if e == nil {
		return nil
	}
	trimmed := &harborkit.APIError{
		StatusCode: e.StatusCode, RetryAfter: e.RetryAfter, MaxBytes: e.MaxBytes, Method: e.Method, Path: e.Path,
		Code: clip(e.Code, briefText), Message: clip(e.Message, 2*briefText), RequestID: clip(e.RequestID, briefText),
	}
	if len(e.Details) <= maxError/2 { // A part of them would not be JSON.
		trimmed.Details = bytes.Clone(e.Details)
	}
	return trimmed
}

// sentinels are what a shortened error goes on matching.
var sentinels = []error{
	harborkit.ErrRateLimited, harborkit.ErrUnauthorized, harborkit.ErrKeyLocked, harborkit.ErrForbidden,
	harborkit.ErrNotFound, harborkit.ErrTooLarge, harborkit.ErrValidation, harborkit.ErrServer,
	harborkit.ErrBadResponse, harborkit.ErrInvalidRequest, harborkit.ErrNetwork, harborkit.ErrOutcomeUnknown,
	harborkit.ErrWaitTooLong, harborkit.ErrNoToken, harborkit.ErrTruncated,
	ErrDuplicateKey, ErrFatal, context.Canceled, context.DeadlineExceeded,
}

// A shortError stands for an error that is not kept.
type shortError struct {
	text    string
	matches []error
	api     *harborkit.APIError // may be nil
}

func shorten(err error, limit int, api *harborkit.APIError) error {
	short := &shortError{text: errorLine(err, limit), api: api}
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			short.matches = append(short.matches, sentinel)
		}
	}
	return short
}

func (e *shortError) Error() string        { return e.text }
func (e *shortError) Is(target error) bool { return slices.Contains(e.matches, target) }

func (e *shortError) As(target any) bool {
	api, ok := target.(**harborkit.APIError)
	if ok = ok && e.api != nil; ok {
		*api = e.api
	}
	return ok
}

// withDetails adds an answer's details to err's text. They are all that says what
// to fix after a 422, and APIError.Error leaves them out.
func withDetails(err error) error {
	if details := detailsOf(err); details != "" {
		return fmt.Errorf("%w%s", err, details)
	}
	return err
}

// detailsOf returns the text that withDetails adds.
func detailsOf(err error) string {
	var compact bytes.Buffer
	api, ok := errors.AsType[*harborkit.APIError](err)
	if !ok || json.Compact(&compact, api.Details) != nil || compact.String() == "null" {
		return ""
	}
	return clip(": "+compact.String(), lineText/2)
}

// errorLine gives err in at most limit bytes, of which its details may claim half.
func errorLine(err error, limit int) string {
	details := detailsOf(err)
	text := strings.TrimSuffix(err.Error(), details)
	details = clip(details, max(limit/2, limit-len(text)))
	return clip(text, limit-len(details)) + details
}

// clip returns a copy of s that is safe on a terminal and takes at most limit bytes.
func clip(s string, limit int) string {
	if s = plain.Short(s, limit); len(s) > limit {
		s = strings.ToValidUTF8(s[:limit-len("...")], "") + "..."
	}
	return strings.Clone(s)
}
