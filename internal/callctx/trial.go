package callctx

import (
	"context"
	"sync/atomic"
	"time"
)

// A Trial tests a key. A client that needs a token for a call with one makes an
// exchange, even if the store has a token or the key is cooling down.
type Trial struct {
	// ExpiresIn is set if a token came: to the lifetime that came with it, or else to 0.
	ExpiresIn atomic.Pointer[time.Duration]
}

type trialKey struct{}

// WithTrial returns a context whose calls are part of t.
func WithTrial(ctx context.Context, t *Trial) context.Context {
	return context.WithValue(ctx, trialKey{}, t)
}

// TrialOf returns the trial in ctx, or nil.
func TrialOf(ctx context.Context) *Trial {
	t, _ := ctx.Value(trialKey{}).(*Trial)
	return t
}
