package harbortest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"

	"github.com/harborkit/harborkit/internal/plain"
)

// A player responds from a cassette, with each interaction once.
type player struct {
	t        testing.TB
	mu       sync.Mutex
	tape     *cassette.Cassette
	redactor *redactor
}

func newPlayer(t testing.TB, name string, redactor *redactor) *player {
	t.Helper()
	tape, err := cassette.Load(name)
	if err != nil {
		t.Fatalf("harbortest: reading the cassette %s.yaml: %v; record it with HARBORKIT_RECORD=1", name, err)
	}
	// The cassette may have been recorded when fewer names counted as secrets.
	for _, i := range tape.Interactions {
		redactor.maskRequest(&i.Request)
	}
	return &player{t: t, tape: tape, redactor: redactor}
}

// firstURL returns where the cassette was recorded, or a stand-in if it does not say.
func (p *player) firstURL() *url.URL {
	for _, i := range p.tape.Interactions {
		if u, err := url.Parse(i.Request.URL); err == nil {
			return u
		}
	}
	return &url.URL{Scheme: "https", Host: "empty.invalid", Path: "/"}
}

func (p *player) RoundTrip(req *http.Request) (*http.Response, error) {
	req, body, err := buffered(req)
	if err != nil {
		return nil, err
	}
	if isExchange(req) {
		return TokenResponder()(req)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	// The request is redacted as it would be in a recording, and then compared.
	sent := summarize(req, body)
	p.redactor.maskRequest(&sent)
	scrubber := p.redactor.scrubber()
	sent = scrubRequest(scrubber, sent)
	p.tape.Matcher = func(_ *http.Request, recorded cassette.Request) bool {
		return matchKey(scrubRequest(scrubber, recorded)) == matchKey(sent)
	}
	i, err := p.tape.GetInteraction(req)
	if err != nil {
		const format = "%s lacks this request; record it again with HARBORKIT_RECORD=1\n\t%s\n%s"
		return mistake(p.t, req, fmt.Sprintf(format, p.tape.File, show(sent), p.nearest(sent)))
	}
	return i.GetHTTPResponse()
}

// nearest describes the recorded request that has the longest prefix in common with sent.
// Among equals it prefers one that has not been replayed.
func (p *player) nearest(sent cassette.Request) string {
	if len(p.tape.Interactions) == 0 {
		return "the cassette is empty"
	}
	want := matchKey(sent)
	score := func(i *cassette.Interaction) int {
		key := matchKey(i.Request)
		n := 0
		for n < min(len(key), len(want)) && key[n] == want[n] {
			n++
		}
		if i.WasReplayed() {
			return 2 * n
		}
		return 2*n + 1
	}
	best := slices.MaxFunc(p.tape.Interactions, func(a, b *cassette.Interaction) int { return cmp.Compare(score(a), score(b)) })
	if best.WasReplayed() {
		return "the nearest has been replayed already:\n\t" + show(best.Request)
	}
	return "the nearest is:\n\t" + show(best.Request)
}

// matchKey is what two requests must share. It leaves out the origin, which an option may change.
func matchKey(r cassette.Request) string { return target(r) + " " + r.Method + " " + r.Body }

func show(r cassette.Request) string { return plain.Short(r.Method+" "+target(r)+" "+r.Body, 2000) }

func target(r cassette.Request) string {
	if u, err := url.Parse(r.URL); err == nil {
		return u.RequestURI()
	}
	return r.URL
}
