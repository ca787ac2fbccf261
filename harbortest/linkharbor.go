package harbortest

import (
	"net/http"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// linkHarborURL is under a name that is reserved never to resolve.
const linkHarborURL = "https://linkharbor.invalid"

// LinkHarbor returns a client, and the new fake that it talks to, which has the
// documented limits and no pages.
func LinkHarbor(t testing.TB, opts ...harborkit.Option) (*harborkit.LinkHarbor, *fake.LinkHarbor) {
	t.Helper()
	server := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	return LinkHarborFor(t, server, opts...), server
}

// LinkHarborFor returns a client of server, which is usually a [fake.LinkHarbor]
// that you configured or that has other clients. The client's key is
// [fake.KeyID] and [fake.KeySecret]; for another, use [Connect].
func LinkHarborFor(t testing.TB, server http.Handler, opts ...harborkit.Option) *harborkit.LinkHarbor {
	t.Helper()
	return newClient(t, newLinkHarbor, Connect(t, server), opts)
}

// MockLinkHarbor returns a client, and the private httpmock transport that
// serves it. [TokenResponder] is registered at POST /v1/token; register other
// routes by their paths. A request with no responder fails the test.
func MockLinkHarbor(t testing.TB, opts ...harborkit.Option) (*harborkit.LinkHarbor, *httpmock.MockTransport) {
	t.Helper()
	mock, transport := newMock(t)
	mock.RegisterResponder(http.MethodPost, "/v1/token", TokenResponder())
	return newClient(t, newLinkHarbor, transport, opts), mock
}

func newLinkHarbor(opts ...harborkit.Option) (*harborkit.LinkHarbor, error) {
	opts = append([]harborkit.Option{harborkit.WithBaseURL(linkHarborURL)}, opts...)
	return harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, opts...)
}

// TokenResponder responds to POST /v1/token, whatever the key, with a token that
// lasts 15 minutes.
func TokenResponder() httpmock.Responder {
	return jsonResponder(http.StatusOK, struct {
		Token     string `json:"token"`
		ExpiresIn int    `json:"expires_in"`
	}{"mock-token", 15 * 60})
}

// PagesResponder responds to GET /v1/pages, or any route that lists items. A page's
// fields are not documented, so each may be any value that encodes as JSON, such
// as a struct, a map or a [harborkit.Page]. It panics if one does not.
func PagesResponder(pages ...any) httpmock.Responder {
	return jsonResponder(http.StatusOK, map[string][]any{"items": append([]any{}, pages...)})
}
