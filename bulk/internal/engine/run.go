package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/callctx"
)

// An Outcome is how a change has ended. The values are those of bulk.Outcome.
type Outcome string

// The outcomes.
const (
	Done     Outcome = "done"
	Failed   Outcome = "failed"
	Blocked  Outcome = "blocked"
	Unknown  Outcome = "unknown"
	Conflict Outcome = "conflict"
)

// maxTries is how many rounds may send one change that does not arrive.
const maxTries = 3

// ErrWithheld is why a delete is blocked after a failure.
var ErrWithheld = errors.New("withheld, as another change failed")

var (
	errOvertaken   = errors.New("the record changed on the server after the plan was made")
	errKeyHeld     = errors.New("another record still has its key; if the two are to swap keys, first sync one with a spare key")
	errKeyRepeated = errors.New("several records have come to have its key")
)

// A Task is one change of a plan, from round to round.
type Task struct {
	// Planned is the change that the plan showed, or the conflict that it has become.
	Planned *merge.Change

	change     *merge.Change // as the latest readings have it
	collection *collection
	write      *merge.Write // if that may have been applied, until it is settled
	conflict   error        // why it was not sent after all
	outcome    Outcome      // of its last try, by the response alone
	err        error
	tries      int
	ended      bool
}

// A Run applies a plan.
type Run struct {
	*sender
	tasks    []*Task
	round    []*Task // those that Next yielded last
	onEnd    func(*merge.Change, Outcome, error)
	ended    map[Outcome]int
	digest   func() string // of the rows
	prepared bool          // the history is ready for lines
	logged   bool          // the history has the entry
}

func newRun(s *Session, planned []*merge.Change, onEnd func(*merge.Change, Outcome, error)) *Run {
	r := &Run{
		sender: &sender{Session: s, pair: semaphore.NewWeighted(1)},
		onEnd:  onEnd,
		ended:  map[Outcome]int{},
		digest: sync.OnceValue(func() string { return rowsDigest(s.collections) }),
	}
	for _, ch := range planned {
		r.tasks = append(r.tasks, &Task{Planned: ch})
	}
	r.entry = r.newEntry()
	r.follow()
	return r
}

func (r *Run) newEntry() ledger.Run {
	e := r.route
	entry := ledger.Run{
		ID: rand.Text()[:12], Time: time.Now().UTC(), Server: r.client.BaseURL(), Client: r.client.Identity(), Workspace: budgetName(r.client),
		Route: ledger.Route{
			Path: e.Path, ItemPath: e.ItemPath, UpdateMethod: e.UpdateMethod, IDField: e.IDField, Key: e.rules.Key, Paging: e.Paging,
			Columns: e.rules.Columns, Omit: e.rules.Omit, WriteOnly: e.rules.WriteOnly, AcceptStored: e.rules.AcceptStored,
		},
	}
	if r.undone == nil {
		entry.Sync = r.continuedSync(entry.ID)
		return entry
	}
	entry.Reverses = idsOf(r.undone)
	entry.Todo = []string{}
	for _, ch := range r.plan.Changes {
		if ch.Action != merge.Note {
			entry.Todo = append(entry.Todo, ch.Subject())
		}
	}
	return entry
}

// continuedSync returns the id of the last sync if that had the same rows and left work to do, and otherwise own.
func (r *Run) continuedSync(own string) string {
	id := own
	for _, c := range r.collections {
		last := c.Unfinished()
		if last == nil || last.Rows != r.digest() {
			return own
		}
		id = last.Sync
	}
	return id
}

// Next checks the writes of the last round, and returns the tasks that can be sent now. Pass
// each to Send and then to Sent. When it returns none, every task has ended and all is saved.
func (r *Run) Next(ctx context.Context) ([]*Task, error) {
	if err := r.route.cutShort; err != nil { // The last create has shown it, so no other was left to fail.
		return nil, err
	}
	if err := r.checkRound(ctx); err != nil {
		return nil, fmt.Errorf("checking the writes: %w", err)
	}
	r.round = r.ready()
	if r.round == nil {
		return nil, r.finish(context.WithoutCancel(ctx))
	}
	if err := callctx.Err(ctx); err != nil {
		return nil, err
	}
	for _, c := range r.collections {
		c.unsent = 0
	}
	for _, t := range r.round {
		t.outcome = ""
		t.err = nil
		if t.change.Action != merge.Create {
			t.collection.unsent++
		}
	}
	mark, err := r.logEntry(ctx)
	if err != nil {
		return nil, err
	}
	return r.round, r.save(ctx, mark, true)
}

