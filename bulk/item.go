package bulk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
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
func settled(it Item, prior entry, rerunUnknown bool) (Outcome, error) {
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
	entries := map[string]entry{}
	for _, it := range arrived {
		prior, err := r.journal.get(it.Key)
		if err != nil {
			return err
		}
		if outcome, _ := settled(it, prior, false); outcome != Unknown && outcome != Partial {
			return fmt.Errorf("%s cannot be marked as arrived: %w", it.name(), ErrNotUnknown)
		}
		prior.State, prior.Outage = stateDone, false
		entries[it.Key] = prior
	}
	r.journal.amended = entries
	var last *commit
	for key, done := range entries {
		last = r.journal.put(key, done)
	}
	return last.wait()
}

// execute runs an item, and records how it ended.
func (r *runner) execute(it Item, prior entry, do func(context.Context) error) (Outcome, error) {
	alone := r.streaks.enter()
	if alone {
		defer r.streaks.leave()
	}
	if r.halted() {
		return toDo, nil
	}
	t := &tracker{runner: r, item: it, prior: prior, next: prior.next(it)}
	if r.client == nil {
		if err := t.markSent().wait(); err != nil {
			return toDo, err
		}
	}
	ctx, release := callctx.WithStop(t.follow(r.ctx), r.stopping, t.committed)
	outOfTime, err := t.run(ctx, do)
	stopped := release()
	r.tally.doneWaiting(t)

	fatal := fatalError(it, err, r.client != nil, outOfTime)
	outcome, after := t.conclude(err, stopped || fatal != nil || err != nil && errors.Is(err, context.Cause(r.stopping)))
	if t.marked || after != prior {
		r.journal.put(it.Key, after).keepPace()
	}
	if fatal == nil && outcome != toDo {
		fatal = r.streaks.ended(it, alone, outcome, err)
	}
	if fatal != nil {
		r.halt(fatal)
	}
	if outcome == Partial {
		err = fmt.Errorf("a write was applied, and then: %w", err)
	}
	return outcome, err
}

// maxRuns bounds how often an item is begun whose own deadline is too near for its waits.
const maxRuns = 3

// run holds the item back until it can go, so that its own deadline does not cover that, and does it.
// outOfTime means that it failed at a wait which the job itself can afford.
func (t *tracker) run(ctx context.Context, do func(context.Context) error) (outOfTime bool, err error) {
	for runs := 1; ; runs++ {
		item := &callctx.Item{Job: t.tally.job, OutlastOutage: t.prior.Outage, Again: runs > 1}
		ctx := callctx.WithItem(callctx.WithSeed(ctx, t.next.seed(t.journal.Job, t.item.Key)), item)
		release := func() {}
		if t.client != nil && t.item.calls() > 0 {
			if ctx, release, err = t.client.AwaitPermit(ctx); err != nil {
				return false, err
			}
		}
		began := time.Now()
		err = protect(ctx, do)
		release()
		unsafe := t.account(time.Since(began))
		outOfTime = item.OutOfTime.Load() && errors.Is(err, harborkit.ErrWaitTooLong)
		if unsafe || runs == maxRuns || !outOfTime {
			return outOfTime, err
		}
	}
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
