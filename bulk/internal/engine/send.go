package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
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

// A FatalError is one that every other task would meet too.
type FatalError struct{ Err error }

func (e FatalError) Error() string { return e.Err.Error() }
func (e FatalError) Unwrap() error { return e.Err }

// A sender makes the requests of a run's tasks. Each write leaves on a fresh reading, and
// only once the history has it.
type sender struct {
	*Session
	entry ledger.Run // the run's line in the history

	singleFile atomic.Bool         // the budget is so tight that each refresh and its write must go together
	pair       *semaphore.Weighted // held by the task whose turn that is
	staleNoted bool
}

// Send does the work of a task. It is safe for concurrent use.
func (s *sender) Send(ctx context.Context, t *Task) error {
	if t.change.Action == merge.Create {
		return s.create(ctx, t)
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.collection.unsent--
	}()
	for {
		err := s.refreshAndWrite(ctx, t)
		if errors.Is(err, harborkit.ErrNotFound) && t.write == nil {
			return s.explainNotFound(ctx, t, err)
		}
		if !errors.Is(err, errExpired) || t.write != nil {
			return err
		}
	}
}

// refreshAndWrite sends an update or a delete, unless its reading expires while it waits.
func (s *sender) refreshAndWrite(ctx context.Context, t *Task) error {
	isAlone := s.singleFile.Load()
	if isAlone {
		if err := s.pair.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.pair.Release(1)
	}
	allowed, ok, err := s.refresh(ctx, t, false)
	if !ok {
		return err
	}
	if isAlone && allowed.why == nil && !s.minuteHolds(ctx, 2) {
		allowed = allowance{2*maxReadingAge + maxRelisting, errTightBudget}
	}
	err = s.write(ctx, t, allowed)
	if errors.Is(err, errExpired) && !s.minuteHolds(ctx, tightBudget) {
		s.singleFile.Store(true)
	}
	return err
}

// tightBudget is the requests a minute below which the workers' refreshes can crowd out their writes.
const tightBudget = 100

// explainNotFound reads a record again after its write got a 404, as somebody may just have deleted it.
func (s *sender) explainNotFound(ctx context.Context, t *Task, notFound error) error {
	_, isStillThere, err := s.refresh(ctx, t, true)
	if isStillThere {
		return notFound
	}
	return err
}

// create sends a new record. If the server refuses the whole of one that an undo restores, it sends the file's columns.
func (s *sender) create(ctx context.Context, t *Task) error {
	err := s.createChecked(ctx, t)
	if reduced := t.change.OnlyColumns(); reduced != nil && isInvalid(err) && t.write == nil {
		t.change = reduced
		err = s.createChecked(ctx, t)
	}
	if isInvalid(err) {
		return adviseIgnoring(err, t.change)
	}
	return err
}

// write enters a change in the history, sends it, and notes what came of it. It checks the
// turn and the age of the reading before every attempt.
func (s *sender) write(ctx context.Context, t *Task, allowed allowance) error {
	c := t.collection
	ch := t.change
	s.mu.Lock()
	w, body := ch.Write(c.replaces(ch))
	s.mu.Unlock()
	t.conflict = ch.CheckMasks(body)
	if t.conflict != nil {
		return nil //nolint:nilerr // A conflict is the task's outcome, and no failure of the job.
	}
	w.Run = s.entry.ID
	w.Sync = s.entry.Sync
	w.Undoes = s.entry.Reverses

	var maybeApplied bool
	hooked := callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		if err := s.admit(ctx, t, w, allowed); err != nil {
			return nil, err
		}
		return func(result callctx.Result) {
			if result.Effect != callctx.NotApplied {
				maybeApplied = true
				w.Until = latest(w.Until, time.Now().Add(stillRuns(result.Err)))
			}
		}, nil
	}})
	response, err := s.request(hooked, c, ch, body)
	err = hideSecrets(err, ch, body)

	switch {
	case w.Time.IsZero(): // It never entered the history.
		return err
	case err == nil && w.Action == merge.Delete:
		w.State = merge.Applied
	case err == nil:
		w.State = merge.Applied
		w.Record = c.RecordIn(response, w.Old, w.Sent)
	case !maybeApplied:
		w.State = merge.NotApplied
		w.Settled = true
	}
	if !w.Settled {
		t.write = w
	}
	// Without this line the write counts as unknown, which a reading settles.
	_ = s.Ledger.Append(context.WithoutCancel(ctx), s.turns.writer(), ledger.Line{Result: merge.ConcealResponse(c.Rules, w)})
	return err
}

