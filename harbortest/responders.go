package harbortest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
)

// errorBody is a refusal by LinkHarbor or its ingest endpoint.
type errorBody struct {
	Code       string `json:"error,omitempty"`
	Message    string `json:"message"`
	RetryAfter int64  `json:"retry_after_sec,omitempty"`
	Details    any    `json:"details,omitempty"`
}

// ErrorResponder responds with an error in the format of LinkHarbor and its ingest
// endpoint. The documented codes are constants such as [harborkit.CodeInsufficientScope].
//
// One value in details becomes the error's "details", and several become a list
// there. It panics if they do not encode as JSON.
func ErrorResponder(status int, code string, details ...any) httpmock.Responder {
	body := errorBody{Code: code, Message: "A mock error."}
	if len(details) == 1 {
		body.Details = details[0]
	} else if len(details) > 1 {
		body.Details = details
	}
	return jsonResponder(status, body)
}

// RateLimitResponder responds with the 429 of LinkHarbor and its ingest endpoint.
// It asks for wait, rounded up to whole seconds, in the header and in the body.
func RateLimitResponder(wait time.Duration) httpmock.Responder {
	body := errorBody{Code: harborkit.CodeRateLimited, Message: "A mock rate limit.", RetryAfter: seconds(wait)}
	return jsonResponder(http.StatusTooManyRequests, body).
		HeaderSet(http.Header{"Retry-After": {strconv.FormatInt(body.RetryAfter, 10)}})
}

// Sequence gives one request to each responder in turn, and all that follow to
// the last. Unlike [httpmock.Responder.Then] it holds no lock while it responds,
// so concurrent requests overlap, and a delay does not hang a synctest bubble.
func Sequence(first httpmock.Responder, rest ...httpmock.Responder) httpmock.Responder {
	responders := slices.Concat([]httpmock.Responder{first}, rest)
	var requests atomic.Int64
	return func(req *http.Request) (*http.Response, error) {
		return responders[min(int(requests.Add(1)), len(responders))-1](req)
	}
}

// jsonResponder panics if body cannot be encoded, which is a mistake in the test.
func jsonResponder[T any](status int, body T) httpmock.Responder {
	data, err := json.Marshal(body)
	if err != nil {
		panic(fmt.Sprintf("harbortest: encoding a response: %v", err))
	}
	return bytesResponder(status, "application/json", data)
}

// bytesResponder gives each response its own header, with the date and the length
// that a server would send and httpmock's responders leave out.
func bytesResponder(status int, contentType string, body []byte) httpmock.Responder {
	return func(req *http.Request) (*http.Response, error) {
		return &http.Response{
			Status:     fmt.Sprintf("%d %s", status, http.StatusText(status)),
			StatusCode: status,
			Header: http.Header{
				"Content-Type": {contentType},
				"Date":         {time.Now().UTC().Format(http.TimeFormat)},
			},
			ContentLength: int64(len(body)),
			Body:          io.NopCloser(bytes.NewReader(body)),
			Request:       req,
		}, nil
	}
}

// seconds rounds a wait up, as a server does.
func seconds(d time.Duration) int64 { return int64((max(d, 0) + time.Second - 1) / time.Second) }
