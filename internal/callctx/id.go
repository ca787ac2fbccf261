package callctx

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"
)

// An idSource gives the ids of an item's ingest events, which are the same each time that it runs.
type idSource struct {
	seed string

	mu   sync.Mutex
	used map[string]int
}

// WithSeed returns a context for one run of an item. The seed must be the same on
// every run of that item, and differ from that of any other, in any job.
func WithSeed(ctx context.Context, seed string) context.Context {
	return with(ctx, func(v *values) { v.ids = &idSource{seed: seed, used: map[string]int{}} })
}

// NextID returns the id of the item's next use of name, or false outside an item.
// A resumed job relies on getting the same ids from every release.
func NextID(ctx context.Context, name string) (string, bool) {
	ids := valuesOf(ctx).ids
	if ids == nil {
		return "", false
	}
	ids.mu.Lock()
	defer ids.mu.Unlock()
	ids.used[name]++
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%d:%s%d", len(ids.seed), ids.seed, len(name), name, ids.used[name]))
	return hex.EncodeToString(sum[:16]), true
}
