package bulk

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Plan is the changes that [Sync] found, each list in the order of its input.
type Plan[T any] struct {
	Create []T
	Update []Change[T]
	Delete []T
	// Unchanged counts the records that are as wanted, and Kept those that are not
	// wanted but stay, as [Syncer.Delete] is nil.
	Unchanged, Kept int
	// Duplicates lists the keys that [Syncer.SkipDuplicates] leaves alone.
	Duplicates []string
	// Requests and Estimate are the plan's cost: one request for each change, and
	// how long the budget would hold those up.
	Requests int
	Estimate time.Duration

	syncer  Syncer[T]
	applied atomic.Bool
}

// A Change is a record that differs from the one wanted.
type Change[T any] struct{ Existing, Wanted T }

// An Action is a kind of change.
type Action string

// The changes that a plan makes.
const (
	ActionCreate Action = "create"
	ActionUpdate Action = "update"
	ActionDelete Action = "delete"
)

// Summary gives the plan's counts and cost in one line.
func (p *Plan[T]) Summary() string {
	s := fmt.Sprintf("%d to create, %d to update, %d to delete, %d unchanged", len(p.Create), len(p.Update), len(p.Delete), p.Unchanged)
	if p.Kept > 0 {
		s += fmt.Sprintf(", %d only on the server", p.Kept)
	}
	if len(p.Duplicates) > 0 {
		s += fmt.Sprintf(", %d duplicated and left alone", len(p.Duplicates))
	}
	return s + "; " + cost(p.Requests, p.Estimate)
}

// String gives a line for each change, and then the summary. It is safe to print on a terminal.
func (p *Plan[T]) String() string {
	if p.syncer.Key == nil { // The plan was made by hand, and cannot name its records.
		return p.Summary()
	}
	var b strings.Builder
	line := func(a Action, record T) { fmt.Fprintln(&b, a, plain.Quote(p.syncer.Key(record))) }
	for _, r := range p.Create {
		line(ActionCreate, r)
	}
	for _, c := range p.Update {
		line(ActionUpdate, c.Wanted)
	}
	for _, r := range p.Delete {
		line(ActionDelete, r)
	}
	return b.String() + p.Summary()
}

// Apply makes the changes as a job, and returns what [Run] would. Deletes start
// when all else has ended, and after any failure those not yet begun are [Blocked],
// unless [Syncer.DeleteAfterFailure] is set.
//
// A plan can be applied once. To finish after a failure or a crash, sync again. A
// context that has already ended does not use the plan up.
func (p *Plan[T]) Apply(ctx context.Context) (Report, error) {
	s := p.syncer
	if s.check() != nil {
		return Report{}, errors.New("bulk: the plan did not come from Sync")
	}
	if err := checkDeletes(len(p.Delete), s.MaxDeletes); err != nil {
		return Report{}, err
	}
	if err := callctx.Err(ctx); err != nil {
		return Report{Total: p.changes()}, fmt.Errorf("bulk: %w", err)
	}
	wasApplied := p.applied.Swap(true)
	if wasApplied {
		return Report{}, errors.New("bulk: the plan has been applied; sync again for a new one")
	}
	report, err := runStages(ctx, Job[step[T]]{
		Client: s.Client, Describe: s.describe, Do: s.do,
		Workers: s.Workers, Stop: s.Stop,
		Total: p.changes(), OnProgress: s.OnProgress, OnResult: s.tell,
	}, p.writes, p.deletes)
	return report, namingWithheld(err, report)
}

// namingWithheld adds to a sync's error the deletes that it withheld.
func namingWithheld(err error, r Report) error {
	var keys []string
	for failure := range r.Failures() {
		if errors.Is(failure.Err, errWithheld) {
			keys = append(keys, failure.Key)
		}
	}
	if keys == nil {
		return err
	}
	return plain.Errorf("%w; the deletes of %s were withheld, which %s would let go on", err, plain.QuoteAll(keys), plain.Option("DeleteAfterFailure"))
}

func (p *Plan[T]) changes() int { return len(p.Create) + len(p.Update) + len(p.Delete) }

func checkDeletes(deletes, limit int) error {
	limit = max(0, limit)
	if deletes > limit {
		return fmt.Errorf("bulk: %w: the plan has %d, and the limit is %d", ErrTooManyDeletes, deletes, limit)
	}
	return nil
}

// A step is one change, as an item of a job.
type step[T any] struct {
	action   Action
	record   T // the wanted one, or the one to delete
	existing T // for an update
}

func (p *Plan[T]) writes(yield func(step[T], error) bool) {
	for _, r := range p.Create {
		if !yield(step[T]{action: ActionCreate, record: r}, nil) {
			return
		}
	}
	for _, c := range p.Update {
		if !yield(step[T]{ActionUpdate, c.Wanted, c.Existing}, nil) {
			return
		}
	}
}

func (p *Plan[T]) deletes(yield func(step[T], error) bool) {
	for _, r := range p.Delete {
		if !yield(step[T]{action: ActionDelete, record: r}, nil) {
			return
		}
	}
}
