package bulk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Merge is the plan that [Reconcile] or [Undo] found.
type Merge struct {
	// Unchanged counts the records that are as wanted, Kept those that are not wanted
	// and stay, and Keyless those left alone for having no key.
	Unchanged, Kept, Keyless int
	// Uncleared counts the empty cells whose field has a value on the server, which
	// [Reconciler.ClearEmpty] would set to null.
	Uncleared int
	// Duplicates, Requests and Estimate are as in [Plan].
	Duplicates []string
	Requests   int
	Estimate   time.Duration

	session *session
	changes []*merge.Change
	count   map[merge.Action]int
	made    time.Time
	applied atomic.Bool
}

func newMerge(ctx context.Context, s *session) *Merge {
	p := s.plan
	m := &Merge{
		Unchanged: p.Unchanged, Keyless: p.Keyless, Uncleared: p.Uncleared, Duplicates: p.Duplicates,
		session: s, changes: p.Changes, count: map[merge.Action]int{}, made: time.Now(),
	}
	for _, ch := range p.Changes {
		if m.count[ch.Action]++; ch.Unwanted {
			m.Kept++
		}
	}
	m.Requests = m.count[merge.Create] + m.count[merge.Update] + m.count[merge.Delete]
	m.Estimate = estimate(ctx, s.client, m.Requests)
	return m
}

func (m *Merge) checkDeletes() error {
	return checkDeletes(m.count[merge.Delete], m.session.MaxDeletes)
}

// Changes yields the writes: the creates and then the updates, each in the wanted order, and then the deletes.
func (m *Merge) Changes() iter.Seq[Edit] { return edits(m.changes[:m.Requests]) }

// Conflicts yields the records that are left because both sides have changed them.
func (m *Merge) Conflicts() iter.Seq[Edit] {
	return edits(m.changes[m.Requests:][:m.count[merge.Conflict]])
}

// Differences yields what differs and stays, by the latest listing: what others have
// changed, added or deleted, and the records that are not wanted. Then come the values
// that the server has normalised in this run. Do not call it while Apply runs.
func (m *Merge) Differences() iter.Seq[Edit] {
	return func(yield func(Edit) bool) {
		for _, ch := range m.session.plan.Changes {
			if ch.Action == merge.Keep && !yield(editOf(ch)) {
				return
			}
		}
		slices.Values(m.session.normalised)(yield)
	}
}

// Digest is the same for two plans only if they make the same writes, over the same
// values, at the same server. Compare it to apply only a plan that has been reviewed.
func (m *Merge) Digest() string {
	var lines []string
	for _, ch := range m.changes[:m.Requests] {
		lines = append(lines, ch.Fingerprint())
	}
	slices.Sort(lines) // The order of a listing or of the rows makes no other plan.
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q", m.session.client.BaseURL(), lines)))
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
	count(", %d not wanted but kept", m.Kept)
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
	for e := range edits(m.changes[:m.Requests+m.count[merge.Conflict]]) {
		fmt.Fprintln(&b, e)
	}
	return b.String() + m.Summary()
}

// Apply makes the changes as a job, and returns what [Run] would. Each conflict counts as
// a [Conflict], and so makes the error [ErrIncomplete]. Deletes go last, and a failure
// withholds them unless [Reconciler.DeleteAfterFailure] is set. Call it even if there is
// nothing to write, as it also saves the base.
//
// It then lists again to check its work. A write that met a 5xx or lost its response, and did
// not arrive, is sent again, three times in all. A field that the server dropped, or that
// has moved since its write, fails its record.
//
// If the plan is over a minute old, or another sync has run since, Apply lists first. It
// then makes only those of the plan's writes that still replace the same values.
//
// A plan can be applied once. To finish after a failure or a kill, plan and apply again.
func (m *Merge) Apply(ctx context.Context) (Report, error) {
	r := &rounds{session: m.session, tally: newTally(nil, 0, nil)}
	for _, ch := range m.changes[:m.Requests+m.count[merge.Conflict]] {
		r.tasks = append(r.tasks, &task{planned: ch})
	}
	if err := m.checkDeletes(); err != nil {
		return Report{}, err
	}
	err := m.apply(ctx, r)
	r.abandon()
	report := Report{Counts: r.tally.counts, Total: len(r.tasks), failures: r.tally.failures}
	if err == nil && report.NotDone() > 0 {
		err = namingWithheld(r.tally.incomplete(), report)
	}
	if err != nil {
		return report, fmt.Errorf("bulk: %w", err)
	}
	return report, nil
}

func (m *Merge) apply(ctx context.Context, r *rounds) error {
	stoppable, release := cancelAtStop(ctx, r.Stop)
	defer release()
	if r.DryRun {
		return errors.New("the plan of a dry run cannot be applied")
	}
	unlock, err := r.locks.take(stoppable)
	if err != nil {
		return err
	}
	defer unlock()
	if m.applied.Swap(true) {
		return errors.New("the plan has been applied; sync again for a new one")
	}
	if r.locks.usedSinceMark() || time.Since(m.made) > maxListingAge {
		if err := r.open(stoppable); err != nil {
			return err
		}
	}
	r.follow()
	if m.Requests == 0 && slices.ContainsFunc(m.changes, func(ch *merge.Change) bool { return ch.Note == merge.NoteUnknownAge }) {
		return nil // Any base that is there may be the right one for another copy of the file.
	}
	if err := cmp.Or(callctx.Err(stoppable), r.locks.use()); err != nil {
		return err
	}
	if err := r.save(stoppable); err != nil {
		return err
	}
	if m.Requests > 0 {
		err = r.logRun()
	}
	if err == nil {
		err = r.repeat(ctx, stoppable)
	}
	if err == nil && (m.Requests > 0 || r.resumed) {
		err = merge.Append(r.historyFile(), merge.Line{End: r.run.ID})
	}
	return err
}
