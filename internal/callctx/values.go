// Package callctx holds what this module's packages put in a call's context, for the
// request path to find there: its [Hooks], its priority, and the job's item that it is part of.
package callctx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/pace"
)

// values are all that a context holds for this package, under one key.
type values struct {
	hooks    Chain
	priority priority
	item     *Item
	ids      *idSource
	trial    *Trial
}

type key struct{}

func valuesOf(ctx context.Context) values {
	v, _ := ctx.Value(key{}).(values)
	return v
}

// with returns a context whose values are those of ctx, as change leaves them.
func with(ctx context.Context, change func(*values)) context.Context {
	v := valuesOf(ctx)
	change(&v)
	return context.WithValue(ctx, key{}, v)
}

type priority int

const (
	unnamed priority = iota
	foreground
	background
)

// WithPriority returns a context that names a priority.
func WithPriority(ctx context.Context, isBackground bool) context.Context {
	p := foreground
	if isBackground {
		p = background
	}
	return with(ctx, func(v *values) { v.priority = p })
}

// IsBackground reports whether ctx names the background priority.
func IsBackground(ctx context.Context) bool { return valuesOf(ctx).priority == background }

// BackgroundByDefault returns a context whose priority is background, unless ctx names one.
func BackgroundByDefault(ctx context.Context) context.Context {
	if valuesOf(ctx).priority != unnamed {
		return ctx
	}
	return WithPriority(ctx, true)
}

// An Item is one run of an item of a job, as the job's client sees it.
type Item struct {
	Job *pace.Job
	// OutlastOutage means that the item met an outage in the last run too. It may be the item
	// itself that makes the server fail, so the job must not end at it a second time.
	OutlastOutage bool
	// Again means that the item is being run again, as it was out of time.
	Again bool
	// OutOfTime is set when a call ends because its own deadline allows no wait for budget.
	OutOfTime atomic.Bool
}

// WithItem returns a context for a run of an item.
func WithItem(ctx context.Context, it *Item) context.Context {
	return with(ctx, func(v *values) { v.item = it })
}

// ItemOf returns the item in ctx, which has no Job if there is none.
func ItemOf(ctx context.Context) *Item {
	if it := valuesOf(ctx).item; it != nil {
		return it
	}
	return new(Item)
}

// A Trial tests a key. A client that needs a token for a call with one makes an
// exchange, even if the store has a token or the key is cooling down.
type Trial struct {
	// ExpiresIn is set if a token came: to the lifetime that came with it, or else to 0.
	ExpiresIn atomic.Pointer[time.Duration]
}

// WithTrial returns a context whose calls are part of t.
func WithTrial(ctx context.Context, t *Trial) context.Context {
	return with(ctx, func(v *values) { v.trial = t })
}

// TrialOf returns the trial in ctx, or nil.
func TrialOf(ctx context.Context) *Trial { return valuesOf(ctx).trial }
