package callctx

import (
	"context"
	"errors"
	"sync"
)

// ErrStopped is the error of a call that [WithStop] has ended.
var ErrStopped = errors.New("stopped")

// WithStop returns a context whose calls end gently once stop has ended: they make
// no more attempts, and their waits are cut short. An attempt in flight finishes, and
// the caller gets to use its response. Nothing is interrupted while busy returns true.
//
// Call release when the work is over. It reports whether anything was interrupted.
func WithStop(ctx, stop context.Context, busy func() bool) (_ context.Context, release func() bool) {
	s := &stopper{due: func() bool { return stop.Err() != nil && !busy() }}
	ctx, s.cancel = context.WithCancelCause(ctx)
	unwatch := context.AfterFunc(stop, func() { s.update(func() {}) })
	return WithHooks(ctx, Hooks{Send: s.send, Wait: s.wait}), func() bool {
		unwatch()
		s.cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.interrupted
	}
}

type stopper struct {
	due    func() bool
	cancel context.CancelCauseFunc

	mu          sync.Mutex
	inFlight    int
	responded   bool // an attempt has ended, and no wait has begun since
	interrupted bool
}

// update applies change, and then interrupts the work if it is only waiting.
func (s *stopper) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.inFlight == 0 && !s.responded && s.due() {
		s.interrupted = true
		s.cancel(ErrStopped)
	}
}

func (s *stopper) send(Attempt) (func(Result), error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.interrupted || s.due() {
		s.interrupted = true
		return nil, ErrStopped
	}
	s.inFlight++
	return s.ended, nil
}

func (s *stopper) ended(r Result) {
	s.update(func() {
		s.inFlight--
		s.responded = r.Sent
	})
}

func (s *stopper) wait(Wait) { s.update(func() { s.responded = false }) }
