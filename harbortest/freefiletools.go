package harbortest

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

// freeFileToolsURL is under a name that is reserved never to resolve.
const freeFileToolsURL = "https://freefiletools.invalid"

// FreeFileTools returns a client with no cache, and the new fake that it talks
// to, which has the documented limits and an unspent hour.
func FreeFileTools(t testing.TB, opts ...harborkit.Option) (*freefiletools.Client, *fake.FreeFileTools) {
	t.Helper()
	server := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
	return FreeFileToolsFor(t, server, freefiletools.Config{}, opts...), server
}

// FreeFileToolsFor returns a client of server, which is usually a
// [fake.FreeFileTools] that you configured or that has other clients. An empty key
// in c stands for [fake.APIKey].
func FreeFileToolsFor(t testing.TB, server http.Handler, c freefiletools.Config, opts ...harborkit.Option) *freefiletools.Client {
	t.Helper()
	return newClient(t, freeFileToolsBuilder(c), Connect(t, server), opts)
}

// MockFreeFileTools returns a client, and the private httpmock transport that
// serves it. Register a responder at POST /api/image-compress, or at another
// tool's path: a request with none fails the test.
func MockFreeFileTools(t testing.TB, opts ...harborkit.Option) (*freefiletools.Client, *httpmock.MockTransport) {
	t.Helper()
	mock, transport := newMock(t)
	return newClient(t, freeFileToolsBuilder(freefiletools.Config{}), transport, opts), mock
}

func freeFileToolsBuilder(c freefiletools.Config) builder[*freefiletools.Client] {
	c.APIKey = cmp.Or(c.APIKey, fake.APIKey)
	return func(opts ...harborkit.Option) (*freefiletools.Client, error) {
		return freefiletools.New(c, append([]harborkit.Option{harborkit.WithBaseURL(freeFileToolsURL)}, opts...)...)
	}
}

// FileResponder responds to a FreeFileTools call with a copy of data as its result. For
// CompressImage, stand-in bytes need an image's content type, or none.
func FileResponder(contentType string, data []byte) httpmock.Responder {
	return bytesResponder(http.StatusOK, contentType, bytes.Clone(data))
}

// freeFileToolsError is a refusal by FreeFileTools, whose "error" is prose.
type freeFileToolsError struct {
	Text       string `json:"error"`
	Message    string `json:"message"`
	RetryAfter int64  `json:"retryAfter,omitempty"`
}

// FreeFileToolsErrorResponder responds with an error in the format of FreeFileTools.
// The documented texts are "Unauthorized", with 401, and "Rate limit exceeded",
// with a 429 that then names no wait.
func FreeFileToolsErrorResponder(status int, text string) httpmock.Responder {
	return jsonResponder(status, freeFileToolsError{Text: text, Message: "A mock error."})
}

// FreeFileToolsRateLimitResponder responds with the 429 of FreeFileTools. It asks
// for wait, rounded up to whole seconds, in the header and in the body.
func FreeFileToolsRateLimitResponder(wait time.Duration) httpmock.Responder {
	body := freeFileToolsError{Text: "Rate limit exceeded", Message: "A mock rate limit.", RetryAfter: seconds(wait)}
	return jsonResponder(http.StatusTooManyRequests, body).
		HeaderSet(http.Header{"Retry-After": {strconv.FormatInt(body.RetryAfter, 10)}})
}
