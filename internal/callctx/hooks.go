// Package callctx holds what this module's packages put in a call's context, for
// the request path to find there.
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
	// Wait is told of a wait that is beginning.
	Wait func(Wait)
	// Send runs last before an attempt leaves, and its error ends the call. Otherwise
	// done, unless it is nil, is called once: when the attempt has ended, or with
	// the zero Result if it did not leave after all. Send may then be asked again.
	Send func(Attempt) (done func(Result), err error)
	// Reserve runs before n more bytes of a response are read into memory, and may wait
	// for room. The attempt's timeout stands still meanwhile. An error cuts the body off.
	Reserve func(ctx context.Context, n int64) error
	// Listed is told of each listing that harborkit.All or List has read to its end.
	Listed func(listing.Report)
}

// A Wait is a wait for a permit, a token or a retry.
type Wait struct {
	Reason   string // a harborkit.WaitReason
	Duration time.Duration
	Cause    error // of the call's last attempt, if it has made one
}

// An Attempt is a request that is about to leave.
type Attempt struct {
	Write bool
	// Repeatable means that the client would resend it after a lost response, and
	// Declared that the caller said so, whatever the method.
	Repeatable, Declared bool
	// Waited is how long the call was held up for this attempt.
	Waited time.Duration
}

// A Result is what became of an attempt.
type Result struct {
	Sent   bool // it was given to the transport
	Effect Effect
	Err    error
	// Status and Header are the response's, if one came.
	Status int
	Header http.Header
}

// An Effect is what an attempt did to the server's records.
type Effect int

// The effects.
const (
	NotApplied   Effect = iota // also that of every read
	MaybeApplied               // a write that got a 5xx, a redirect, a gateway's page or no response
	Applied                    // a write that got the service's 2xx
)

// ErrEarlierAttempt is in the error of a write that is safe to repeat, if its last
// attempt had no effect and an earlier one may have had.
var ErrEarlierAttempt = errors.New("an earlier attempt may have been applied")

type hooksKey struct{}

// WithHooks returns a context whose calls run h, and then any hooks that ctx has.
func WithHooks(ctx context.Context, h Hooks) context.Context {
	return context.WithValue(ctx, hooksKey{}, append(Chain{h}, HooksOf(ctx)...))
}

// WithoutHooks returns a context whose calls run none of ctx's hooks.
func WithoutHooks(ctx context.Context) context.Context {
	return context.WithValue(ctx, hooksKey{}, nil)
}

// A Chain is a context's hooks, the last added first.
type Chain []Hooks

// HooksOf returns the hooks in ctx.
func HooksOf(ctx context.Context) Chain {
	c, _ := ctx.Value(hooksKey{}).(Chain)
	return c
}

// Wait calls each [Hooks.Wait].
func (c Chain) Wait(w Wait) {
	for _, h := range c {
		if h.Wait != nil {
			h.Wait(w)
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

// Send calls each [Hooks.Send] until one fails, and then withdraws the attempt from the others.
func (c Chain) Send(a Attempt) (done func(Result), err error) {
	var admitted []func(Result)
	done = func(r Result) {
		for _, f := range slices.Backward(admitted) {
			f(r)
		}
	}
	for _, h := range c {
		if h.Send == nil {
			continue
		}
		f, err := h.Send(a)
		if err != nil {
			done(Result{})
			return nil, err
		}
		if f != nil {
			admitted = append(admitted, f)
		}
	}
	return done, nil
}
