package harbortest

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// Connect returns an option that sends a client's requests to server, whatever
// its base URL, over HTTP/1.1 connections in memory. They are closed when the
// test ends. Use it for a client that your own code builds, and close that
// client before then.
//
// Syncs take turns only with those of other clients of the same server, so parallel
// tests do not meet. Within one test, all servers that are not pointers count as one.
//
// If server is a fake, the test fails if it ends with a queued fault that never
// fired, as it has then not tested what it meant to. ClearFaults withdraws one.
func Connect(t testing.TB, server http.Handler) harborkit.Option {
	t.Helper()
	s := memnet.Serve(server)
	t.Cleanup(func() {
		t.Helper()
		s.Close()
		if f, ok := server.(faulty); ok && !t.Skipped() {
			failUnfired(t, f)
		}
	})
	return through(inProcess{s.Client().Transport, nameOf(t, server)})
}

// An inProcess is a transport to a server in this process. All such servers may have one
// base URL and key, so a sync asks for the name, and takes turns only with others there.
type inProcess struct {
	http.RoundTripper
	name string
}

func (p inProcess) InProcessServer() string { return p.name }

// nameOf names a server by its address in memory. One that has none, such as a function,
// cannot be told from its copies, and so is named after the test.
func nameOf(t testing.TB, server http.Handler) string {
	if reflect.ValueOf(server).Kind() == reflect.Pointer {
		return fmt.Sprintf("%p", server)
	}
	return fmt.Sprintf("%p", t)
}

// faulty is any of the fakes.
type faulty interface {
	UnfiredFaults() []fake.Fault
	ClearFaults()
}

func failUnfired(t testing.TB, server faulty) {
	t.Helper()
	if unfired := server.UnfiredFaults(); len(unfired) > 0 {
		t.Errorf("harbortest: %d of the queued faults never fired; the first is %+v", len(unfired), unfired[0])
		server.ClearFaults() // So that the fake's other clients do not report them again.
	}
}

type closer interface{ Close() }

// A builder makes a client of one of the services.
type builder[C closer] func(...harborkit.Option) (C, error)

func through(rt http.RoundTripper) harborkit.Option {
	return harborkit.WithHTTPClient(&http.Client{Transport: rt})
}

// newClient builds a client that is closed when the test ends. The transport
// comes after the user's options, so that none of them leads to the network.
func newClient[C closer](t testing.TB, build builder[C], transport harborkit.Option, opts []harborkit.Option) C {
	t.Helper()
	client, err := build(append(slices.Clip(opts), transport)...)
	if err != nil {
		t.Fatalf("harbortest: %v", err)
	}
	t.Cleanup(client.Close)
	return client
}
