package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/record"
)

// A FatalError is one that every other task would meet too.
type FatalError struct{ Err error }

func (e FatalError) Error() string { return e.Err.Error() }
func (e FatalError) Unwrap() error { return e.Err }

// Send does the work of a task. It is safe for concurrent use.
func (r *Run) Send(ctx context.Context, t *Task) error {
	if t.change.Action == merge.Create {
		return r.create(ctx, t)
	}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		t.collection.unsent--
	}()
	for {
		err := r.refreshAndWrite(ctx, t)
		if errors.Is(err, harborkit.ErrNotFound) && t.write == nil {
			return r.explainNotFound(ctx, t, err)
		}
		if !errors.Is(err, errExpired) || t.write != nil {
			return err
		}
	}
}

// refreshAndWrite sends an update or a delete, unless its reading expires while it waits.
func (r *Run) refreshAndWrite(ctx context.Context, t *Task) error {
	isAlone := r.singleFile.Load()
	if isAlone {
		if err := r.pair.Acquire(ctx, 1); err != nil {
			return err
		}
		defer r.pair.Release(1)
	}
	allowed, ok, err := r.refresh(ctx, t, false)
	if !ok {
		return err
	}
	if isAlone && allowed.why == nil && !r.minuteHolds(ctx, 2) {
		allowed = allowance{2*maxReadingAge + maxRelisting, errTightBudget}
	}
	err = r.write(ctx, t, allowed)
	if errors.Is(err, errExpired) && !r.minuteHolds(ctx, tightBudget) {
		r.singleFile.Store(true)
	}
	return err
}

// tightBudget is the requests a minute below which the workers' refreshes can crowd out their writes.
const tightBudget = 100

// explainNotFound reads a record again after its write got a 404, as somebody may just have deleted it.
func (r *Run) explainNotFound(ctx context.Context, t *Task, notFound error) error {
	_, isStillThere, err := r.refresh(ctx, t, true)
	if isStillThere {
		return notFound
	}
	return err
}

// create sends a new record. If the server refuses the whole of one that an undo restores, it sends the file's columns.
func (r *Run) create(ctx context.Context, t *Task) error {
	err := r.createChecked(ctx, t)
	if reduced := t.change.OnlyColumns(); reduced != nil && isInvalid(err) && t.write == nil {
		t.change = reduced
		err = r.createChecked(ctx, t)
	}
	if isInvalid(err) {
		return adviseIgnoring(err, t.change)
	}
	return err
}

// write enters a change in the history, sends it, and notes what came of it. It checks the
// turn and the age of the reading before every attempt.
func (r *Run) write(ctx context.Context, t *Task, allowed allowance) error {
	c, ch := t.collection, t.change
	r.mu.Lock()
	w, body := ch.Write(c.replaces(ch))
	r.mu.Unlock()
	t.conflict = ch.CheckMasks(body)
	if t.conflict != nil {
		return nil
	}
	w.Run = r.entry.ID
	w.Sync = r.entry.Sync
	w.Undoes = r.entry.Reverses

	var maybeApplied bool
	hooked := callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		if err := r.admit(ctx, t, w, allowed); err != nil {
			return nil, err
		}
		return func(result callctx.Result) {
			if result.Effect != callctx.NotApplied {
				maybeApplied = true
				w.Until = latest(w.Until, time.Now().Add(stillRuns(result.Err)))
			}
		}, nil
	}})
	response, err := r.request(hooked, c, ch, body)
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
	_ = r.Ledger.Append(context.WithoutCancel(ctx), r.turns.writer(), ledger.Line{Result: &w.Result})
	return err
}

// admit lets an attempt leave, once the history has it.
func (r *Run) admit(ctx context.Context, t *Task, w *merge.Write, allowed allowance) error {
	isExpired := func() bool { return w.Action != merge.Create && age(t.change.Record.At) >= allowed.maxAge }
	if isExpired() {
		return errExpired
	}
	line := ledger.Line{Result: &merge.Result{Of: w.ID, Until: time.Now().Add(record.LateWrite).UTC()}} // of a further attempt
	if w.Time.IsZero() {
		w.Time = time.Now().UTC()
		line = ledger.Line{Write: w}
	}
	if err := r.Ledger.Append(context.WithoutCancel(ctx), r.turns.writer(), line); err != nil {
		return FatalError{err}
	}
	if err := r.turns.check(); err != nil {
		return FatalError{err}
	}
	if isExpired() { // A database may have been slow.
		return errExpired
	}
	if allowed.why != nil && age(t.change.Record.At) >= maxReadingAge {
		r.noteStale(t, allowed.why)
	}
	return nil
}

// request makes a change's call, and returns the body of its response.
func (r *Run) request(ctx context.Context, c *collection, ch *merge.Change, body record.Fields) ([]byte, error) {
	var response harborkit.Response
	opts := []harborkit.CallOption{harborkit.CaptureResponse(&response)}
	if ch.Action == merge.Create {
		err := r.client.Do(ctx, http.MethodPost, c.route.Path, record.Encode(body), nil, slices.Concat(opts, pathParams(c.route.Path, c.Params))...)
		return response.Body, err
	}
	params, err := c.itemParams(ch.Record.JSON)
	if err != nil {
		return nil, err
	}
	opts = append(opts, pathParams(c.route.ItemPath, params)...)
	if ch.Action == merge.Delete {
		return nil, r.client.Do(ctx, http.MethodDelete, c.route.ItemPath, nil, nil, opts...)
	}
	if c.route.UpdateMethod == http.MethodPatch { // It only sets fields.
		opts = append(opts, harborkit.Repeatable())
	}
	err = r.client.Do(ctx, c.route.UpdateMethod, c.route.ItemPath, record.Encode(body), nil, opts...)
	return response.Body, err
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
