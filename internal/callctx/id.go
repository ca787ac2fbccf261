package callctx

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"
)

type seedKey struct{}

// A seeded is the source of the ids of an item's ingest events, which are the same each time that it runs.
type seeded struct {
	seed string

	mu   sync.Mutex
	used map[string]int
}

// WithSeed returns a context for one run of an item. The seed must be the same on
// every run of that item, and differ from that of any other, in any job.
func WithSeed(ctx context.Context, seed string) context.Context {
	return context.WithValue(ctx, seedKey{}, &seeded{seed: seed, used: map[string]int{}})
}

// NextID returns the id of the item's next use of name, or false outside an item.
// A resumed job relies on getting the same ids from every release.
func NextID(ctx context.Context, name string) (string, bool) {
	it, ok := ctx.Value(seedKey{}).(*seeded)
	if !ok {
		return "", false
	}
	it.mu.Lock()
	defer it.mu.Unlock()
	it.used[name]++
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%d:%s%d", len(it.seed), it.seed, len(name), name, it.used[name]))
	return hex.EncodeToString(sum[:16]), true
}
