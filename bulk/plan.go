package bulk

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/ctxerr"
)

// A Plan is the changes that [Sync] found, each list in the order of its input.
type Plan[T any] struct {
	Create []T
	Update []Change[T]
	Delete []T
	// Unchanged counts the records that are as wanted, and Kept those that are not
	// wanted but stay, as [Syncer.Delete] is nil.
	Unchanged, Kept int
	// Requests and Estimate are the plan's cost: one request for each change, and
	// how long the budget would hold those up.
	Requests int
	Estimate time.Duration

	syncer  Syncer[T]
	applied atomic.Bool
}

// A Change is a record that differs from the one wanted.
type Change[T any] struct{ Existing, Wanted T }

// Summary gives the plan's counts and cost in one line.
func (p *Plan[T]) Summary() string {
	s := fmt.Sprintf("%d to create, %d to update, %d to delete, %d unchanged", len(p.Create), len(p.Update), len(p.Delete), p.Unchanged)
	if p.Kept > 0 {
		s += fmt.Sprintf(", %d not wanted but kept", p.Kept)
	}
	return s + "; " + cost(p.Requests, p.Estimate)
}

// String gives a line for each change and then the summary, safe to print on a terminal.
func (p *Plan[T]) String() string {
	if p.syncer.Key == nil { // The plan was made by hand, and cannot name its records.
		return p.Summary()
	}
	var b strings.Builder
	line := func(verb string, record T) { fmt.Fprintln(&b, verb, showKey(p.syncer.Key(record))) }
	for _, r := range p.Create {
		line("create", r)
	}
	for _, c := range p.Update {
		line("update", c.Wanted)
	}
	for _, r := range p.Delete {
		line("delete", r)
	}
	return b.String() + p.Summary()
}

// Apply makes the changes as a job, and returns what [Run] would. Deletes start
// when all else has ended, and after any failure those not yet begun are [Blocked].
//
// A plan can be applied once. To finish after a failure or a crash, sync again.
func (p *Plan[T]) Apply(ctx context.Context) (Report, error) {
	s := p.syncer
	if s.check() != nil {
		return Report{}, errors.New("bulk: the plan did not come from Sync")
	}
	if err := p.checkDeletes(); err != nil {
		return Report{}, err
	}
	if err := ctxerr.Of(ctx); err != nil {
		return Report{Total: p.changes()}, fmt.Errorf("bulk: %w", err)
	}
	if p.applied.Swap(true) {
		return Report{}, errors.New("bulk: the plan has been applied; sync again for a new one")
	}
	return runStages(ctx, Job[step]{
		Client:   s.Client,
		Describe: func(s step) Item { return s.Item },
		Do:       func(ctx context.Context, s step) error { return s.do(ctx) },
		Workers:  s.Workers, Stop: s.Stop,
		Total: p.changes(), OnProgress: s.OnProgress,
	}, p.writes, p.deletes)
}

func (p *Plan[T]) changes() int { return len(p.Create) + len(p.Update) + len(p.Delete) }

func (p *Plan[T]) checkDeletes() error {
	if limit := max(0, p.syncer.MaxDeletes); len(p.Delete) > limit {
		return fmt.Errorf("bulk: %w: the plan has %d, and the limit is %d", ErrTooManyDeletes, len(p.Delete), limit)
	}
	return nil
}

// A step is one change, as an item of a job.
type step struct {
	Item
	do func(context.Context) error
}

func (p *Plan[T]) writes(yield func(step, error) bool) {
	s := p.syncer
	for _, r := range p.Create {
		create := func(ctx context.Context) error { return s.Create(ctx, r) }
		if !yield(step{Item{Key: s.Key(r)}, create}, nil) {
			return
		}
	}
	for _, c := range p.Update {
		update := func(ctx context.Context) error { return s.Update(ctx, c.Existing, c.Wanted) }
		if !yield(step{Item{Key: s.Key(c.Wanted)}, update}, nil) {
			return
		}
	}
}

func (p *Plan[T]) deletes(yield func(step, error) bool) {
	s := p.syncer
	for _, r := range p.Delete {
		remove := func(ctx context.Context) error { return s.Delete(ctx, r) }
		if !yield(step{Item{Key: s.Key(r), final: true}, remove}, nil) {
			return
		}
	}
}
