package bulk

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/bulk/internal/engine"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/internal/trylater"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Merge is the plan that [Reconcile] or [Undo] found.
type Merge struct {
	// Unchanged counts the records that are as wanted, Kept those that are not wanted
	// and stay, and Keyless those left alone for having no key.
	Unchanged, Kept, Keyless int
	// Uncleared counts the cells that were always empty, and whose field has a value on the
	// server. [Reconciler.ClearEmpty] would set those to null.
	Uncleared int
	// Duplicates, Requests and Estimate are as in [Plan].
	Duplicates []string
	Requests   int
	Estimate   time.Duration

	settings Reconciler
	client   syncClient
	session  *engine.Session
	changes  []*merge.Change // the writes, and then the conflicts
	count    map[merge.Action]int
	tally    *tally
	applied  atomic.Bool
}

// take makes a session's first plan that of m.
func (m *Merge) take(ctx context.Context, session *engine.Session) {
	plan := session.Latest()
	m.session = session
	m.Unchanged = plan.Unchanged
	m.Keyless = plan.Keyless
	m.Uncleared = plan.Uncleared
	m.Duplicates = plan.Duplicates
	m.count = map[merge.Action]int{}
	for _, ch := range plan.Changes {
		m.count[ch.Action]++
		if ch.Unwanted {
			m.Kept++
		}
	}
	m.Requests = m.count[merge.Create] + m.count[merge.Update] + m.count[merge.Delete]
	m.changes = plan.Changes[:m.Requests+m.count[merge.Conflict]]
	m.Estimate = estimate(ctx, m.client, m.Requests)
}

func (m *Merge) checkDeletes() error {
	return checkDeletes(m.count[merge.Delete], m.settings.MaxDeletes)
}

// Changes yields the writes: the creates and then the updates, each in the wanted order, and then the deletes.
func (m *Merge) Changes() iter.Seq[Edit] { return edits(m.changes[:m.Requests]) }

// Conflicts yields the records that are left, as writing them might lose somebody's work.
func (m *Merge) Conflicts() iter.Seq[Edit] { return edits(m.changes[m.Requests:]) }

// Differences yields what differs and stays, by the latest readings: what others have
// changed, added or deleted, and the records that are not wanted. Then come the notes on
// this run's writes, such as a value that the server respelled. Do not call it while Apply runs.
func (m *Merge) Differences() iter.Seq[Edit] {
	stays := slices.DeleteFunc(slices.Clone(m.session.Latest().Changes), func(ch *merge.Change) bool {
		return ch.Action != merge.Keep && ch.Action != merge.Note
	})
	return edits(append(stays, m.session.Notes()...))
}

// Digest is the same for two plans only if they make the same writes, over the same
// values, at the same server. Compare it to apply only a plan that has been reviewed.
func (m *Merge) Digest() string {
	var lines []string
	for _, ch := range m.changes[:m.Requests] {
		lines = append(lines, ch.Fingerprint())
	}
	slices.Sort(lines) // The order of a listing or of the rows makes no other plan.
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q", m.client.BaseURL(), lines)))
}

// Summary gives the plan's counts and cost in a line, and then a line for each kind of thing that it leaves alone.
func (m *Merge) Summary() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d to create, %d to update, %d to delete, %d unchanged", m.count[merge.Create], m.count[merge.Update], m.count[merge.Delete], m.Unchanged)
	count := func(format string, n int) {
		if n > 0 {
			fmt.Fprintf(&b, format, n)
		}
	}
	count(", %d in conflict", m.count[merge.Conflict])
	count(", %d changed by others and kept", m.count[merge.Keep]-m.Kept)
	count(", %d only on the server", m.Kept)
	b.WriteString("; " + cost(m.Requests, m.Estimate))
	if m.Requests > 0 && m.Estimate.Round(time.Second) == 0 {
		b.WriteString(", 0s of waiting for budget")
	}
	count("\nRecords left alone as they have no key: %d", m.Keyless)
	if len(m.Duplicates) > 0 {
		b.WriteString("\nKeys left alone as several records have them: " + plain.QuoteAll(m.Duplicates))
	}
	count("\nEmpty cells whose field keeps its value: %d", m.Uncleared)
	return b.String()
}

// String gives each write and conflict, and then the summary. It is safe to print on a terminal.
func (m *Merge) String() string {
	var b strings.Builder
	for e := range edits(m.changes) {
		fmt.Fprintln(&b, e)
	}
	return b.String() + m.Summary()
}

