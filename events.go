package harborkit

import (
	"context"
	"log/slog"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
)

// An Event is something that a client did: a [CallEvent], [AttemptEvent],
// [WaitEvent], [RetryEvent], [TokenEvent] or [StoreEvent]. Later releases may add
// more. No event holds a secret, a token or a query. Only an [APIError] holds part of a body.
//
// Each has a Workspace: the name given to [NewLinkHarborFromFunc], or else to
// [WithBudgetName], or else empty. So one hook can serve many clients.
type Event interface {
	record() (slog.Level, string, []slog.Attr)
}

// An Attempt names one sending of a request.
type Attempt struct {
	Method, Path string
	Number       int // from 1
	// Repeatable is true if the call was declared safe to repeat, by [Repeatable]
	// or [RepeatAlways]. Its method alone does not make it so.
	Repeatable bool
	Workspace  string
}

func (a Attempt) attrs(more ...slog.Attr) []slog.Attr {
	return append([]slog.Attr{slog.String("method", a.Method), slog.String("path", a.Path), slog.Int("attempt", a.Number)}, more...)
}

// withError adds err to attrs unless it is nil. Handlers get only its text.
func withError(err error, attrs ...slog.Attr) []slog.Attr {
	if err == nil {
		return attrs
	}
	return append(attrs, slog.String("error", err.Error()))
}

// CallEvent reports what a call cost. It comes once, at the end of every call,
// also of one that sent nothing. A token exchange has a [TokenEvent] instead. It
// is logged at Debug.
type CallEvent struct {
	// Route has few values, so it can label a metric. It is the path before
	// [PathParam] filled it in, with no origin or query. Without PathParam, each
	// segment with a digit becomes {id}, except a version such as v1.
	Method, Route string
	// StatusCode is the last attempt's: 0 if it got no response, or none was made.
	StatusCode, Attempts int
	// Waited is the part of Duration spent in the queue, on the token, and before retries.
	Waited, Duration time.Duration
	// Remaining is [Client.Remaining] as the call ended.
	Remaining Remaining
	Err       error
	Workspace string
}

func (e CallEvent) record() (slog.Level, string, []slog.Attr) {
	return slog.LevelDebug, "call", withError(e.Err,
		slog.String("method", e.Method), slog.String("route", e.Route), slog.Int("status", e.StatusCode),
		slog.Int("attempts", e.Attempts), slog.Duration("waited", e.Waited), slog.Duration("duration", e.Duration))
}

// AttemptEvent reports an attempt that has ended. It is logged at Debug.
type AttemptEvent struct {
	Attempt
	StatusCode int // 0 if no response came
	Duration   time.Duration
	Err        error
}

func (e AttemptEvent) record() (slog.Level, string, []slog.Attr) {
	return slog.LevelDebug, "attempt", withError(e.Err, e.attrs(slog.Int("status", e.StatusCode), slog.Duration("duration", e.Duration))...)
}

// WaitReason says why a call waits.
type WaitReason string

// The reasons to wait.
const (
	WaitSlowdown    WaitReason = "slowdown"     // the budget is low, so calls are spaced out
	WaitBudget      WaitReason = "budget"       // the budget is spent
	WaitRateLimited WaitReason = "rate_limited" // a 429 paused the bucket
	WaitBackoff     WaitReason = "backoff"      // the last attempt failed, or the service is out
	WaitYield       WaitReason = "yield"        // a background call is leaving room for others
)

// WaitEvent reports a wait that is beginning. Of the calls in the queue for a permit,
// only the first reports. It is logged at Info, or Debug for a slowdown or a yield.
type WaitEvent struct {
	Attempt  // the one that waits
	Reason   WaitReason
	Duration time.Duration // as expected now; a wait for a permit can end sooner
}

func (e WaitEvent) record() (slog.Level, string, []slog.Attr) {
	level := slog.LevelInfo
	if e.Reason == WaitSlowdown || e.Reason == WaitYield {
		level = slog.LevelDebug
	}
	return level, "waiting", e.attrs(slog.String("reason", string(e.Reason)), slog.Duration("wait", e.Duration))
}

// RetryEvent reports that a failed attempt will be followed by another. It is logged at Info.
type RetryEvent struct {
	Attempt // the one that failed
	Wait    time.Duration
	Err     error
}

func (e RetryEvent) record() (slog.Level, string, []slog.Attr) {
	return slog.LevelInfo, "retrying", withError(e.Err, e.attrs(slog.Duration("wait", e.Wait))...)
}

// TokenEvent reports a token exchange that has ended, or that got no key from its
// function. It is logged at Debug, or Warn if it failed.
type TokenEvent struct {
	Lifetime  time.Duration // of the new token
	Err       error
	Workspace string
}

func (e TokenEvent) record() (slog.Level, string, []slog.Attr) {
	if e.Err != nil {
		return slog.LevelWarn, "token exchange failed", withError(e.Err)
	}
	return slog.LevelDebug, "token refreshed", []slog.Attr{slog.Duration("lifetime", e.Lifetime)}
}

// StoreEvent reports once that trouble with the [Store] has begun, and is logged
// at Warn; and once more, with a nil Err and at Info, when it is over.
type StoreEvent struct {
	Err       error
	Workspace string
}

func (e StoreEvent) record() (slog.Level, string, []slog.Attr) {
	if e.Err != nil {
		return slog.LevelWarn, "store trouble; calls go on with local pacing", withError(e.Err)
	}
	return slog.LevelInfo, "store healthy again", nil
}

// An Observer follows the calls made with one context, as net/http/httptrace
// does. Any field may be nil. The functions run in the call's goroutine, and do
// not hear of the token exchange, apart from its waits.
type Observer struct {
	// BeforeSend runs when an attempt has its permit and its token and is about to
	// go. An error stops it: the call fails, wrapping that error.
	BeforeSend func(Attempt) error
	// NotApplied runs when an attempt that BeforeSend let through certainly had
	// no effect: it got a 4xx, such as a 429 or a 401, a 503 that names a wait,
	// or a 301, 307 or 308, or it never left this machine.
	NotApplied func(Attempt)
	// Event receives the calls' call, attempt, wait and retry events.
	Event func(Event)
}

// ContextWithObserver returns a context whose calls are followed by o, and then
// by any observers that ctx has. If one stops an attempt, those that had let it
// through hear NotApplied.
func ContextWithObserver(ctx context.Context, o Observer) context.Context {
	hooks := callctx.Hooks{Begin: o.begin}
	if o.Event != nil {
		hooks.Event = func(e any) { o.Event(e.(Event)) }
	}
	return callctx.WithHooks(ctx, hooks)
}

// begin is the observer's [callctx.Hooks.Begin].
func (o Observer) begin(a callctx.Attempt) (func(callctx.Result), error) {
	attempt := Attempt{Method: a.Method, Path: a.Path, Number: a.Number, Repeatable: a.Declared, Workspace: a.Workspace}
	if o.BeforeSend != nil {
		if err := o.BeforeSend(attempt); err != nil {
			return nil, err
		}
	}
	return func(r callctx.Result) {
		if o.NotApplied != nil && (r.Refused || !r.Sent) {
			o.NotApplied(attempt)
		}
	}, nil
}
