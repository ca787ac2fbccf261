package bulk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/engine"
	"github.com/harborkit/harborkit/bulk/internal/journal"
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
	errWithheld   = engine.ErrWithheld
)

// execute runs an item, and records how it ended.
func (r *runner) execute(it Item, prior journal.Entry, do func(context.Context) error) (Outcome, error) {
	t := &tracker{runner: r, item: it, prior: prior, next: r.nextEntry(it, prior)}
	t.outwaitLostRun()
	alone := r.streaks.enter()
	if alone {
		defer r.streaks.leave()
	}
	if r.halted() {
		return toDo, nil
	}
	if r.client == nil { // Its calls cannot be followed, so it counts as sent from the start.
		if err := t.awaitRecord(t.markSent()); err != nil {
			return toDo, err
		}
	}
	ctx, release := callctx.WithStop(t.follow(r.ctx), r.stopping, t.committed)
	outOfTime, err := t.run(ctx, do)
	stopped := release()
	r.tally.doneWaiting(t)

	fatal := fatalError(it, err, r.client != nil, outOfTime)
	metTheHalt := err != nil && errors.Is(err, context.Cause(r.stopping))
	outcome, after := t.conclude(err, stopped || fatal != nil || metTheHalt)
	if t.marked || after != prior {
		r.journal.Put(it.Key, after).KeepPace()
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

// maxRuns is how often an item may be begun. It is begun again only if its own deadline was too near for a wait.
const maxRuns = 3

// run waits until the item's first call can go, so that the wait does not use up a deadline
// that do sets, and then calls do. outOfTime means that the item failed because that deadline
// was too near for a later wait, which the job itself could afford.
func (t *tracker) run(ctx context.Context, do func(context.Context) error) (outOfTime bool, err error) {
	for runs := 1; ; runs++ {
		item := &callctx.Item{Job: t.tally.job, OutlastOutage: t.prior.Outage, Again: runs > 1}
		seeded := callctx.WithSeed(ctx, t.journal.Seed(t.item.Key, t.next)) // Each run counts its events from 1.
		ctx, release, err := t.awaitPermit(callctx.WithItem(seeded, item))
		if err != nil {
			return false, err
		}
		began := time.Now()
		err = protect(ctx, do)
		release()
		t.account(time.Since(began))
		outOfTime = item.OutOfTime.Load() && errors.Is(err, harborkit.ErrWaitTooLong)
		if !outOfTime || runs == maxRuns || t.couldDouble() {
			return outOfTime, err
		}
	}
}

func (t *tracker) awaitPermit(ctx context.Context) (_ context.Context, release func(), err error) {
	if t.client == nil || t.item.calls() == 0 {
		return ctx, func() {}, nil
	}
	return t.client.AwaitPermit(ctx)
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
