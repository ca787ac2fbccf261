package bulk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/itemid"
)

// toDo is the outcome of an item that has not ended.
const toDo Outcome = ""

// Why an item is not run.
var (
	errWasSent    = errors.New("an earlier run sent it, and it may have been applied")
	errWasPartial = errors.New("an earlier run applied a write for it, and then failed")
	errEdited     = errors.New("it has changed since an earlier run did it, and is not safe to repeat")
	errGroup      = errors.New("an earlier item of its group is not done")
	errWithheld   = errors.New("withheld, as another change failed")
)

// settled returns the outcome that an earlier run has left the item with, or toDo.
func settled(it Item, prior record, rerunUnknown bool) (Outcome, error) {
	done := prior.State == stateDone && !it.Redo
	switch {
	case done && prior.Fingerprint == prior.next(it).Fingerprint:
		return Skipped, nil
	case it.Repeatable:
	case done:
		return Edited, errEdited
	case prior.State == statePartial && !it.Redo:
		return Partial, errWasPartial
	case prior.State == stateSent && !rerunUnknown:
		return Unknown, errWasSent
	}
	return toDo, nil
}

// settle records as done the items that the user has found on the server: all of
// them, or none if one is neither Unknown nor Partial. Each is done in the form that was sent.
func (r *runner) settle(arrived []Item) error {
	records := map[string]record{}
	for _, it := range arrived {
		prior, err := r.journal.get(it.Key)
		if err != nil {
			return err
		}
		if outcome, _ := settled(it, prior, false); outcome != Unknown && outcome != Partial {
			return fmt.Errorf("%s cannot be marked as arrived: %w", it.name(), ErrNotUnknown)
		}
		prior.State, prior.Outage = stateDone, false
		records[it.Key] = prior
	}
	r.journal.amended = records
	var last *commit
	for key, done := range records {
		last = r.journal.put(key, done)
	}
	return last.wait()
}

// execute runs an item, and records how it ended.
func (r *runner) execute(it Item, prior record, do func(context.Context) error) (Outcome, error) {
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	t := &tracker{runner: r, item: it, prior: prior, next: prior.next(it), cancel: cancel}
	began := time.Now()
	defer func() { r.tally.addWork(max(0, time.Since(began)-time.Duration(t.waited.Load()))) }()
	if r.clientless {
		if err := t.markSent().wait(); err != nil {
			return toDo, err
		}
	}
	ctx = context.WithValue(ctx, trackerKey{}, t)
	ctx = harborkit.ContextWithObserver(itemid.With(ctx, t.next.seed(r.journal.Job, it.Key)), t.observer())
	release := context.AfterFunc(r.stopping, func() { t.interrupt() })
	err := withDetails(protect(ctx, do))
	release()
	r.tally.doneWaiting(t)

	fatal := fatalError(it, err)
	outcome, after := t.conclude(err, fatal != nil)
	if t.marked || after != prior {
		r.journal.put(it.Key, after).keepPace()
	}
	if fatal != nil {
		r.halt(fatal)
	} else if outcome != toDo {
		r.watchForOutage(outcome, err, prior)
	}
	if outcome == Partial {
		err = fmt.Errorf("a write was applied, and then: %w", err)
	}
	return outcome, err
}

// protect turns a panic or a runtime.Goexit in do into an error.
func protect(ctx context.Context, do func(context.Context) error) error {
	result := make(chan error)
	go func() {
		err := error(&panicError{value: "the function ended its goroutine"})
		defer func() {
			if v := recover(); v != nil {
				err = &panicError{fmt.Sprint(v), debug.Stack()}
			}
			result <- err
		}()
		err = do(ctx)
	}()
	return <-result
}

// conclude returns the item's outcome and record, given what its function returned.
func (t *tracker) conclude(err error, fatal bool) (Outcome, record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		return Done, t.next.with(stateDone)
	}
	panicked := errors.As(err, new(*panicError))
	interrupted := !panicked && (t.cut || fatal || t.ctx.Err() != nil)
	after := t.next
	after.Outage = isOutage(err) && !interrupted

	outcome := Failed
	switch {
	case t.applied > 0:
		outcome, after.State = Partial, statePartial
	case t.unsafeToRerun(err, interrupted) || t.clientless && (panicked || t.ctx.Err() != nil):
		outcome, after.State = Unknown, stateSent
	case !t.wrote() && !after.Outage:
		after = t.prior
	case t.prior.State == stateSent:
		after.State = stateSent // This failure says nothing of the earlier run's write.
	default:
		after.State = stateFailed
	}
	if t.prior.State == statePartial {
		after.State = statePartial
	}
	switch {
	case outcome != Failed && !t.item.Repeatable:
		return outcome, after
	case interrupted:
		return toDo, after
	}
	return Failed, after
}

// unsafeToRerun reports whether running the item again could double a write. A call
// that the client was repeating by its own rules, until it ran out of retries or
// was interrupted, is no worse for being repeated by the next run.
func (t *tracker) unsafeToRerun(err error, interrupted bool) bool {
	if errors.Is(err, harborkit.ErrOutcomeUnknown) {
		return true
	}
	repeatable := 0
	if interrupted || isOutage(err) {
		repeatable = t.resent
	}
	if slices.ContainsFunc(t.transient, func(last error) bool { return errors.Is(err, last) }) {
		repeatable++
	}
	return t.writes > repeatable
}
