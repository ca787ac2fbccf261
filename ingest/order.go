package ingest

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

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

	// Locks, as channels so that a wait can be cancelled.
	background chan struct{} // taken first, so that a foreground card is behind one background card at most
	inFlight   chan struct{} // held during an attempt, and guards newest
	newest     uint64        // the last card to have had an attempt
}

func newCardOrder() *cardOrder {
	return &cardOrder{background: make(chan struct{}, 1), inFlight: make(chan struct{}, 1)}
}

// follow returns the context for a new card's call, which fails with errSuperseded
// instead of making an attempt after a newer card's.
func (o *cardOrder) follow(ctx context.Context) context.Context {
	number, locks := o.cards.Add(1), []chan struct{}{o.background, o.inFlight}
	if !callctx.IsBackground(ctx) {
		locks = locks[1:]
	}
	unlock := func(held []chan struct{}) {
		for _, lock := range slices.Backward(held) {
			<-lock
		}
	}
	return callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		for i, lock := range locks {
			select {
			case lock <- struct{}{}:
			case <-ctx.Done():
				unlock(locks[:i])
				return nil, callctx.Err(ctx)
			}
		}
		if number < o.newest {
			unlock(locks)
			return nil, errSuperseded
		}
		return func(r callctx.Result) {
			if r.Sent {
				o.newest = number
			}
			unlock(locks)
		}, nil
	}})
}
