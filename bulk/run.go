package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/harborkit/harborkit/bulk/internal/journal"
	"github.com/harborkit/harborkit/bulk/internal/trylater"
)

// Run passes each item to job.Do, and returns when nothing is running any more.
// With [Job.Journal] it resumes where earlier runs left off. Items are read as
// they are needed, on the caller's goroutine; a stop cannot interrupt a read.
//
// Its calls are [harborkit.Background], unless ctx names a priority.
//
// The report is valid whatever the error, which is nil only if every item is done
// or skipped, or if a dry run reached its end. Otherwise it matches:
//
//   - [ErrIncomplete] if every item was dealt with, but some are failures;
//   - [ErrStopped], or ctx's error, if the job was ended with items left to do;
//   - [ErrTryLater] if the service cannot be used for now, and along with
//     ErrIncomplete if that is the cause of every failure;
//   - ErrTryLater too if another run has the journal, or [Job.State] cannot be reached;
//   - harborkit.ErrUnauthorized if the credentials of [Job.Client] were refused;
//   - [ErrFatal] if Do returned it;
//   - one of the ErrJournal errors, or [ErrNotUnknown], and nothing ran;
//   - the error that items yielded, after which no more were read.
//
// An error that every item would meet stops the job as [Job.Stop] does. So do 20 items
// in a row that are refused with one 403 code, such as a missing scope or a plan's cap:
// the error then matches harborkit.ErrForbidden. A job with no Client may serve many
// workspaces, so one that is refused fails only its own items.
//
// In an outage the job waits, while its client probes the service. It ends with
// ErrTryLater after 15 minutes, or [harborkit.WithMaxWait] if that is less. If the
// service is up and items still meet a 5xx or lose their responses, they fail, and the
// job goes on one item at a time until one does not. It then ends after 8 in a row that are
// left [Unknown] or [Partial], or that get only 429s.
func Run[T any](ctx context.Context, items iter.Seq2[T, error], job Job[T]) (Report, error) {
	if items == nil {
		return Report{}, errors.New("bulk: the items are nil")
	}
	return runStages(ctx, job, items)
}

// runStages is Run for items that come in stages, each of which ends before the next begins.
func runStages[T any](ctx context.Context, job Job[T], stages ...iter.Seq2[T, error]) (report Report, err error) {
	if err := job.check(); err != nil {
		return Report{}, err
	}
	r, err := newRunner(ctx, job)
	if err != nil {
		return Report{Total: job.Total}, fmt.Errorf("bulk: %w", trylater.Mark(err))
	}
	var unread error // why some items were not read
	// Deferred, so that a panic in the caller's iterator leaves nothing running or locked.
	defer func() {
		report, err = r.finish(unread)
		if err != nil {
			err = fmt.Errorf("bulk: %w", trylater.Mark(err))
		}
	}()
	for _, items := range stages {
		unread = feed(r, job, items)
		if unread != nil {
			break
		}
		r.scheduler.wait()
	}
	return report, err
}

// feed hands items to the workers until they run out or the job halts.
func feed[T any](r *runner, job Job[T], items iter.Seq2[T, error]) error {
	asked := time.Now()
	for value, err := range items {
		if r.halted() {
			return ErrStopped
		}
		if err != nil {
			return fmt.Errorf("reading item %d: %w", r.read+1, err)
		}
		r.read++
		it := job.Describe(value)
		badKey := checkKey(it.Key, r.keys.has(it.Key), r.read)
		r.keys.add(it.Key)
		r.tally.addSerial(time.Since(asked))
		r.scheduler.submit(it.Group, func() {
			outcome, err := r.process(it, badKey, func(ctx context.Context) error { return job.Do(ctx, value) })
			if outcome == toDo {
				return
			}
			result := Result{it.Key, outcome, err}
			r.reporter.ended(result, func() {
				if job.OnResult != nil {
					job.OnResult(value, result)
				}
			})
		})
		asked = time.Now()
	}
	return nil
}

func checkKey(key string, seen bool, number int) error {
	switch {
	case key == "":
		return fmt.Errorf("item %d has an empty key", number)
	case len(key) > journal.MaxKeySize:
		return fmt.Errorf("item %d has a key of %d bytes, over the limit of %d", number, len(key), journal.MaxKeySize)
	case seen:
		return fmt.Errorf("%w: item %d has the key of an earlier one, and was not run", ErrDuplicateKey, number)
	}
	return nil
}
