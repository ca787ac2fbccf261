package ingest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/ctxerr"
)

var errSuperseded = errors.New("a newer card has been sent")

// A cardOrder keeps an older card from overwriting a newer one. It acts just before
// each attempt leaves, so it holds however the client orders its queue.
//
// Only one attempt is in flight, as the server could apply two in either order.
// Nothing is held between attempts, so a card in backoff delays no other.
type cardOrder struct {
	cards    atomic.Uint64 // numbers them
	inFlight chan struct{} // holds a token during an attempt, and guards newest
	newest   uint64        // the last card to have had an attempt
}

func newCardOrder() *cardOrder { return &cardOrder{inFlight: make(chan struct{}, 1)} }

// follow returns the context for a new card's call, which fails with errSuperseded
// instead of making an attempt after a newer card's. Call release when it has ended.
func (o *cardOrder) follow(ctx context.Context) (_ context.Context, release func()) {
	number, holding := o.cards.Add(1), false
	release = func() {
		if holding {
			holding = false
			<-o.inFlight
		}
	}
	return harborkit.ContextWithObserver(ctx, harborkit.Observer{
		BeforeSend: func(harborkit.Attempt) error {
			select {
			case o.inFlight <- struct{}{}:
				holding = true
			case <-ctx.Done():
				return ctxerr.Of(ctx)
			}
			if number < o.newest {
				release()
				return errSuperseded
			}
			o.newest = number
			return nil
		},
		NotApplied: func(harborkit.Attempt) { release() },
		Event: func(e harborkit.Event) {
			if _, ended := e.(harborkit.AttemptEvent); ended {
				release()
			}
		},
	}), release
}
