package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/harborkit/harborkit/bulk/internal/engine"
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

	r.journal, err = openJournal(ctx, job, r.halt)
	if err != nil {
		return nil, err
	}
	var arrived []Item
	for _, value := range job.Arrived {
		arrived = append(arrived, job.Describe(value))
	}
	if err := markArrived(r.journal, arrived); err != nil {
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

// review shows the journal's items to a [Job.Review], and records those that it names as not done.
func (r *runner) review(choose func([]PastItem) []string) error {
	if choose == nil {
		return nil
	}
	entries, err := r.journal.All()
	if err != nil {
		return err
	}
	byOrder := func(a, b string) int { return cmp.Compare(entries[a].Order, entries[b].Order) }
	var past []PastItem
	for _, key := range slices.SortedFunc(maps.Keys(entries), byOrder) {
		entry := entries[key]
		past = append(past, PastItem{Key: key, Note: entry.Note, Done: entry.Status == journal.Done})
		r.order.Store(entry.Order)
	}
	var last *journal.Commit
	for _, key := range slices.Backward(choose(past)) {
		if entry := entries[key]; entry.Status == journal.Done {
			last = r.journal.Amend(key, entry.With(journal.Failed))
		}
	}
	return last.Wait()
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

// process takes an item to its outcome, and notes a failure against its group.
func (r *runner) process(it Item, badKey error, do func(context.Context) error) (Outcome, error) {
	if r.halted() {
		return toDo, nil
	}
	outcome := Failed
	err := badKey
	if badKey == nil {
		outcome, err = r.decide(it, do)
	}
	if err != nil && it.Group != "" {
		r.failedGroups.add(it.Group)
	}
	return outcome, err
}

// decide runs an item, unless the journal, another's failure or a dry run says not to.
func (r *runner) decide(it Item, do func(context.Context) error) (Outcome, error) {
	prior, err := r.journal.Get(it.Key)
	if err != nil {
		r.halt(err)
		return toDo, err
	}
	if outcome, err := earlierOutcome(it, prior, r.rerunUnknown); outcome != toDo {
		return outcome, err
	}
	switch {
	case it.Dependent && r.failedGroups.has(it.Group):
		return Blocked, errGroup
	case it.final && r.tally.anyFailure():
		return Blocked, errWithheld
	}
	if err := r.streaks.stopped(it.kind); err != nil {
		return Blocked, err
	}
	r.tally.starting(it)
	if r.dryRun {
		return Planned, nil
	}
	return r.execute(it, prior, do)
}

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

// nextEntry returns the entry, with no status yet, for a run of an item that begins now.
func (r *runner) nextEntry(it Item, prior journal.Entry) journal.Entry {
	next := prior.Next(it.Fingerprint)
	if it.Note != "" {
		next.Note = it.Note
		next.Order = r.order.Add(1)
	}
	return next
}

// finish waits for the workers, releases everything, and sums up the job.
func (r *runner) finish(unread error) (Report, error) {
	r.scheduler.wait()
	closeErr := r.close()
	report := r.report(unread)
	err := r.ending(report, unread)
	if closeErr != nil && !errors.Is(err, closeErr) {
		err = errors.Join(err, closeErr)
	}
	return report, err
}

func (r *runner) close() error {
	r.reporter.close()
	return r.journal.Close()
}

func (r *runner) report(unread error) Report {
	t := r.tally
	report := Report{Counts: t.counts, Restarted: r.journal.Restarted(), journalFile: r.journalFile, failures: t.failures}
	switch {
	case unread == nil:
		report.Total = r.read
	case t.total > 0:
		report.Total = max(r.read, t.total)
	}
	if r.dryRun {
		report.Requests = t.calls
		report.Estimate = estimate(r.ctx, r.client, t.calls)
	}
	return report
}

// ending returns the job's error.
func (r *runner) ending(report Report, unread error) error {
	halted := context.Cause(r.stopping)
	switch {
	case halted != nil && !errors.Is(halted, ErrStopped) && r.ctx.Err() == nil:
		return halted
	case unread != nil && !errors.Is(unread, ErrStopped):
		return unread
	case unread != nil || report.Ended() < r.read:
		return cmp.Or(callctx.Err(r.ctx), ErrStopped)
	case report.NotDone() > 0 && !r.dryRun:
		return r.tally.incomplete()
	}
	return nil
}
