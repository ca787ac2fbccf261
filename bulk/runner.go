package bulk

import (
	"cmp"
	"context"
	"errors"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
)

// A runner is the state of one run, apart from what depends on the items' type.
type runner struct {
	ctx                  context.Context
	rerunUnknown, dryRun bool
	client               Client // without one, the job's work cannot be followed

	stop     <-chan struct{}
	stopping context.Context // ends when the job is to stop gently, with the reason as its cause
	halt     context.CancelCauseFunc

	journal      *journal
	scheduler    *scheduler
	tally        *tally
	reporter     *reporter
	streaks      *streaks
	keys         *keySet
	failedGroups *keySet
	read         int // items taken from the iterator
}

func newRunner[T any](ctx context.Context, job Job[T]) (*runner, error) {
	workers := cmp.Or(job.Workers, defaultWorkers)
	if job.DryRun {
		workers = 1 // So that results come in the items' order.
	}
	r := &runner{
		ctx: callctx.BackgroundByDefault(ctx), rerunUnknown: job.RerunUnknown, dryRun: job.DryRun, client: job.Client,
		stop:      job.Stop,
		journal:   blankJournal(job),
		scheduler: newScheduler(workers),
		streaks:   newStreaks(job.Client != nil),
		keys:      newKeySet(), failedGroups: newKeySet(),
	}
	deadline, _ := ctx.Deadline()
	r.tally = newTally(pace.NewJob(deadline), job.Total, r.scheduler.busy)
	r.stopping, r.halt = context.WithCancelCause(context.Background())

	// A job that is over before it begins must not restart its journal.
	err := callctx.Err(ctx)
	switch {
	case err != nil || job.Journal == "":
	case job.DryRun:
		err = r.journal.openToRead()
	default:
		err = r.journal.openToWrite(r.halt)
	}
	if err != nil {
		return nil, err
	}
	var arrived []Item
	for _, value := range job.Arrived {
		arrived = append(arrived, job.Describe(value))
	}
	if err := r.settle(arrived); err != nil {
		return nil, errors.Join(err, r.journal.close())
	}
	r.reporter = startReporter(callctx.WithItem(r.ctx, &callctx.Item{Job: r.tally.job}), job.Client, r.tally, job.OnProgress)
	go func() {
		select {
		case <-r.stop:
			r.halt(ErrStopped)
		case <-r.reporter.closed:
		}
	}()
	return r, nil
}

// halted reports whether no more items may start.
func (r *runner) halted() bool {
	select {
	case <-r.stop:
		r.halt(ErrStopped)
	default:
	}
	return r.stopping.Err() != nil || r.ctx.Err() != nil
}

func (r *runner) close() error {
	r.reporter.close()
	return r.journal.close()
}
