package harbortest

import (
	"errors"
	"fmt"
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
	return mock, through(inProcess{strictMock{t, mock}, fmt.Sprintf("%p", mock)})
}

// strictMock consumes a request's body as a real transport does, and fails the
// test on a mistake in it. httpmock alone reports one as a transport error,
// which the client would retry, and which a test that expects an error would pass on.
type strictMock struct {
	t    testing.TB
	mock *httpmock.MockTransport
}

func (s strictMock) RoundTrip(req *http.Request) (*http.Response, error) {
	req, _, err := buffered(req)
	if err != nil {
		return nil, err
	}
	resp, err := s.mock.RoundTrip(req)
	if !isMistake(err) {
		return resp, err
	}
	return mistake(s.t, req, fmt.Sprintf("%s %s: %v", req.Method, req.URL.RequestURI(), err))
}

// mistake fails the test, and responds with a status that is never retried and matches no sentinel.
func mistake(t testing.TB, req *http.Request, problem string) (*http.Response, error) {
	problem = "harbortest: " + problem
	t.Errorf("%s", problem)
	return jsonResponder(http.StatusTeapot, errorBody{Message: problem})(req)
}

// isMistake reports a route with no responder, or a responder that panicked,
// which httpmock tells only by its text.
func isMistake(err error) bool {
	return errors.Is(err, httpmock.NoResponderFound) || err != nil && strings.HasPrefix(err.Error(), "panic in responder")
}
