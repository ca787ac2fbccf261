package bulk

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/harborkit/harborkit/bulk/internal/journal"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
)

// A runner is the state of one run, apart from what depends on the items' type.
type runner struct {
	ctx          context.Context
	client       Client // without one, the job's work cannot be followed
	rerunUnknown bool
	dryRun       bool
	hasJournal   bool
	journalFile  string // empty if the journal is in a State

	stop     <-chan struct{}
	stopping context.Context // ends when the job is to stop gently, with the reason as its cause
	halt     context.CancelCauseFunc

	journal      *journal.Journal
	scheduler    *scheduler
	tally        *tally
	reporter     *reporter
	streaks      *streaks
	keys         *keySet
	failedGroups *keySet
	order        atomic.Int64 // of the last item with a note to have run
	read         int          // items taken from the iterator
}

func newRunner[T any](ctx context.Context, job Job[T]) (_ *runner, err error) {
	workers := cmp.Or(job.Workers, defaultWorkers)
	if job.DryRun {
		workers = 1 // So that results come in the items' order.
	}
	r := &runner{
		ctx:          callctx.BackgroundByDefault(ctx),
		client:       job.Client,
		rerunUnknown: job.RerunUnknown,
		dryRun:       job.DryRun,
		hasJournal:   job.Journal != "",
		stop:         job.Stop,
		scheduler:    newScheduler(workers),
		streaks:      newStreaks(job.Client != nil),
		keys:         newKeySet(),
		failedGroups: newKeySet(),
	}
	if job.State == nil {
		r.journalFile = job.Journal
	}
	deadline, _ := ctx.Deadline()
	r.tally = newTally(pace.NewJob(deadline), job.Total, r.scheduler.busy)
	r.stopping, r.halt = context.WithCancelCause(context.Background())

	r.journal, err = job.openJournal(ctx, r.halt)
	if err != nil {
		return nil, err
	}
	var arrived []Item
	for _, value := range job.Arrived {
		arrived = append(arrived, job.Describe(value))
	}
	if err := r.markArrived(arrived); err != nil {
		return nil, errors.Join(err, r.journal.Close())
	}

	if err := r.review(job.Review); err != nil {
		return nil, errors.Join(err, r.journal.Close())
	}
	estimating := callctx.WithItem(r.ctx, &callctx.Item{Job: r.tally.job})
	r.reporter = startReporter(estimating, job.Client, r.tally, job.OnProgress)
	go r.watchStop()
	return r, nil
}

// watchStop halts the job when its Stop is closed. It returns then, or when the job is over.
func (r *runner) watchStop() {
	select {
	case <-r.stop:
		r.halt(ErrStopped)
	case <-r.reporter.closed:
	}
}

// noticeStop halts the job if its Stop is closed, without waiting for watchStop to be scheduled.
func (r *runner) noticeStop() {
	select {
	case <-r.stop:
		r.halt(ErrStopped)
	default:
	}
}

// halted reports whether no more items may start.
func (r *runner) halted() bool {
	r.noticeStop()
	return r.stopping.Err() != nil || r.ctx.Err() != nil
}

func (r *runner) close() error {
	r.reporter.close()
	return r.journal.Close()
}
