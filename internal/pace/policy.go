package pace

import "time"

// MaxPause bounds the pause that one 429 can put on a bucket, so that an absurd
// Retry-After cannot disable a budget. No window is as long.
const MaxPause = 65 * time.Minute

// Kind is how a service counts requests.
type Kind int

// The kinds of window.
const (
	None        Kind = iota // unknown: only a 429 slows calls
	FixedMinute             // the count restarts at each full minute
	RollingHour             // each request counts for an hour
)

// Length is the span of a window; a minute is assumed when none is known.
func (k Kind) Length() time.Duration {
	if k == RollingHour {
		return time.Hour
	}
	return time.Minute
}

// Policy is a bucket's documented limit and how the user wants it spent.
type Policy struct {
	Kind Kind
	// Limit is the requests in a window, or 0 if that is not documented. Headers overrule it.
	Limit int
	// Reserve is how many of those are never spent. The rest are the budget.
	Reserve int
	// Threshold is the last part of the budget, from 0 to 1, which is spread over the rest of
	// the window. With 0, nothing is spread, and background requests leave nothing for others.
	Threshold float64
	// SpreadAll applies Threshold to background requests too.
	SpreadAll bool
	// BackgroundLimit is the most that background requests take of a window, or 0 for no limit.
	BackgroundLimit int
	// Backoff is the circuit breaker's wait before a probe, given how many probes have failed.
	Backoff func(failedProbes int) time.Duration
	// Grace applies after a 429's pause in a rolling hour. For this long, the slot that has
	// come back is kept for the call that got the 429.
	Grace time.Duration
}

// Reason says why a request must wait.
type Reason int

// The reasons to wait.
const (
	Go         Reason = iota // no wait
	Probing                  // the count is in doubt, and a response may end the wait at any moment
	Spreading                // the budget is low
	Exhausted                // the budget is gone
	Paused                   // a 429 said so
	Yielding                 // what is left is for others
	Limited                  // by Policy.BackgroundLimit
	BackingOff               // the service is failing
)
