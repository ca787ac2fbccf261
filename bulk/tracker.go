package bulk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/journal"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/record"
)

// A tracker follows the calls of one run of one item, and keeps the item's entry in the
// journal true while they are made.
type tracker struct {
	*runner
	item        Item
	prior, next journal.Entry // the journal's entry before this run, and this run's

	mu      sync.Mutex
	waited  time.Duration // by its calls
	sent    int           // attempts of any method
	outage  bool          // the last of those met a 5xx or a network failure
	writing int           // writes in flight
	wrote   bool          // a write may have been applied
	unknown bool          // and one of those is not safe to repeat
	applied bool          // a write was applied, other than one declared repeatable

	marked bool            // the item's entry says "sent"
	mark   *journal.Commit // the commit that recorded it as sent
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
	earlier := t.prior.Status != journal.None && t.prior.Status != journal.Done // A refused item gets no entry.
	return t.wrote || earlier && t.prior.Fingerprint == t.next.Fingerprint
}

// outwaitLostRun holds back an item that a lost run left sent, until that run's write can no
// longer be under way. Otherwise the item could look for it too soon, or be overtaken by it.
func (t *tracker) outwaitLostRun() {
	wait := time.Until(t.journal.Abandoned().Add(record.LateWrite))
	if t.prior.Status != journal.Sent || wait <= 0 {
		return
	}
	t.reporter.waiting(t, WaitTurn, wait)
	defer t.tally.doneWaiting(t)
	select {
	case <-time.After(wait):
	case <-t.stopping.Done():
	case <-t.ctx.Done():
	}
}

// maxRuns is how often an item may be begun. It is begun again only if its own deadline was too near for a wait.
const maxRuns = 3

// run waits until the item's first call can go, so that the wait does not use up a deadline
// that do sets, and then calls do. outOfTime means that the item failed because that deadline
// was too near for a later wait, which the job itself could afford.
func (t *tracker) run(ctx context.Context, do func(context.Context) error) (outOfTime bool, err error) {
	for runs := 1; ; runs++ {
		item := &callctx.Item{Job: t.tally.job, OutlastOutage: t.prior.Outage, Again: runs > 1}
		seeded := callctx.WithSeed(ctx, t.journal.Seed(t.item.Key, t.next)) // Each run counts its events from 1.
		ctx, release, err := t.awaitPermit(callctx.WithItem(seeded, item))
		if err != nil {
			return false, err
		}
		began := time.Now()
		err = protect(ctx, do)
		release()
		t.account(time.Since(began))
		outOfTime = item.OutOfTime.Load() && errors.Is(err, harborkit.ErrWaitTooLong)
		if !outOfTime || runs == maxRuns || t.couldDouble() {
			return outOfTime, err
		}
	}
}

func (t *tracker) awaitPermit(ctx context.Context) (_ context.Context, release func(), err error) {
	if t.client == nil || t.item.calls() == 0 {
		return ctx, func() {}, nil
	}
	return t.client.AwaitPermit(ctx)
}

// protect turns a panic or a runtime.Goexit in do into an error.
func protect(ctx context.Context, do func(context.Context) error) error {
	result := make(chan error)
	go func() {
		err := error(&panicError{value: "the function ended its goroutine"})
		defer func() {
			if v := recover(); v != nil {
				err = &panicError{fmt.Sprint(v), debug.Stack()}
			}
			result <- err
		}()
		err = do(ctx)
	}()
	return <-result
}

// follow returns a context whose calls t follows.
func (t *tracker) follow(ctx context.Context) context.Context {
	ctx = context.WithValue(ctx, trackerKey{}, t)
	return callctx.WithHooks(ctx, callctx.Hooks{Send: t.send, Wait: t.reportWait})
}

// reportWait tells the progress of a wait, unless a stop is about to cut it short.
func (t *tracker) reportWait(w callctx.Wait) {
	if !t.halted() || t.committed() {
		t.reporter.waiting(t, harborkit.WaitReason(w.Reason), w.Duration)
	}
}

// committed reports whether interrupting the item now could leave it half done.
func (t *tracker) committed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.client == nil || !t.item.Repeatable && (t.applied || t.unknown)
}

