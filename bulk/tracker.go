package bulk

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
)

// A tracker follows the calls of one run of one item, and keeps the item's record
// true while they are made.
type tracker struct {
	*runner
	item        Item
	prior, next entry // the journal's entry before this run, and this run's

	mu      sync.Mutex
	waited  time.Duration // by its calls
	sent    int           // attempts of any method
	outage  bool          // the last of those met a 5xx or a network failure
	writing int           // writes in flight
	wrote   bool          // a write may have been applied
	unknown bool          // and one of those is not safe to repeat
	applied bool          // a write was applied, other than one declared repeatable

	marked bool    // the item's entry says "sent"
	mark   *commit // the commit that recorded it as sent
}

type trackerKey struct{}

// MaybeApplied reports whether a write of the item that ctx belongs to may already
// have been applied, in this run or an earlier one that did not finish it. With
// it, [Job.Do] can look before it repeats a write, or take a DELETE's 404 for success.
func MaybeApplied(ctx context.Context) bool {
	t, ok := ctx.Value(trackerKey{}).(*tracker)
	if !ok {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	earlier := t.prior.State != stateNone && t.prior.State != stateDone // A refused item gets no entry.
	return t.wrote || earlier && t.prior.Fingerprint == t.next.Fingerprint
}

// follow returns a context whose calls t follows.
func (t *tracker) follow(ctx context.Context) context.Context {
	return callctx.WithHooks(context.WithValue(ctx, trackerKey{}, t), callctx.Hooks{Send: t.send, Wait: func(w callctx.Wait) {
		if !t.halted() || t.committed() {
			t.reporter.waiting(t, harborkit.WaitReason(w.Reason), w.Duration)
		}
	}})
}

// committed reports whether interrupting the item now could leave it half done.
func (t *tracker) committed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.client == nil || !t.item.Repeatable && (t.applied || t.unknown)
}

// markSent returns the commit that records the item as sent.
func (t *tracker) markSent() *commit {
	if !t.marked {
		t.marked, t.mark = true, t.journal.put(t.item.Key, t.next.with(stateSent))
	}
	return t.mark
}

// send lets an attempt leave: a write only once the journal has it.
func (t *tracker) send(a callctx.Attempt) (func(callctx.Result), error) {
	if t.client == nil && t.journal.path != "" {
		return nil, errUnbound
	}
	t.tally.doneWaiting(t)
	var mark *commit
	t.mu.Lock()
	if t.waited += a.Waited; a.Write {
		t.writing++
		mark = t.markSent()
	}
	t.mu.Unlock()
	if err := mark.wait(); err != nil {
		t.ended(a, callctx.Result{})
		return nil, err
	}
	return func(r callctx.Result) { t.ended(a, r) }, nil
}

func (t *tracker) ended(a callctx.Attempt, r callctx.Result) {
	if r.Sent {
		t.halted() // So that a Stop that was closed meanwhile holds for the next attempt.
		if acceptsKey(r.Err) {
			t.journal.accepted.Store(true)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.Sent {
		t.sent, t.outage = t.sent+1, isOutage(r.Err)
	}
	if !a.Write {
		return
	}
	t.writing--
	t.wrote = t.wrote || r.Effect != callctx.NotApplied
	t.unknown = t.unknown || r.Effect == callctx.MaybeApplied && !a.Repeatable
	t.applied = t.applied || r.Effect == callctx.Applied && !a.Declared
	if t.writing == 0 && !t.wrote {
		t.marked = false
		t.journal.put(t.item.Key, t.prior)
	}
}

// account tells the tally of a run of the item, and reports whether running it again could double a write.
func (t *tracker) account(took time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.addWork(t.sent, max(0, took-t.waited))
	t.sent, t.waited = 0, 0
	return !t.item.Repeatable && (t.applied || t.unknown || t.writing > 0)
}

// conclude returns the item's outcome and record, given what its function returned,
// and whether something other than its own fault cut it short.
func (t *tracker) conclude(err error, cutShort bool) (Outcome, entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		return Done, t.next.with(stateDone)
	}
	panicked := errors.As(err, new(*panicError))
	interrupted := !panicked && (cutShort || t.ctx.Err() != nil)
	// A write whose retries were only cut short is no worse for being repeated by the next run.
	reported := errors.Is(err, harborkit.ErrOutcomeUnknown) && (!interrupted || !errors.Is(err, callctx.ErrEarlierAttempt))
	after := t.next
	after.Outage = t.outage || isOutage(err) && !interrupted

	outcome := Failed
	switch {
	case t.applied:
		outcome, after.State = Partial, statePartial
	case t.unknown || t.writing > 0 || reported || t.client == nil && (panicked || t.ctx.Err() != nil):
		outcome, after.State = Unknown, stateSent
	case !t.wrote && !after.Outage:
		after = t.prior
	case t.prior.State == stateSent:
		after.State = stateSent // This failure says nothing of the earlier run's write.
	default:
		after.State = stateFailed
	}
	if t.prior.State == statePartial {
		after.State = statePartial
	}
	switch {
	case outcome != Failed && !t.item.Repeatable:
		return outcome, after
	case interrupted:
		return toDo, after
	}
	return Failed, after
}
