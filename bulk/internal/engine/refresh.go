package engine

import (
	"context"
	"errors"
	"time"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/listing"
)

const (
	// maxReadingAge is how long a reading may stand behind an update or a delete.
	maxReadingAge = time.Minute
	// maxRelisting is how long a listing may take, and still leave time for enough writes.
	maxRelisting = 20 * time.Second
)

var (
	errExpired     = errors.New("the reading of its record is over a minute old")
	errSlowListing = errors.New("the route cannot read one record and its listing is slow, so some writes rested on a reading that was over a minute old")
	errTightBudget = errors.New("the budget allows one request a minute, so some writes rested on a reading that was over a minute old")
)

// age goes by both clocks, as the monotonic one stands still while a machine sleeps.
func age(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }

// An allowance is how old a write's reading may be, and why that is over a minute, if it is.
type allowance struct {
	maxAge time.Duration
	why    error
}

// allowanceOf needs the lock.
func (c *collection) allowanceOf(rec *merge.Record) allowance {
	duration := c.listedAt.Sub(c.Listing().At)
	if c.NoReadByID && !rec.Fetched && duration > maxReadingAge/2 { // It must leave as much time for writes as it takes.
		return allowance{duration + max(duration, maxReadingAge), errSlowListing}
	}
	return allowance{maxAge: maxReadingAge}
}

// refresh makes sure that the task's change rests on a fresh reading, and returns how old that
// may get. It reports false if the change is not to be sent after all.
func (r *Run) refresh(ctx context.Context, t *Task, mustRead bool) (_ allowance, ok bool, err error) {
	c := t.collection
	for tries := 0; ; tries++ {
		r.mu.Lock()
		ch, needsFetch := t.change.Recheck()
		ok = needsFetch || ch != nil && t.update(ch)
		rec := t.change.Record
		allowed := c.allowanceOf(rec)
		needsWhole := c.Detail == merge.DetailPartial && (c.needsWhole(t.change) || rec.Fetched)
		byID := needsFetch || needsWhole || mustRead || tries > 0 || !c.Listing().Has(rec.ID)
		seen := c.Listing()
		r.mu.Unlock()

		isFresh := age(rec.At) < allowed.maxAge && (rec.Fetched || !needsWhole)
		if !ok || isFresh && !needsFetch && (!mustRead || tries > 0) {
			return allowed, ok, nil
		}
		if err := r.readAgain(ctx, c, rec, seen, byID); err != nil {
			return allowed, false, err
		}
	}
}

// readAgain reads a record by its id, or lists its collection for all the writes that are left.
func (r *Run) readAgain(ctx context.Context, c *collection, rec *merge.Record, seen *merge.Listing, byID bool) error {
	r.mu.Lock()
	mustList := c.NoReadByID
	pages := c.report.Responses
	isCheaper := pages < c.unsent && c.took < maxRelisting && !c.shifts
	r.mu.Unlock()

	if mustList || !byID && isCheaper && r.minuteHolds(ctx, 2*pages) {
		err := r.relist(ctx, c, seen)
		if mustList || !errors.Is(err, listing.ErrChanged) {
			return err
		}
	}
	return r.fetch(ctx, c, merge.Unread{ID: rec.ID, Known: rec.JSON})
}

// relist lists a collection, unless another worker has done so since the listing that was seen.
func (r *Run) relist(ctx context.Context, c *collection, seen *merge.Listing) error {
	if err := c.relist.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.relist.Release(1)
	r.mu.Lock()
	isDone := c.Listing() != seen
	r.mu.Unlock()
	if isDone {
		return nil
	}
	return r.list(ctx, c)
}

// minuteHolds reports whether the budget lets about that many requests go in each minute.
// It looks four minutes ahead, as the present one may be spent.
func (r *Run) minuteHolds(ctx context.Context, requests int) bool {
	const minutes = 4
	return r.client.Estimate(ctx, minutes*requests) <= (minutes+1)*time.Minute
}

// noteStale tells the user, once, of a write on a reading that was over a minute old.
func (r *Run) noteStale(t *Task, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.staleNoted {
		r.staleNoted = true
		r.notes = append(r.notes, &merge.Change{Action: merge.Note, Collection: t.collection.Collection, Key: t.change.Key, Why: why})
	}
}
