package bulk

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/wire"
)

// A tracker follows the calls of one run of one item. It keeps the item's record
// true while they are made, and interrupts the item when a gentle stop allows.
type tracker struct {
	*runner
	item        Item
	prior, next record // the journal's record before this run, and this run's
	cancel      context.CancelCauseFunc
	waited      atomic.Int64 // by its calls, as a Duration

	mu       sync.Mutex
	inFlight int  // attempts of any method
	refused  int  // attempts that were not applied, and whose AttemptEvent is yet to come
	answered bool // an attempt has ended, and no wait has begun since
	cut      bool // a gentle stop has interrupted the item

	harmless int // attempts that may have changed something, and are declared safe to repeat

	writes    int     // the other attempts that may have. Of those:
	applied   int     // the ones that got a 2xx,
	resent    int     // the ones that the client chose to repeat,
	transient []error // and the errors of other server and network failures

	marked bool    // the item's record says "sent"
	mark   *commit // in which it came to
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
	earlier := t.prior.State != stateNone && t.prior.State != stateDone // A refused item gets no record.
	return t.wrote() || earlier && t.prior.Fingerprint == t.next.Fingerprint
}

func isWrite(a harborkit.Attempt) bool {
	return a.Method != http.MethodGet && a.Method != http.MethodHead
}

func (t *tracker) observer() harborkit.Observer {
	return harborkit.Observer{BeforeSend: t.beforeSend, NotApplied: t.notApplied, Event: t.event}
}

// count returns the counter of the write a.
func (t *tracker) count(a harborkit.Attempt) *int {
	if a.Repeatable {
		return &t.harmless
	}
	return &t.writes
}

// wrote reports whether this run of the item may have changed something.
func (t *tracker) wrote() bool { return t.writes+t.harmless > 0 }

// committed reports whether interrupting the item now could leave it half done.
func (t *tracker) committed() bool {
	return t.clientless || !t.item.Repeatable && t.writes > t.resent
}

// markSent returns the commit that records the item as sent.
func (t *tracker) markSent() *commit {
	if !t.marked {
		t.marked, t.mark = true, t.journal.put(t.item.Key, t.next.with(stateSent))
	}
	return t.mark
}

func (t *tracker) beforeSend(a harborkit.Attempt) error {
	if t.clientless && t.journal.path != "" {
		return errUnbound
	}
	t.tally.doneWaiting(t)
	mark, err := t.admit(a)
	if err != nil {
		return err
	}
	if err = mark.wait(); err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.withdraw(a)
		t.cut = true
	}
	return err
}

func (t *tracker) admit(a harborkit.Attempt) (*commit, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cut || t.halted() && !t.committed() {
		t.cut = true
		return nil, ErrStopped
	}
	t.inFlight++
	if !isWrite(a) {
		return nil, nil
	}
	*t.count(a)++
	return t.markSent(), nil
}

func (t *tracker) notApplied(a harborkit.Attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refused++
	t.withdraw(a)
}

// withdraw undoes admit.
func (t *tracker) withdraw(a harborkit.Attempt) {
	t.inFlight--
	if !isWrite(a) {
		return
	}
	if *t.count(a)--; !t.wrote() {
		t.marked = false
		t.journal.put(t.item.Key, t.prior)
	}
}

func (t *tracker) event(e harborkit.Event) {
	switch e := e.(type) {
	case harborkit.CallEvent:
		t.waited.Add(int64(e.Waited))
	case harborkit.AttemptEvent:
		t.attempted(e)
		t.watchAttempt(e.Err, t.prior)
	case harborkit.RetryEvent:
		t.retrying(e)
	case harborkit.WaitEvent:
		t.mu.Lock()
		t.answered = false
		t.mu.Unlock()
		if !t.halted() || !t.interrupt() {
			t.tally.waiting(t, e)
		}
	}
}

func (t *tracker) attempted(e harborkit.AttemptEvent) {
	if acceptsKey(e) {
		t.journal.accepted.Store(true)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answered = true
	success := e.StatusCode/100 == 2
	if t.refused > 0 && !success {
		t.refused--
		return
	}
	t.inFlight--
	switch {
	case !isWrite(e.Attempt) || e.Repeatable:
	case isOutage(e.Err) && !success:
		t.transient = append(t.transient, e.Err)
	case success && !errors.Is(e.Err, wire.ErrWebPage): // A gateway's 2xx does not show that the service acted.
		t.applied++
	}
}

func (t *tracker) retrying(e harborkit.RetryEvent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answered = false
	if i := slices.Index(t.transient, e.Err); i >= 0 {
		t.transient = slices.Delete(t.transient, i, i+1)
		t.resent++
	}
}

// interrupt cancels the item if it is only waiting, and reports whether it did.
// One that has an answer in hand is left to use it.
func (t *tracker) interrupt() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inFlight > 0 || t.answered || t.committed() {
		return false
	}
	t.cut = true
	t.cancel(ErrStopped)
	return true
}