// admit lets an attempt leave, once the history has it.
func (s *sender) admit(ctx context.Context, t *Task, w *merge.Write, allowed allowance) error {
	isExpired := func() bool { return w.Action != merge.Create && age(t.change.Record.At) >= allowed.maxAge }
	if isExpired() {
		return errExpired
	}
	line := ledger.Line{Result: &merge.Result{Of: w.ID, Until: time.Now().Add(record.LateWrite).UTC()}} // of a further attempt
	if w.Time.IsZero() {
		w.Time = time.Now().UTC()
		line = ledger.Line{Write: merge.Conceal(t.collection.Rules, w)}
	}
	if err := s.Ledger.Append(context.WithoutCancel(ctx), s.turns.writer(), line); err != nil {
		return FatalError{err}
	}
	if err := s.turns.check(); err != nil {
		return FatalError{err}
	}
	if isExpired() { // A database may have been slow.
		return errExpired
	}
	if allowed.why != nil && age(t.change.Record.At) >= maxReadingAge {
		s.noteStale(t, allowed.why)
	}
	return nil
}

// request makes a change's call, and returns the body of its response.
func (s *sender) request(ctx context.Context, c *collection, ch *merge.Change, body record.Fields) ([]byte, error) {
	var response harborkit.Response
	opts := []harborkit.CallOption{harborkit.CaptureResponse(&response)}
	if ch.Action == merge.Create {
		err := s.client.Do(ctx, http.MethodPost, c.route.Path, record.Encode(body), nil, slices.Concat(opts, pathParams(c.route.Path, c.Params))...)
		return response.Body, err
	}
	params, err := c.itemParams(ch.Record.JSON)
	if err != nil {
		return nil, err
	}
	opts = append(opts, pathParams(c.route.ItemPath, params)...)
	if ch.Action == merge.Delete {
		return nil, s.client.Do(ctx, http.MethodDelete, c.route.ItemPath, nil, nil, opts...)
	}
	if c.route.UpdateMethod == http.MethodPatch { // It only sets fields.
		opts = append(opts, harborkit.Repeatable())
	}
	err = s.client.Do(ctx, c.route.UpdateMethod, c.route.ItemPath, record.Encode(body), nil, opts...)
	return response.Body, err
}

// refresh makes sure that the task's change rests on a fresh reading, and returns how old that
// may get. It reports false if the change is not to be sent after all.
func (s *sender) refresh(ctx context.Context, t *Task, mustRead bool) (_ allowance, ok bool, err error) {
	c := t.collection
	for tries := 0; ; tries++ {
		s.mu.Lock()
		ch, needsFetch := t.change.Recheck()
		ok = needsFetch || ch != nil && t.update(ch)
		rec := t.change.Record
		allowed := c.allowanceOf(rec)
		needsWhole := c.Detail == merge.DetailPartial && (c.needsWhole(t.change) || rec.Fetched)
		byID := needsFetch || needsWhole || mustRead || tries > 0 || !c.Listing().Has(rec.ID)
		seen := c.Listing()
		s.mu.Unlock()

		isFresh := age(rec.At) < allowed.maxAge && (rec.Fetched || !needsWhole)
		if !ok || isFresh && !needsFetch && (!mustRead || tries > 0) {
			return allowed, ok, nil
		}
		if err := s.readAgain(ctx, c, rec, seen, byID); err != nil {
			return allowed, false, err
		}
	}
}

// readAgain reads a record by its id, or lists its collection for all the writes that are left.
func (s *sender) readAgain(ctx context.Context, c *collection, rec *merge.Record, seen *merge.Listing, byID bool) error {
	s.mu.Lock()
	mustList := c.NoReadByID
	pages := c.report.Responses
	isCheaper := pages < c.unsent && c.took < maxRelisting && !c.shifts
	s.mu.Unlock()

	if mustList || !byID && isCheaper && s.minuteHolds(ctx, 2*pages) {
		err := s.relist(ctx, c, seen)
		if mustList || !errors.Is(err, listing.ErrChanged) {
			return err
		}
	}
	return s.fetch(ctx, c, merge.Unread{ID: rec.ID, Known: rec.JSON})
}

