package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
)

// maxTries is how many rounds may send one change.
const maxTries = 3

// A task is one change of a plan, from round to round.
type task struct {
	planned    *merge.Change
	change     *merge.Change // as the latest listing has it
	collection *collection

	last      bool         // it is its collection's last create in this round
	write     *merge.Write // if that may have been applied, until a listing settles it
	overtaken bool         // it was not sent, as the record had changed
	result    Result       // of its last try
	tries     int
	ended     bool
}

// rounds applies a plan: it sends what can be sent as a job, lists again, and repeats.
type rounds struct {
	*session
	tasks []*task
	tally *tally
}

var (
	errOvertaken   = errors.New("the record changed on the server after the plan was made")
	errKeyHeld     = errors.New("another record still has its key; if the two are to swap keys, first sync one with a spare key")
	errKeyRepeated = errors.New("several records have come to have its key")
)

// repeat returns nil once every task has ended. Listings and waits use stoppable, and jobs ctx.
func (r *rounds) repeat(ctx, stoppable context.Context) error {
	for {
		if ready := r.ready(); ready != nil {
			if err := r.sendRound(ctx, ready); err != nil {
				return err
			}
		} else if until := r.lateUntil(); until.IsZero() {
			break
		} else {
			r.progress(Progress{WaitReason: harborkit.WaitBackoff, WaitUntil: until}, r.tally.counts)
			if err := callctx.Sleep(stoppable, time.Until(until)); err != nil {
				return err
			}
		}
		if err := r.verify(stoppable); isUnusable(err) {
			return fmt.Errorf("%w: checking the writes: %w", ErrTryLater, err)
		} else if err != nil {
			return fmt.Errorf("checking the writes: %w", err)
		}
	}
	for _, t := range r.tasks {
		if !t.ended && t.change.Action == merge.Delete {
			r.end(t, Blocked, errWithheld)
		} else if !t.ended {
			r.end(t, Blocked, errKeyHeld)
		}
	}
	return nil
}

// goesLast reports a delete that any failure withholds.
func (r *rounds) goesLast(t *task) bool {
	return t.change.Action == merge.Delete && !t.change.Frees && !r.DeleteAfterFailure
}

// ready returns the tasks that can be sent now.
func (r *rounds) ready() (ready []*task) {
	withhold := r.tally.counts.NotDone() > r.tally.counts.Conflict
	for _, t := range r.tasks { // The deletes come last.
		switch {
		case t.ended, withhold && r.goesLast(t):
		case t.write != nil, t.change.After != nil, t.change.Action == merge.Create && t.collection.Creating(t.change.Key):
			withhold = true
		default:
			ready = append(ready, t)
		}
	}
	return ready
}

// lateUntil returns when no create can be running any more, or zero if none is pending.
func (r *rounds) lateUntil() (until time.Time) {
	for _, c := range r.collections {
		for _, w := range c.Pending {
			if w.Until.After(until) {
				until = w.Until
			}
		}
	}
	return until
}

func (r *rounds) sendRound(ctx context.Context, ready []*task) error {
	seen := map[*collection]bool{}
	for _, t := range slices.Backward(ready) {
		if t.change.Action == merge.Create {
			t.last, seen[t.collection] = !seen[t.collection], true
		}
	}
	deletes := slices.IndexFunc(append(slices.Clip(ready), nil), func(t *task) bool { return t == nil || t.change.Action == merge.Delete })
	before := r.tally.counts
	_, err := runStages(ctx, Job[*task]{
		Client: r.client, Describe: r.describe, Do: r.send, OnResult: r.sent,
		Workers: r.Workers, Stop: r.Stop, Total: len(ready), OnProgress: func(p Progress) { r.progress(p, before) },
	}, Values(ready[:deletes]), Values(ready[deletes:]))
	for _, t := range ready {
		if t.write != nil {
			t.collection.Pending = append(t.collection.Pending, t.write)
		}
	}
	if cause, ok := errors.AsType[fatal](err); ok {
		return cause.error
	} else if errors.Is(err, ErrIncomplete) {
		return nil
	}
	return errors.Unwrap(err) // Apply names the package.
}

