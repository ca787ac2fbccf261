package callctx

import (
	"context"
	"sync/atomic"

	"github.com/harborkit/harborkit/internal/pace"
)

// An Item is one run of an item of a job, as the job's client sees it.
type Item struct {
	Job *pace.Job
	// OutlastOutage means that the item met an outage in the last run too. The fault may be its
	// own, and the job must get past it.
	OutlastOutage bool
	// Again means that the item is being run again, as it was out of time.
	Again bool
	// OutOfTime is set when a call ends because its own deadline allows no wait for budget.
	OutOfTime atomic.Bool
}

type itemKey struct{}

// WithItem returns a context for a run of an item.
func WithItem(ctx context.Context, it *Item) context.Context {
	return context.WithValue(ctx, itemKey{}, it)
}

// ItemOf returns the item in ctx, which has no Job if there is none.
func ItemOf(ctx context.Context) *Item {
	if it, ok := ctx.Value(itemKey{}).(*Item); ok {
		return it
	}
	return new(Item)
}
