package callctx

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/harborkit/harborkit/internal/listing"
)

// Hooks take part in every call made with a context, on the call's goroutine.
// Any function may be nil.
type Hooks struct {
	// Begin runs once for each attempt, when that first has its permit and its token.
	Begin Gate
	// Send runs last before an attempt leaves. If the permit runs out meanwhile, the
	// attempt queues again, and Send is then asked again.
	Send Gate
	// Wait is told of a wait that is beginning.
	Wait func(Wait)
	// Event is given each harborkit.Event of the call, a type that this package cannot import.
	Event func(any)
	// Reserve runs before n more bytes of a response are read into memory, and may wait
	// for room. The attempt's timeout stands still meanwhile. An error cuts the body off.
	Reserve func(ctx context.Context, n int64) error
	// Listed is told of each listing that harborkit.All or List has read to its end.
	Listed func(listing.Report)
}

// A Gate lets an attempt through, or ends its call with an error. If it lets it through,
// done, unless it is nil, is called once: when the attempt has ended, or with the zero
// Result if it did not leave after all.
type Gate = func(Attempt) (done func(Result), err error)

// A Wait is a wait for a permit, a token or a retry.
type Wait struct {
	Reason   string // a harborkit.WaitReason
	Duration time.Duration
	Cause    error // of the call's last attempt, if it has made one
}

// An Attempt is a request that is about to leave.
type Attempt struct {
	Method, Path, Workspace string
	Number                  int // from 1

	Write bool
	// Repeatable means that the client would resend it after a lost response. Declared
	// means that this is so by the option harborkit.Repeatable, and not just by its method.
	Repeatable, Declared bool
	// Waited is how long the call was held up for this attempt.
	Waited time.Duration
}

// A Result is what became of an attempt.
type Result struct {
	Sent    bool // it was given to the transport
	Refused bool // the server turned it away, or never had it
	Effect  Effect
	Err     error
	// Status and Header are the response's, if one came.
	Status int
	Header http.Header
}

// An Effect is what an attempt did to the server's records.
type Effect int

// The effects.
const (
	NotApplied   Effect = iota // a read, or a write that was refused, as by a 4xx, a 301, a 307 or a 308
	MaybeApplied               // a write that got a 5xx, another redirect, a gateway's page or no response
	Applied                    // a write that got the service's 2xx
)

// ErrEarlierAttempt is in the error of a write that is safe to repeat, if its last
// attempt had no effect and an earlier one may have had.
var ErrEarlierAttempt = errors.New("an earlier attempt may have been applied")

// WithHooks returns a context whose calls run h, and then any hooks that ctx has.
func WithHooks(ctx context.Context, h Hooks) context.Context {
	return with(ctx, func(v *values) { v.hooks = append(Chain{h}, v.hooks...) })
}

// WithoutHooks returns a context whose calls run none of ctx's hooks.
func WithoutHooks(ctx context.Context) context.Context {
	return with(ctx, func(v *values) { v.hooks = nil })
}

// ReplaceSend returns a context in which send, which may be nil, stands in for each
// [Hooks.Send] of ctx. The other hooks stay.
func ReplaceSend(ctx context.Context, send Gate) context.Context {
	chain := Chain{{Send: send}}
	for _, h := range HooksOf(ctx) {
		h.Send = nil
		chain = append(chain, h)
	}
	return with(ctx, func(v *values) { v.hooks = chain })
}

// Reserve calls each [Hooks.Reserve] of ctx until one fails.
func Reserve(ctx context.Context, n int64) error {
	for _, h := range HooksOf(ctx) {
		if h.Reserve == nil {
			continue
		}
		if err := h.Reserve(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// A Chain is a context's hooks, the last added first.
type Chain []Hooks

// HooksOf returns the hooks in ctx.
func HooksOf(ctx context.Context) Chain { return valuesOf(ctx).hooks }

// Begin asks each [Hooks.Begin], as [Chain.Send] does.
func (c Chain) Begin(a Attempt) (done func(Result), err error) {
	return c.ask(a, func(h Hooks) Gate { return h.Begin })
}

// Send asks each [Hooks.Send]. If one fails, it withdraws the attempt from those that
// had let it through. Otherwise done is not nil.
func (c Chain) Send(a Attempt) (done func(Result), err error) {
	return c.ask(a, func(h Hooks) Gate { return h.Send })
}

func (c Chain) ask(a Attempt, gateOf func(Hooks) Gate) (func(Result), error) {
	if len(c) == 0 { // Most calls have no hooks, and this allocates nothing.
		return func(Result) {}, nil
	}
	var waiting []func(Result)
	tellAll := func(r Result) {
		for _, done := range slices.Backward(waiting) {
			done(r)
		}
	}
	for _, h := range c {
		gate := gateOf(h)
		if gate == nil {
			continue
		}
		done, err := gate(a)
		if err != nil {
			tellAll(Result{})
			return nil, err
		}
		if done != nil {
			waiting = append(waiting, done)
		}
	}
	return tellAll, nil
}

// Wait calls each [Hooks.Wait].
func (c Chain) Wait(w Wait) {
	for _, h := range c {
		if h.Wait != nil {
			h.Wait(w)
		}
	}
}

// WantsEvents reports whether there is a [Hooks.Event].
func (c Chain) WantsEvents() bool {
	return slices.ContainsFunc(c, func(h Hooks) bool { return h.Event != nil })
}

// Event calls each [Hooks.Event].
func (c Chain) Event(e any) {
	for _, h := range c {
		if h.Event != nil {
			h.Event(e)
		}
	}
}

// Listed calls each [Hooks.Listed].
func (c Chain) Listed(r listing.Report) {
	for _, h := range c {
		if h.Listed != nil {
			h.Listed(r)
		}
	}
}
