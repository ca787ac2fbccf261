package harbortest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
)

// newMock returns a private httpmock transport, and the option that sends a
// client's requests to it.
func newMock(t testing.TB) (*httpmock.MockTransport, harborkit.Option) {
	mock := httpmock.NewMockTransport()
	return mock, harborkit.WithHTTPClient(&http.Client{Transport: strictMock{t, mock}})
}

// strictMock consumes a request's body as a real transport does, and fails the
// test on a mistake in it. httpmock alone reports one as a transport error,
// which the client would retry, and which a test that expects an error would pass on.
type strictMock struct {
	t    testing.TB
	mock *httpmock.MockTransport
}

func (s strictMock) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.Body != nil {
		body, err := io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	resp, err := s.mock.RoundTrip(req)
	if !isMistake(err) {
		return resp, err
	}
	problem := fmt.Sprintf("harbortest: %s %s: %v", req.Method, req.URL.RequestURI(), err)
	s.t.Errorf("%s", problem)
	// A status that is never retried, and that matches no sentinel.
	return jsonResponder(http.StatusTeapot, errorBody{Message: problem})(req)
}

// isMistake reports a route with no responder, or a responder that panicked,
// which httpmock tells only by its text.
func isMistake(err error) bool {
	return errors.Is(err, httpmock.NoResponderFound) || err != nil && strings.HasPrefix(err.Error(), "panic in responder")
}
