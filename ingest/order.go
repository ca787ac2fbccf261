package ingest

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit/internal/callctx"
)

var errSuperseded = errors.New("a newer card has been sent")

// A cardOrder keeps an older card from overwriting a newer one. It acts just before
// each attempt leaves, so it holds however the client orders its queue.
//
// Only one attempt is in flight, as the server could apply two in either order.
// Nothing is held between attempts, so a card in backoff delays no other.
type cardOrder struct {
	cards atomic.Uint64 // numbers them

	// A background card takes this lock first, so a foreground card is behind one background card at most.
	background *semaphore.Weighted

	inFlight *semaphore.Weighted // held during an attempt, and guards newest
	newest   uint64              // the number of the last card to have had an attempt
}

func newCardOrder() *cardOrder {
	return &cardOrder{background: semaphore.NewWeighted(1), inFlight: semaphore.NewWeighted(1)}
}

// follow returns the context for a new card's call, which fails with errSuperseded
// instead of making an attempt after a newer card's.
func (o *cardOrder) follow(ctx context.Context) context.Context {
	number := o.cards.Add(1)
	return callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		unlock, err := o.lock(ctx)
		if err != nil {
			return nil, callctx.Err(ctx)
		}
		if number < o.newest {
			unlock()
			return nil, errSuperseded
		}
		return func(r callctx.Result) {
			if r.Sent {
				o.newest = number
			}
			unlock()
		}, nil
	}})
}

// lock waits until no other card's attempt is in flight. It fails only if ctx ends.
func (o *cardOrder) lock(ctx context.Context) (unlock func(), err error) {
	if !callctx.IsBackground(ctx) {
		if err := o.inFlight.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		return func() { o.inFlight.Release(1) }, nil
	}
	if err := o.background.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := o.inFlight.Acquire(ctx, 1); err != nil {
		o.background.Release(1)
		return nil, err
	}
	return func() {
		o.inFlight.Release(1)
		o.background.Release(1)
	}, nil
}
