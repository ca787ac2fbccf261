package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/plain"
)

// A route that is paged with no sign of it would have every record beyond its first page made
// again. So where a listing may be cut short, creates go one at a time until it has grown by one.

// createChecked sends a create, and checks the listing's growth if that is still in doubt.
func (r *Run) createChecked(ctx context.Context, t *Task) error {
	c, e := t.collection, t.collection.route
	if err := e.firstCreate.Acquire(ctx, 1); err != nil {
		return err
	}
	r.mu.Lock()
	isInDoubt := c.mayBeCutShort() && r.undone == nil
	before := c.Listing()
	r.mu.Unlock()
	cutShort := e.cutShort
	if isInDoubt {
		defer e.firstCreate.Release(1)
	} else {
		e.firstCreate.Release(1)
	}
	if cutShort != nil {
		return FatalError{cutShort}
	}

	if err := r.write(ctx, t, allowance{}); err != nil || !isInDoubt {
		return err
	}
	e.cutShort = r.checkGrowth(ctx, c, before, t.write)
	return nil
}

// checkGrowth fails unless the listing grows by a create that was accepted, or others' deletes explain why not.
func (r *Run) checkGrowth(ctx context.Context, c *collection, before *merge.Listing, w *merge.Write) error {
	after, err := r.awaitGrowth(ctx, c, before, w)
	if err != nil || after.Len() > before.Len() {
		return err
	}
	for _, rec := range before.Records() {
		if after.Has(rec.ID) {
			continue
		}
		if err := r.fetch(ctx, c, merge.Unread{ID: rec.ID, Known: rec.JSON}); err != nil {
			return err
		}
		r.mu.Lock()
		isDeleted := c.Record(rec.ID) == nil && !c.NoReadByID
		r.mu.Unlock()
		if isDeleted {
			return nil // The next create tries again.
		}
	}
	return errPagedUnseen(c, fmt.Errorf("the record %s was created, but the listing did not grow by it", plain.Quote(w.Key)))
}

// awaitGrowth returns a listing that is longer than before, or that is late enough to show a write.
func (r *Run) awaitGrowth(ctx context.Context, c *collection, before *merge.Listing, w *merge.Write) (*merge.Listing, error) {
	for {
		if err := r.list(ctx, c); err != nil {
			return nil, err
		}
		r.mu.Lock()
		after := c.Listing()
		hasGrown := after.Len() > before.Len()
		c.route.isWhole = c.route.isWhole || hasGrown
		r.mu.Unlock()
		if hasGrown || !after.At.Before(w.Until) {
			return after, nil
		}
		if err := callctx.Sleep(ctx, time.Until(w.Until)); err != nil {
			return nil, err
		}
	}
}