// couldDouble reports whether running the item again could double a write.
func (t *tracker) couldDouble() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.item.Repeatable && (t.applied || t.unknown || t.writing > 0)
}

// markSent returns the commit that records the item as sent.
func (t *tracker) markSent() *journal.Commit {
	if !t.marked {
		t.marked = true
		t.mark = t.journal.Put(t.item.Key, t.next.With(journal.Sent))
	}
	return t.mark
}

// awaitRecord returns nil once mark is stored, if no other run can have the journal soon.
func (t *tracker) awaitRecord(mark *journal.Commit) error {
	if err := mark.Wait(); err != nil {
		return err
	}
	return t.journal.Check()
}

// send lets an attempt leave. A write leaves only once the journal has it.
func (t *tracker) send(a callctx.Attempt) (func(callctx.Result), error) {
	if t.client == nil && t.hasJournal {
		return nil, errUnbound
	}
	t.tally.doneWaiting(t)
	if err := t.awaitRecord(t.beginning(a)); err != nil {
		t.ended(a, callctx.Result{})
		return nil, err
	}
	return func(r callctx.Result) { t.ended(a, r) }, nil
}

// beginning notes an attempt, and returns the commit that it must wait for, if any.
func (t *tracker) beginning(a callctx.Attempt) *journal.Commit {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waited += a.Waited
	if !a.Write {
		return nil
	}
	t.writing++
	return t.markSent()
}

// ended notes what became of an attempt. If no write has had an effect, the item no longer counts as sent.
func (t *tracker) ended(a callctx.Attempt, r callctx.Result) {
	if r.Sent {
		t.noticeStop() // So that a Stop that was closed meanwhile holds for the next attempt.
	}
	if r.Sent && acceptsKey(r.Err) {
		t.journal.Accept()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.Sent {
		t.sent++
		t.outage = isOutage(r.Err)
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
		t.journal.Put(t.item.Key, t.prior)
	}
}

// acceptsKey reports whether an attempt's response shows that the credentials work: it is a
// success, or the service's own refusal of the request. One with no code may be a gateway's.
func acceptsKey(err error) bool {
	if err == nil {
		return true
	}
	refusal, ok := errors.AsType[*harborkit.APIError](err)
	isAboutKey := errors.Is(err, harborkit.ErrUnauthorized) || errors.Is(err, harborkit.ErrKeyLocked)
	return ok && refusal.Code != "" && !isUnusable(err) && !isAboutKey
}

// account tells the tally what a run of the item took.
func (t *tracker) account(took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.addWork(t.sent, max(0, took-t.waited))
	t.sent = 0
	t.waited = 0
}

// conclude returns the item's outcome and its new entry, given what its function returned,
// and whether something other than its own fault cut it short.
func (t *tracker) conclude(err error, cutShort bool) (Outcome, journal.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		return Done, t.next.With(journal.Done)
	}
	panicked := errors.As(err, new(*panicError))
	cancelled := t.ctx.Err() != nil
	interrupted := !panicked && (cutShort || cancelled)
	// A write whose retries were only cut short is no worse for being repeated by the next run.
	reportedUnknown := errors.Is(err, harborkit.ErrOutcomeUnknown) && (!interrupted || !errors.Is(err, callctx.ErrEarlierAttempt))
	endedUnseen := t.client == nil && (panicked || cancelled) // There is no telling how far it got.

	outcome := Failed
	after := t.next
	after.Outage = t.outage || isOutage(err) && !interrupted
	switch {
	case t.applied:
		outcome = Partial
		after.Status = journal.Partial
	case t.unknown || t.writing > 0 || reportedUnknown || endedUnseen:
		outcome = Unknown
		after.Status = journal.Sent
	case !t.wrote && !after.Outage:
		after = t.prior
	case t.prior.Status == journal.Sent:
		after.Status = journal.Sent // This failure says nothing of the earlier run's write.
	default:
		after.Status = journal.Failed
	}
	if t.prior.Status == journal.Partial {
		after.Status = journal.Partial
	}
	switch {
	case outcome != Failed && !t.item.Repeatable:
		return outcome, after
	case interrupted:
		return toDo, after
	}
	return Failed, after
}