// relist lists a collection, unless another worker has done so since the listing that was seen.
func (s *sender) relist(ctx context.Context, c *collection, seen *merge.Listing) error {
	if err := c.relist.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.relist.Release(1)
	s.mu.Lock()
	isDone := c.Listing() != seen
	s.mu.Unlock()
	if isDone {
		return nil
	}
	return s.list(ctx, c)
}

// minuteHolds reports whether the budget lets about that many requests go in each minute.
// It looks four minutes ahead, as the present one may be spent.
func (s *sender) minuteHolds(ctx context.Context, requests int) bool {
	const minutes = 4
	return s.client.Estimate(ctx, minutes*requests) <= (minutes+1)*time.Minute
}

// noteStale tells the user, once, of a write on a reading that was over a minute old.
func (s *sender) noteStale(t *Task, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.staleNoted {
		s.staleNoted = true
		s.notes = append(s.notes, &merge.Change{Action: merge.Note, Collection: t.collection.Collection, Key: t.change.Key, Why: why})
	}
}

// createChecked sends a create, and checks the listing's growth if that is still in doubt.
//
// A route that is paged with no sign of it would have every record beyond its first page made
// again. So where a listing may be cut short, creates go one at a time until it has grown by one.
func (s *sender) createChecked(ctx context.Context, t *Task) error {
	c := t.collection
	e := t.collection.route
	if err := e.firstCreate.Acquire(ctx, 1); err != nil {
		return err
	}
	s.mu.Lock()
	isInDoubt := c.mayBeCutShort() && s.undone == nil
	before := c.Listing()
	s.mu.Unlock()
	cutShort := e.cutShort
	if isInDoubt {
		defer e.firstCreate.Release(1)
	} else {
		e.firstCreate.Release(1)
	}
	if cutShort != nil {
		return FatalError{cutShort}
	}

	if err := s.write(ctx, t, allowance{}); err != nil || !isInDoubt {
		return err
	}
	e.cutShort = s.checkGrowth(ctx, c, before, t.write)
	return nil
}

// checkGrowth fails unless the listing grows by a create that was accepted, or others' deletes explain why not.
func (s *sender) checkGrowth(ctx context.Context, c *collection, before *merge.Listing, w *merge.Write) error {
	after, err := s.awaitGrowth(ctx, c, before, w)
	if err != nil || after.Len() > before.Len() {
		return err
	}
	for _, rec := range before.Records() {
		if after.Has(rec.ID) {
			continue
		}
		if err := s.fetch(ctx, c, merge.Unread{ID: rec.ID, Known: rec.JSON}); err != nil {
			return err
		}
		s.mu.Lock()
		isDeleted := c.Record(rec.ID) == nil && !c.NoReadByID
		s.mu.Unlock()
		if isDeleted {
			return nil // The next create tries again.
		}
	}
	return errPagedUnseen(c, fmt.Errorf("the record %s was created, but the listing did not grow by it", plain.Quote(w.Key)))
}

// awaitGrowth returns a listing that is longer than before, or that is late enough to show a write.
func (s *sender) awaitGrowth(ctx context.Context, c *collection, before *merge.Listing, w *merge.Write) (*merge.Listing, error) {
	for {
		if err := s.list(ctx, c); err != nil {
			return nil, err
		}
		s.mu.Lock()
		after := c.Listing()
		hasGrown := after.Len() > before.Len()
		c.route.isWhole = c.route.isWhole || hasGrown
		s.mu.Unlock()
		if hasGrown || !after.At.Before(w.Until) {
			return after, nil
		}
		if err := callctx.Sleep(ctx, time.Until(w.Until)); err != nil {
			return nil, err
		}
	}
}

// stillRuns returns how long after an attempt's end a reading may not show its write.
func stillRuns(err error) time.Duration {
	if err == nil {
		return record.Lag
	}
	if api, ok := errors.AsType[*harborkit.APIError](err); ok {
		return record.StillRuns(api.StatusCode, api.Code)
	}
	return record.LateWrite
}
