package harbortest

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/ingest"
)

// ReplayLinkHarbor runs test with a client whose responses come from the cassette in file,
// such as "testdata/links.yaml". See Cassettes in the package's documentation.
//
// With HARBORKIT_RECORD=1 the client is that of [harborkit.NewLinkHarborFromEnv], so its
// calls are real, and the cassette is written if the test passes.
func ReplayLinkHarbor(t *testing.T, file string, test func(*testing.T, *harborkit.LinkHarbor), opts ...harborkit.Option) {
	t.Helper()
	Cassette{File: file}.ReplayLinkHarbor(t, test, opts...)
}

// ReplayFreeFileTools is like [ReplayLinkHarbor]. It records with [freefiletools.NewFromEnv], and no cache.
func ReplayFreeFileTools(t *testing.T, file string, test func(*testing.T, *freefiletools.Client), opts ...harborkit.Option) {
	t.Helper()
	Cassette{File: file}.ReplayFreeFileTools(t, test, opts...)
}

// ReplayIngest is like [ReplayLinkHarbor]. It records with [ingest.NewFromEnv]. An event id
// that the client made up matches any other.
func ReplayIngest(t *testing.T, file string, test func(*testing.T, *ingest.Client), opts ...harborkit.Option) {
	t.Helper()
	Cassette{File: file}.ReplayIngest(t, test, opts...)
}

// A Cassette is a cassette's file, with more to redact than the Replay functions do.
type Cassette struct {
	// File is the cassette's path, which ends in ".yaml".
	File string
	// Redact names JSON fields, parameters and headers that hold secrets, beside those that
	// are always redacted. A name matches at any depth, and in any letter case.
	Redact []string
}

// ReplayLinkHarbor is the function [ReplayLinkHarbor] for c.
func (c Cassette) ReplayLinkHarbor(t *testing.T, test func(*testing.T, *harborkit.LinkHarbor), opts ...harborkit.Option) {
	t.Helper()
	offline := func(first *url.URL) builder[*harborkit.LinkHarbor] { return withOrigin(first, newLinkHarbor) }
	replay(t, c, test, opts, harborkit.NewLinkHarborFromEnv, offline)
}

// ReplayFreeFileTools is the function [ReplayFreeFileTools] for c.
func (c Cassette) ReplayFreeFileTools(t *testing.T, test func(*testing.T, *freefiletools.Client), opts ...harborkit.Option) {
	t.Helper()
	live := func(opts ...harborkit.Option) (*freefiletools.Client, error) {
		return freefiletools.NewFromEnv(freefiletools.Config{}, opts...)
	}
	offline := func(first *url.URL) builder[*freefiletools.Client] {
		return withOrigin(first, freeFileToolsBuilder(freefiletools.Config{}))
	}
	replay(t, c, test, opts, live, offline)
}

// ReplayIngest is the function [ReplayIngest] for c.
func (c Cassette) ReplayIngest(t *testing.T, test func(*testing.T, *ingest.Client), opts ...harborkit.Option) {
	t.Helper()
	offline := func(first *url.URL) builder[*ingest.Client] { return ingestBuilder(ingest.Config{URL: first.String()}) }
	replay(t, c, test, opts, ingest.NewFromEnv, offline)
}

// replay runs test with a live client, or with one that offline makes for the cassette's first URL.
// It takes the test as a function since only a replay can run in a bubble.
func replay[C closer](
	t *testing.T, c Cassette, test func(*testing.T, C), opts []harborkit.Option, live builder[C], offline func(*url.URL) builder[C],
) {
	t.Helper()
	name, ok := strings.CutSuffix(c.File, ".yaml")
	if !ok {
		t.Fatalf("harbortest: the cassette %q needs a name that ends in .yaml", c.File)
	}
	if os.Getenv("HARBORKIT_RECORD") == "1" {
		r := newRecorder(t, name, newRedactor(c.Redact))
		test(t, newClient(t, live, through(r), opts))
		return
	}
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		p := newPlayer(t, name, newRedactor(c.Redact))
		test(t, newClient(t, offline(p.firstURL()), through(inProcess{p, fmt.Sprintf("%p", p)}), opts))
	})
}

// withOrigin gives a client u's origin, so that it follows the recorded links.
func withOrigin[C closer](u *url.URL, build builder[C]) builder[C] {
	return func(opts ...harborkit.Option) (C, error) {
		return build(append([]harborkit.Option{harborkit.WithBaseURL(u.Scheme + "://" + u.Host)}, opts...)...)
	}
}

// isExchange reports a token exchange, which no cassette holds.
func isExchange(req *http.Request) bool {
	return req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/v1/token")
}
