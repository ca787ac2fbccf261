package bulk

import (
	"cmp"
	"context"
	"errors"

	"github.com/harborkit/harborkit/internal/callctx"
)

// A runner is the state of one run, apart from what depends on the items' type.
type runner struct {
	ctx                  context.Context
	rerunUnknown, dryRun bool
	clientless           bool // the job has no Client, so its work cannot be followed

	stop     <-chan struct{}
	stopping context.Context // ends when the job is to stop gently, with the reason as its cause
	halt     context.CancelCauseFunc

	journal      *journal
	scheduler    *scheduler
	tally        *tally
	reporter     *reporter
	outage       *outage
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
		ctx: callctx.BackgroundByDefault(ctx), rerunUnknown: job.RerunUnknown, dryRun: job.DryRun, clientless: job.Client == nil,
		stop:      job.Stop,
		journal:   blankJournal(job),
		scheduler: newScheduler(workers),
		tally:     newTally(workers, job.Total),
		outage:    newOutage(job.Client),
		keys:      newKeySet(), failedGroups: newKeySet(),
	}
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
	r.reporter = startReporter(r.ctx, job.Client, r.tally, job.OnProgress)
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
