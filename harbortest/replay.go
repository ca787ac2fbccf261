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
	replay(t, file, test, opts, harborkit.NewLinkHarborFromEnv, func(first *url.URL) builder[*harborkit.LinkHarbor] {
		return at(first, newLinkHarbor)
	})
}

// ReplayFreeFileTools is like [ReplayLinkHarbor]. It records with [freefiletools.NewFromEnv], and no cache.
func ReplayFreeFileTools(t *testing.T, file string, test func(*testing.T, *freefiletools.Client), opts ...harborkit.Option) {
	t.Helper()
	live := func(opts ...harborkit.Option) (*freefiletools.Client, error) {
		return freefiletools.NewFromEnv(freefiletools.Config{}, opts...)
	}
	replay(t, file, test, opts, live, func(first *url.URL) builder[*freefiletools.Client] {
		return at(first, freeFileToolsBuilder(freefiletools.Config{}))
	})
}

// ReplayIngest is like [ReplayLinkHarbor]. It records with [ingest.NewFromEnv]. An event id
// that the client made up matches any other.
func ReplayIngest(t *testing.T, file string, test func(*testing.T, *ingest.Client), opts ...harborkit.Option) {
	t.Helper()
	replay(t, file, test, opts, ingest.NewFromEnv, func(first *url.URL) builder[*ingest.Client] {
		return ingestBuilder(ingest.Config{URL: first.String()})
	})
}

// replay runs test with a live client, or with one that offline makes for the cassette's first URL.
// It takes the test as a function since only a replay can run in a bubble.
func replay[C closer](
	t *testing.T, file string, test func(*testing.T, C), opts []harborkit.Option, live builder[C], offline func(*url.URL) builder[C],
) {
	t.Helper()
	name, ok := strings.CutSuffix(file, ".yaml")
	if !ok {
		t.Fatalf("harbortest: the cassette %q needs a name that ends in .yaml", file)
	}
	if os.Getenv("HARBORKIT_RECORD") == "1" {
		test(t, newClient(t, live, through(newRecorder(t, name)), opts))
		return
	}
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		p := newPlayer(t, name)
		test(t, newClient(t, offline(p.firstURL()), through(inProcess{p, fmt.Sprintf("%p", p)}), opts))
	})
}

// at gives a client u's origin, so that it follows the recorded links.
func at[C closer](u *url.URL, build builder[C]) builder[C] {
	return func(opts ...harborkit.Option) (C, error) {
		return build(append([]harborkit.Option{harborkit.WithBaseURL(u.Scheme + "://" + u.Host)}, opts...)...)
	}
}

// isExchange reports a token exchange, which no cassette holds.
func isExchange(req *http.Request) bool {
	return req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/v1/token")
}
