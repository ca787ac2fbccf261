package harbortest_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

func ExampleLinkHarbor() {
	// In a test file, this is func TestOutage(t *testing.T).
	_ = func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			client, server := harbortest.LinkHarbor(t)
			server.Inject(fake.Fault{Status: 503, RetryAfter: time.Hour})

			if _, err := client.Pages.List(t.Context()); err != nil { // The hour is virtual.
				t.Fatal(err)
			}
		})
	}
}

// The responders work on any httpmock transport. In a test, MockLinkHarbor makes
// the transport and the client, and registers the token.
func ExampleSequence() {
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder(http.MethodPost, "/v1/token", harbortest.TokenResponder())
	mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.Sequence(
		harbortest.PagesResponder(map[string]int{"id": 1}),
		harbortest.ErrorResponder(http.StatusForbidden, harborkit.CodeInsufficientScope),
	))
	client, err := harborkit.NewLinkHarbor("id", "secret",
		harborkit.WithBaseURL("https://linkharbor.invalid"), harborkit.WithHTTPClient(&http.Client{Transport: mock}))
	if err != nil {
		fmt.Println(err)
		return
	}
	for range 2 {
		fmt.Println(client.Pages.List(context.Background()))
	}
	// Output:
	// [{"id":1}] <nil>
	// [] GET /v1/pages: 403 Forbidden: insufficient_scope: A mock error.
}
