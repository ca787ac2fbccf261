package bulk

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit"
)

const (
	// outageRun is how many items in a row must find the service unusable to end the job.
	outageRun = 8
	// outageAttempts is how many attempts in a row must, where each holds a slot for an hour.
	outageAttempts = 10

	firstPause   = 250 * time.Millisecond
	maxDoublings = 5 // to 8 s
)

func isOutage(err error) bool {
	return errors.Is(err, harborkit.ErrServer) || errors.Is(err, harborkit.ErrNetwork)
}

// isUnusable reports an outage, or a service that still refuses after all the retries for a 429.
func isUnusable(err error) bool { return isOutage(err) || errors.Is(err, harborkit.ErrRateLimited) }

// An outage counts the items since the last that found the service usable.
type outage struct {
	hourly   bool
	attempts atomic.Int32  // like fresh, but of attempts
	fresh    atomic.Int32  // those that met no outage in the last run
	unknown  atomic.Int32  // those left Unknown
	gate     chan struct{} // holds a token while an item pauses
	changed  chan struct{} // wakes that item
}

func newOutage(c Client) *outage {
	paced, ok := c.(interface{ Window() time.Duration })
	return &outage{hourly: ok && paced.Window() >= time.Hour, gate: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
}

// pause is the time to leave between the starts of items.
func (o *outage) pause() time.Duration {
	if n := o.unknown.Load(); n >= 2 {
		return firstPause << min(n-2, maxDoublings)
	}
	return 0
}

// watchForOutage notes how an item ended, and ends the job after a run of items
// that found the service unusable. Those that met an outage in the last run do
// not count: a rerun takes them one after another, and if the fault is theirs it
// would never get past them.
func (r *runner) watchForOutage(outcome Outcome, err error, prior record) {
	o := r.outage
	switch {
	case !isUnusable(err):
		o.fresh.Store(0)
		o.unknown.Store(0)
	case !prior.Outage && o.fresh.Add(1) == outageRun:
		r.halt(fmt.Errorf("%w: %d items in a row found the service unusable; the last: %w", ErrTryLater, outageRun, err))
	}
	if outcome == Unknown && isOutage(err) {
		o.unknown.Add(1)
	}
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// watchAttempt is watchForOutage for each attempt, so that an outage cannot spend an hour's budget.
func (r *runner) watchAttempt(err error, prior record) {
	switch o := r.outage; {
	case !o.hourly || errors.Is(err, harborkit.ErrRateLimited):
	case !isOutage(err):
		o.attempts.Store(0)
	case !prior.Outage && o.attempts.Add(1) == outageAttempts:
		r.halt(fmt.Errorf("%w: %d attempts in a row failed; the last: %w", ErrTryLater, outageAttempts, err))
	}
}

// easeIn spaces out the starts of items while an outage leaves them Unknown. The
// client does not back off for a call that it may not resend, so a blip would
// otherwise spoil item after item. It reports whether the item may start.
func (r *runner) easeIn() bool {
	o := r.outage
	o.gate <- struct{}{}
	defer func() { <-o.gate }()
	for began := time.Now(); !r.halted(); {
		left := o.pause() - time.Since(began)
		if left <= 0 {
			return true
		}
		r.reporter.waiting(nil, harborkit.WaitBackoff, left)
		select {
		case <-time.After(left):
		case <-o.changed:
		case <-r.stopping.Done():
		case <-r.ctx.Done():
		}
		r.tally.doneWaiting(nil)
	}
	return false
}