// Apply makes the changes as a job, and returns what [Run] would. Each conflict counts as
// a [Conflict], and so makes the error [ErrIncomplete]. Deletes go last, and a failure
// withholds them unless [Reconciler.DeleteAfterFailure] is set. Call it even if there is
// nothing to write, as it also saves the base.
//
// No update or delete leaves on a reading that is over a minute old: Apply reads the record
// again, and leaves it as a conflict if somebody has changed what the write would replace.
// If another sync has run since the plan was made, it lists first.
//
// It then reads the records to check its work. A write that met a 5xx or lost its response,
// and did not arrive, is sent again, three times in all. A value that the server stored
// otherwise, or that has moved since its write, fails its record, and is a conflict from then on.
//
// A plan can be applied once. To finish after a failure or a kill, plan and apply again.
func (m *Merge) Apply(ctx context.Context) (Report, error) {
	if err := m.checkDeletes(); err != nil {
		return Report{}, err
	}
	if m.settings.DryRun {
		return Report{Total: len(m.changes)}, errors.New("bulk: the plan of a dry run cannot be applied")
	}
	wasApplied := m.applied.Swap(true)
	if wasApplied {
		return Report{Total: len(m.changes)}, errors.New("bulk: the plan has been applied; sync again for a new one")
	}
	err := m.apply(ctx)
	report := Report{Counts: m.tally.counts, Total: len(m.changes), failures: m.tally.failures}
	if err == nil && report.NotDone() > 0 {
		err = namingWithheld(m.tally.incomplete(), report)
	}
	if err != nil {
		return report, fmt.Errorf("bulk: %w", trylater.Mark(err))
	}
	return report, nil
}

// apply runs each round of writes that the engine yields as a job.
func (m *Merge) apply(ctx context.Context) error {
	stoppable, release := cancelAtStop(ctx, m.settings.Stop) // For reads and waits. A job stops by itself.
	defer release()
	run, err := m.session.Start(stoppable, m.changes, m.ended)
	if err != nil {
		m.applied.Store(false) // Nothing has been done, so the plan is not used up.
		return err
	}
	defer run.Close()
	for {
		tasks, err := run.Next(stoppable)
		if isUnusable(err) {
			return fmt.Errorf("%w: %w", ErrTryLater, err)
		}
		if err != nil || tasks == nil {
			return err
		}
		if err := m.runRound(ctx, run, tasks); err != nil {
			return err
		}
	}
}

func (m *Merge) runRound(ctx context.Context, run *engine.Run, tasks []*engine.Task) error {
	before := m.tally.counts
	_, err := Run(ctx, Values(tasks), Job[*engine.Task]{
		Client: m.client, Workers: m.settings.Workers, Stop: m.settings.Stop, Total: len(tasks), Describe: m.describe,
		Do: func(ctx context.Context, t *engine.Task) error {
			err := run.Send(ctx, t)
			if errors.As(err, new(engine.FatalError)) {
				return fmt.Errorf("%w: %w", ErrFatal, err)
			}
			return err
		},
		OnResult:   func(t *engine.Task, r Result) { run.Sent(t, engine.Outcome(r.Outcome), r.Err) },
		OnProgress: func(p Progress) { m.progress(p, before) },
	})
	if fatal, ok := errors.AsType[engine.FatalError](err); ok {
		return fatal.Err
	}
	if errors.Is(err, ErrIncomplete) { // The next round may put that right.
		return nil
	}
	return errors.Unwrap(err) // Apply names the package.
}

func (m *Merge) describe(t *engine.Task) Item {
	ch := t.Planned
	it := Item{Key: ch.Subject(), Name: plain.Quote(nameOf(ch)), kind: string(ch.Action) + ch.Collection.Path, listable: true}
	if ch.Action == merge.Create && !m.settings.Unordered {
		it.Group = ch.Collection.Path
	}
	return it
}

// nameOf tells a change from those of all collections.
func nameOf(ch *merge.Change) string {
	if len(ch.Collection.Params) == 0 {
		return ch.Key
	}
	return ch.Collection.Path + " " + ch.Key
}

// progress reports that of a round as part of the whole.
func (m *Merge) progress(p Progress, before Counts) {
	p.Counts = p.plus(before)
	p.Total = len(m.changes)
	if m.settings.OnProgress != nil {
		m.settings.OnProgress(p)
	}
}

func (m *Merge) ended(ch *merge.Change, outcome engine.Outcome, err error) {
	result := Result{nameOf(ch), Outcome(outcome), err}
	m.tally.ended(result)
	if m.settings.OnResult != nil {
		m.settings.OnResult(editOf(ch), result)
	}
}
