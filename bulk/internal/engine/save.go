package engine

import (
	"context"
	"slices"

	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
)

// A kill between any two steps of saving loses nothing. What came of the writes enters the
// history first, and then the base. Until the base is saved its mark stays before those
// writes, so the next run would settle them again.

// logEntry appends what has been settled and then the run's line, and returns the mark of that.
func (r *Run) logEntry(ctx context.Context) (*merge.Mark, error) {
	if err := r.prepareHistory(ctx); err != nil {
		return nil, err
	}
	if err := r.logVerdicts(ctx); err != nil {
		return nil, err
	}
	r.logged = true
	return r.Ledger.Begin(ctx, r.turns.writer(), &r.entry)
}

// prepareHistory comes before the run's first line.
func (r *Run) prepareHistory(ctx context.Context) error {
	if r.prepared {
		return nil
	}
	r.prepared = true
	return r.Ledger.Prepare(ctx, r.turns.writer())
}

func (r *Run) logVerdicts(ctx context.Context) error {
	if r.verdicts == nil {
		return nil
	}
	if err := r.prepareHistory(ctx); err != nil {
		return err
	}
	var lines []ledger.Line
	for _, v := range r.verdicts {
		lines = append(lines, ledger.Line{Result: &v.Result})
	}
	r.verdicts = nil
	return r.Ledger.Append(ctx, r.turns.writer(), lines...)
}

// save puts the run's sections into the base. The mark is nil if no write is to follow.
func (r *Run) save(ctx context.Context, mark *merge.Mark, isUnfinished bool) error {
	if r.Ledger.Name == "" {
		return nil
	}
	var sections []*merge.Section
	for _, c := range r.collections {
		section := c.Section(r.entry.Sync)
		section.History = mark
		section.Unfinished = nil
		if isUnfinished && r.undone == nil {
			section.Unfinished = &merge.Unfinished{Sync: r.entry.Sync, Rows: r.digest()}
		}
		sections = append(sections, section)
	}
	return r.Ledger.UpdateBase(ctx, r.turns.writer(), func(base *ledger.Base) {
		for _, section := range sections {
			base.Put(r.workspace, section)
		}
		if settings := r.route.rules.Settings; settings != nil {
			base.Settings = settings
		}
	})
}

// finish ends the tasks that can never be sent, and saves all that the run has learnt.
func (r *Run) finish(ctx context.Context) error {
	for _, t := range r.tasks {
		switch {
		case t.ended:
		case t.change.Action == merge.Delete:
			r.end(t, Blocked, ErrWithheld)
		default:
			r.end(t, Blocked, errKeyHeld)
		}
	}
	isComplete := r.ended[Done] == len(r.tasks)
	if r.otherExports && !r.logged && !isComplete {
		return nil // The base may be the right one for another copy of the file.
	}

	// An undo that found nothing to write has still dealt with its syncs.
	if !r.logged && slices.ContainsFunc(r.undone, func(s *ledger.Sync) bool { return !s.IsUndone() }) {
		if _, err := r.logEntry(ctx); err != nil {
			return err
		}
	}
	if err := r.logVerdicts(ctx); err != nil {
		return err
	}
	isContinued := r.entry.Sync != r.entry.ID
	if err := r.save(ctx, nil, !isComplete && (r.logged || isContinued)); err != nil || !r.logged {
		return err
	}
	return r.Ledger.Append(ctx, r.turns.writer(), ledger.Line{End: r.entry.ID, Complete: isComplete})
}
