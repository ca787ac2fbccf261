package harborkit_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	hk "github.com/harborkit/harborkit"
)

// The fixture is a store's keys and values in format version 1, written in the
// first ten seconds of virtual time. It must never change: every release reads it.
func TestStoredValuesOfVersion1AreRead(t *testing.T) {
	fixture, err := os.ReadFile("testdata/store-v1.txt")
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		store := newGlassStore()
		for line := range strings.Lines(string(fixture)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			store.values[key] = []byte(value)
		}
		time.Sleep(30 * time.Second)
		var events recorder
		server := newScript(okay)
		opts := []hk.Option{hk.WithStore(store), machine("host-a", 0), events.option()}
		remaining := func(c *hk.Client) (left int, resetIn time.Duration) {
			r, err := c.LoadRemaining(t.Context())
			must(t, err)
			return r.Left, time.Until(r.ResetAt).Round(time.Second)
		}

		lh := connect(t, server, opts...)
		left, resetIn := remaining(lh.Client)
		equal(t, "left of the minute", left, 400)
		equal(t, "the minute's end", resetIn, 30*time.Second)

		left, resetIn = remaining(hourly(t, server, opts...))
		equal(t, "left of the hour", left, 43)
		between(t, "the first slot's return", resetIn, 3575*time.Second, 3578*time.Second)

		paused := connect(t, server, append(opts, hk.WithBudgetName("paused"), hk.WithMaxWait(0))...)
		equal(t, "the pause", asAPIError(t, get(t.Context(), paused)).RetryAfter.Round(time.Second), 27*time.Second)

		locked, err := hk.NewLinkHarbor("locked", "locked-secret", through(server, opts)...)
		must(t, err)
		matches(t, get(t.Context(), locked), hk.ErrKeyLocked)

		must(t, get(t.Context(), lh))
		equal(t, "the token", server.requests[0].Header.Get("Authorization"), "Bearer "+mockToken)
		equal(t, "exchanges", server.exchanges(), 0)
		equal(t, "complaints about the store", len(recorded[hk.StoreEvent](&events)), 0)
	})
}