func (r *rounds) describe(t *task) Item {
	ch := t.change
	it := Item{Key: ch.Subject(), Name: plain.Quote(nameOf(ch)), final: r.goesLast(t), kind: string(ch.Action) + ch.Collection.Path(), listable: true}
	if ch.Action == merge.Create && !r.Unordered {
		it.Group = ch.Collection.Path()
	}
	return it
}

// nameOf tells a change from those of all collections.
func nameOf(ch *merge.Change) string {
	if ch.Collection.Params == nil {
		return ch.Key
	}
	return ch.Collection.Path() + " " + ch.Key
}

func (r *rounds) progress(p Progress, before Counts) {
	if p.Counts, p.Total = p.plus(before), len(r.tasks); r.OnProgress != nil {
		r.OnProgress(p)
	}
}

// sent notes a try, and ends its task unless a listing has yet to show what it did.
func (r *rounds) sent(t *task, result Result) {
	switch {
	case errors.Is(result.Err, errWithheld): // The failure may be put right in the next round.
	case t.overtaken:
		r.end(t, Conflict, errOvertaken)
	case t.write == nil:
		r.end(t, result.Outcome, result.Err)
	default:
		t.result, t.tries = result, t.tries+1
	}
}

// verify lists the collections that have pending writes, ends the tasks that this
// settles, and plans the others anew.
func (r *rounds) verify(ctx context.Context) error {
	byWrite := map[*merge.Write]*task{}
	for _, t := range r.tasks {
		byWrite[t.write] = t
	}
	listedAny := false
	for _, c := range r.collections {
		if c.Pending == nil {
			continue
		}
		l, err := r.listAgain(ctx, c, c.Pending)
		if err != nil {
			return err
		}
		listedAny = true
		for _, v := range r.settle(c, l) {
			if t := byWrite[v.Write]; t != nil {
				r.judge(t, v)
			}
		}
	}
	if !listedAny {
		return nil
	}
	r.merge() // What would have forbidden the plan now shows in its tasks, or in the next run.
	r.follow()
	return r.save(ctx)
}

func (r *rounds) judge(t *task, v merge.Verdict) {
	switch t.write = nil; {
	case errors.Is(v.Err, merge.ErrUnclear) && t.result.Err == nil:
		r.end(t, Unknown, v.Err)
	case errors.Is(v.Err, merge.ErrUnclear):
		r.end(t, Unknown, fmt.Errorf("%w; %w", t.result.Err, v.Err))
	case v.Err != nil:
		r.end(t, Failed, v.Err)
	case !v.Missing:
		r.end(t, Done, nil)
	case t.tries == maxTries:
		r.end(t, Failed, notArrived(t.result.Err))
	}
}

// follow gives each task its change in the latest plan, and ends those that it no longer allows.
func (r *rounds) follow() {
	latest, collections := map[string]*merge.Change{}, map[*merge.Collection]*collection{}
	for _, ch := range r.plan.Changes {
		if ch.Action != merge.Keep {
			latest[ch.Subject()] = ch
		}
	}
	for _, c := range r.collections {
		collections[c.Collection] = c
	}
	for _, t := range r.tasks {
		switch ch := latest[t.planned.Subject()]; {
		case t.ended || t.write != nil:
		case ch == nil && slices.Contains(r.plan.Duplicates, t.planned.Key):
			r.end(t, Failed, errKeyRepeated)
		case ch == nil: // Somebody else has made the change.
			r.end(t, Done, nil)
		case ch.Action == merge.Conflict:
			t.planned = ch
			r.end(t, Conflict, errors.New(ch.Note))
		case ch != t.planned && !ch.Within(t.planned):
			r.end(t, Conflict, errOvertaken)
		default:
			t.change, t.collection = ch, collections[ch.Collection]
		}
	}
}

func (r *rounds) end(t *task, outcome Outcome, err error) {
	result := Result{nameOf(t.planned), outcome, err}
	t.ended = true
	if r.tally.ended(result); r.OnResult != nil {
		r.OnResult(editOf(t.planned), result)
	}
}

// abandon ends the tasks that were sent with what their responses said.
func (r *rounds) abandon() {
	for _, t := range r.tasks {
		if !t.ended && t.write != nil && t.result.Outcome != toDo {
			r.end(t, t.result.Outcome, t.result.Err)
		}
	}
}
