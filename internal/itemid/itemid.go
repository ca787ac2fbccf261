// Package itemid lets a bulk job lend its item's identity to the calls made for
// it, so that an ingest event has the same id each time the item runs.
package itemid

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"
)

type key struct{}

type item struct {
	seed string

	mu   sync.Mutex
	used map[string]int
}

// With returns a context for one run of an item. The seed must be the same on
// every run of that item, and differ from that of any other, in any job.
func With(ctx context.Context, seed string) context.Context {
	return context.WithValue(ctx, key{}, &item{seed: seed, used: map[string]int{}})
}

// Next returns the id of the item's next use of name, or false outside an item.
// A resumed job relies on getting the same ids from every release.
func Next(ctx context.Context, name string) (string, bool) {
	it, ok := ctx.Value(key{}).(*item)
	if !ok {
		return "", false
	}
	it.mu.Lock()
	defer it.mu.Unlock()
	it.used[name]++
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%d:%s%d", len(it.seed), it.seed, len(name), name, it.used[name]))
	return hex.EncodeToString(sum[:16]), true
}
