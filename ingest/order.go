package ingest

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/ctxerr"
	"github.com/harborkit/harborkit/internal/priority"
)

// Why a card's attempt is not made.
var (
	errSuperseded = errors.New("a newer card has been sent")
	errPaused     = errors.New("a 429 came while it waited for another card")
)

// A cardOrder keeps an older card from overwriting a newer one. It acts just before
// each attempt leaves, so it holds however the client orders its queue.
//
// Only one attempt is in flight, as the server could apply two in either order.
// Nothing is held between attempts, so a card in backoff delays no other.
type cardOrder struct {
	cards  atomic.Uint64 // numbers them
	pauses atomic.Uint64 // counts the client's 429s

	// Locks, as channels so that a wait can be cancelled.
	background chan struct{} // taken first, so that a foreground card is behind one background card at most
	inFlight   chan struct{} // held during an attempt, and guards newest
	newest     uint64        // the last card to have had an attempt
}

func newCardOrder() *cardOrder {
	return &cardOrder{background: make(chan struct{}, 1), inFlight: make(chan struct{}, 1)}
}

// countPause must hear of every attempt, with a card or without.
func (o *cardOrder) countPause(e harborkit.Event) {
	if e, ok := e.(harborkit.AttemptEvent); ok && e.StatusCode == http.StatusTooManyRequests {
		o.pauses.Add(1)
	}
}

// follow returns the context for a new card's calls. Instead of making an attempt, one
// fails with errSuperseded after a newer card's, and with errPaused if its permit is
// older than a pause. Call release when they have ended.
func (o *cardOrder) follow(ctx context.Context) (_ context.Context, release func()) {
	number, locks, held := o.cards.Add(1), []chan struct{}{o.background, o.inFlight}, 0
	if !priority.IsBackground(ctx) {
		locks = locks[1:]
	}
	release = func() {
		for ; held > 0; held-- {
			<-locks[held-1]
		}
	}
	return harborkit.ContextWithObserver(ctx, harborkit.Observer{
		BeforeSend: func(harborkit.Attempt) error {
			pauses := o.pauses.Load()
			for ; held < len(locks); held++ {
				select {
				case locks[held] <- struct{}{}:
				case <-ctx.Done():
					return ctxerr.Of(ctx)
				}
			}
			switch {
			case number < o.newest:
				return errSuperseded
			case o.pauses.Load() != pauses:
				return errPaused
			}
			return nil
		},
		// What follows BeforeSend is the end of the attempt, or of the call if none was made.
		Event: func(e harborkit.Event) {
			if _, made := e.(harborkit.AttemptEvent); made {
				o.newest = number
			}
			release()
		},
	}), release
}
