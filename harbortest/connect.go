package harbortest

import (
	"net/http"
	"slices"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// Connect returns an option that sends a client's requests to server, whatever
// its base URL, over HTTP/1.1 connections in memory. They are closed when the
// test ends. Use it for a client that your own code builds, and close that
// client before then.
func Connect(t testing.TB, server http.Handler) harborkit.Option {
	s := memnet.Serve(server)
	t.Cleanup(s.Close)
	return harborkit.WithHTTPClient(s.Client())
}

// newClient builds a client that is closed when the test ends. The transport
// comes after the user's options, so that none of them leads to the network.
func newClient[C interface{ Close() }](
	t testing.TB, build func(...harborkit.Option) (C, error), transport harborkit.Option, opts []harborkit.Option,
) C {
	t.Helper()
	client, err := build(append(slices.Clip(opts), transport)...)
	if err != nil {
		t.Fatalf("harbortest: %v", err)
	}
	t.Cleanup(client.Close)
	return client
}
