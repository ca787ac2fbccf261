package bulk

import (
	"context"
	"fmt"

	"github.com/harborkit/harborkit/bulk/internal/journal"
	"github.com/harborkit/harborkit/internal/callctx"
)

// HasSent reports whether the journal file at path records any of the items with these
// keys as done, or as having sent a write that may have been applied. It does not
// matter which client wrote the journal, and a missing one records nothing. The file
// is not changed. One that cannot be used gives an ErrJournal error, as in [Run].
func HasSent(path string, keys []string) (sent bool, err error) {
	return journal.HasSent(path, keys)
}

// openJournal opens the job's journal. failed is told if that can no longer be written.
func openJournal[T any](ctx context.Context, job Job[T], failed func(error)) (*journal.Journal, error) {
	if err := callctx.Err(ctx); err != nil {
		return nil, err // A job that is over before it begins must not restart its journal.
	}
	opts := journal.Options{Name: job.Journal, State: job.State, Restart: job.Restart, Adopt: job.Adopt, ReadOnly: job.DryRun, OnFailure: failed}
	if job.Client != nil {
		opts.Client = job.Client.Identity()
	}
	return journal.Open(ctx, opts)
}

// earlierOutcome returns the outcome that an earlier run has left the item with, or toDo.
func earlierOutcome(it Item, prior journal.Entry, rerunUnknown bool) (Outcome, error) {
	done := prior.Status == journal.Done && !it.Redo
	switch {
	case done && prior.Fingerprint == prior.Next(it.Fingerprint).Fingerprint:
		return Skipped, nil
	case it.Repeatable:
		return toDo, nil
	case done:
		return Edited, errEdited
	case prior.Status == journal.Partial && !it.Redo:
		return Partial, errWasPartial
	case prior.Status == journal.Sent && !rerunUnknown:
		return Unknown, errWasSent
	}
	return toDo, nil
}

// markArrived records as done the items that the user has found on the server: all of
// them, or none if one is neither Unknown nor Partial. Each is done in the form that was sent.
func markArrived(j *journal.Journal, arrived []Item) error {
	entries := map[string]journal.Entry{}
	for _, it := range arrived {
		entry, err := j.Get(it.Key)
		if err != nil {
			return err
		}
		if outcome, _ := earlierOutcome(it, entry, false); outcome != Unknown && outcome != Partial {
			return fmt.Errorf("%s cannot be marked as arrived: %w", it.name(), ErrNotUnknown)
		}
		entry.Status = journal.Done
		entry.Outage = false
		entries[it.Key] = entry
	}
	var last *journal.Commit
	for key, entry := range entries {
		last = j.Amend(key, entry)
	}
	return last.Wait()
}
