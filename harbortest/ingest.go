package harbortest

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/ingest"
)

// Ingest returns a client, and the new fake integration that it talks to, which
// has no card and no signing key.
func Ingest(t testing.TB, opts ...harborkit.Option) (*ingest.Client, *fake.Ingest) {
	t.Helper()
	server := fake.NewIngest(fake.IngestConfig{})
	return IngestFor(t, server, ingest.Config{}, opts...), server
}

// IngestFor returns a client of server, which is usually a [fake.Ingest] that you
// configured or that has other clients. An empty URL in c stands for one with the
// path [fake.IngestPath], and an empty secret for [fake.IngestSecret].
func IngestFor(t testing.TB, server http.Handler, c ingest.Config, opts ...harborkit.Option) *ingest.Client {
	t.Helper()
	return newClient(t, ingestBuilder(c), Connect(t, server), opts)
}

// MockIngest returns a client, and the private httpmock transport that serves it.
// Register a responder at POST [fake.IngestPath]: a request with none fails the test.
func MockIngest(t testing.TB, opts ...harborkit.Option) (*ingest.Client, *httpmock.MockTransport) {
	t.Helper()
	mock, transport := newMock(t)
	return newClient(t, ingestBuilder(ingest.Config{}), transport, opts), mock
}

func ingestBuilder(c ingest.Config) builder[*ingest.Client] {
	c.URL = cmp.Or(c.URL, linkHarborURL+fake.IngestPath)
	c.Secret = cmp.Or(c.Secret, fake.IngestSecret)
	return func(opts ...harborkit.Option) (*ingest.Client, error) { return ingest.New(c, opts...) }
}

// ReceiptResponder accepts an event with the Number, Name and Duplicate of r.
// A receipt's ID is the client's own, and no part of a response.
func ReceiptResponder(r ingest.Receipt) httpmock.Responder {
	return jsonResponder(http.StatusOK, struct {
		OK        bool   `json:"ok"`
		Number    int64  `json:"event_id"`
		Name      string `json:"event_type"`
		Duplicate bool   `json:"duplicate"`
	}{true, r.Number, r.Name, r.Duplicate})
}