// ready returns the tasks that can be sent now. Deletes go last, unless one frees a key.
func (r *Run) ready() []*Task {
	var writes, deletes []*Task
	isBlocked := false
	for _, t := range r.tasks {
		switch {
		case t.ended:
		case t.change.After != nil:
			isBlocked = true
		case t.change.Action == merge.Delete && !t.change.FreesKey:
			deletes = append(deletes, t)
		default:
			writes = append(writes, t)
		}
	}
	hasFailed := isBlocked || r.ended[Failed]+r.ended[Blocked]+r.ended[Unknown] > 0
	if writes != nil || hasFailed && !r.DeleteAfterFailure {
		return writes
	}
	return deletes
}

// Sent notes how a try has ended, and ends its task unless a reading has yet to show what it did.
func (r *Run) Sent(t *Task, outcome Outcome, err error) {
	t.outcome = outcome
	t.err = err
	switch {
	case t.write != nil:
	case t.conflict != nil:
		r.end(t, Conflict, t.conflict)
	default:
		r.end(t, outcome, err)
	}
}

// checkRound settles the writes of the last round, and plans the open tasks anew.
func (r *Run) checkRound(ctx context.Context) error {
	if r.round == nil {
		return nil
	}
	sent := map[*collection][]*merge.Write{}
	byWrite := map[*merge.Write]*Task{}
	for _, t := range r.round {
		if t.write != nil {
			sent[t.collection] = append(sent[t.collection], t.write)
			byWrite[t.write] = t
		}
	}
	for _, c := range r.collections {
		c.Await(sent[c])
		if err := r.settle(ctx, c); err != nil {
			return err
		}
	}
	for _, v := range r.verdicts {
		if t := byWrite[v.Write]; t != nil {
			r.judge(t, v)
		}
	}
	if !slices.ContainsFunc(r.tasks, func(t *Task) bool { return !t.ended }) {
		r.replan() // Only for what the user is told, which is worth no request.
		return nil
	}
	if err := r.planWhole(ctx, false); err != nil {
		return err
	}
	r.follow()
	return nil
}

func (r *Run) judge(t *Task, v merge.Verdict) {
	t.write = nil
	if v.State != merge.Applied || t.err != nil {
		t.tries++
	}
	switch {
	case errors.Is(v.Err, merge.ErrUnclear) && t.err != nil:
		r.end(t, Unknown, fmt.Errorf("%w; %w", t.err, v.Err))
	case errors.Is(v.Err, merge.ErrUnclear):
		r.end(t, Unknown, v.Err)
	case v.Err != nil:
		r.end(t, Failed, errors.Join(t.change.NotBack(), v.Err))
	case !v.Missing && t.change.NotBack() != nil:
		r.end(t, Failed, t.change.NotBack())
	case !v.Missing:
		r.end(t, Done, nil)
	case t.tries == maxTries:
		r.end(t, Failed, notArrived(t.err))
	}
}

// notArrived is the error of a write that readings showed to be missing after each try.
func notArrived(last error) error {
	if api, ok := errors.AsType[*harborkit.APIError](last); ok {
		last = api // Its outcome is no longer unknown.
	} else if errors.Is(last, harborkit.ErrNetwork) {
		last = harborkit.ErrNetwork
	}
	return fmt.Errorf("it did not arrive in %d tries; the last: %w", maxTries, last)
}

// follow gives each open task its change in the latest plan, and ends those that it no longer allows.
func (r *Run) follow() {
	latest := map[string]*merge.Change{}
	for _, ch := range r.plan.Changes {
		if ch.Action.IsWrite() || ch.Action == merge.Conflict {
			latest[ch.Subject()] = ch
		}
	}
	for _, t := range r.tasks {
		if t.ended {
			continue
		}
		ch := latest[t.Planned.Subject()]
		switch {
		case ch == nil && slices.Contains(r.plan.Duplicates, t.Planned.Key):
			r.end(t, Failed, errKeyRepeated)
		case ch == nil: // Somebody else has made the change.
			r.end(t, Done, nil)
		case !t.update(ch):
			r.end(t, Conflict, t.conflict)
		default:
			t.collection = r.byCollection[ch.Collection]
		}
	}
}

// update gives the task its change by later readings, and reports whether that may be sent.
func (t *Task) update(ch *merge.Change) bool {
	switch {
	case ch.Action == merge.Conflict:
		t.Planned = ch
		t.conflict = ch.Why
	case ch != t.Planned && !ch.Within(t.Planned):
		t.conflict = errOvertaken
	default:
		t.change = ch
	}
	return t.conflict == nil
}

func (r *Run) end(t *Task, outcome Outcome, err error) {
	t.ended = true
	r.ended[outcome]++
	r.onEnd(t.Planned, outcome, err)
}

// Close ends the tasks that were sent and not checked, by what their responses said, and
// gives up the turn. The next run settles their writes.
func (r *Run) Close() {
	for _, t := range r.round {
		if !t.ended && t.write != nil && t.outcome != "" {
			r.end(t, t.outcome, t.err)
		}
	}
	r.turns.unlock()
}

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
