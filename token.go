package harborkit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/clock"
	"github.com/harborkit/harborkit/internal/shared"
)

const (
	refreshMargin = time.Minute      // a token is renewed from this long before it expires
	transitMargin = 5 * time.Second  // and not sent from this long before, so that it arrives alive
	refreshGrace  = 2 * time.Second  // callers that hold a valid token wait this long for a new one
	refreshRest   = 10 * time.Second // between early refreshes that fail
	flightTimeout = 5 * time.Minute  // bounds an exchange, with its waits and retries
)

// A token is a bearer token and its age.
type token struct {
	id       string // tells tokens apart, even if the server repeats a value
	value    secret
	lifetime time.Duration
	// When it was asked for. The monotonic clock stops while a machine sleeps,
	// and the wall clock can be set back, so the older of the two ages counts.
	mono, wall time.Time
}

func (t *token) left(c clock.Local) time.Duration {
	return t.lifetime - max(time.Since(t.mono), c.Now().Sub(t.wall))
}

func (t *token) fresh(c clock.Local) bool {
	return t != nil && t.left(c) > min(refreshMargin, t.lifetime/2)
}

func (t *token) valid(c clock.Local) bool {
	return t != nil && t.left(c) > min(transitMargin, t.lifetime/10)
}

// A tokenSource caches the token, and runs one exchange at a time for all callers.
type tokenSource struct {
	client *Client
	vault  *vault

	mu        sync.Mutex
	current   *token
	rejected  string // the id of the last token that got a 401
	flight    *flight
	restUntil time.Time
}

func newTokenSource(c *Client, link *shared.Link) (*tokenSource, error) {
	v, err := newVault(c, link)
	return &tokenSource{client: c, vault: v}, err
}

// A flight is an exchange under way. It belongs to no caller, so that one
// caller's cancellation does not fail the others.
type flight struct {
	start  time.Time
	cancel context.CancelFunc
	done   chan struct{}
	token  *token // with err, set before done is closed
	err    error

	delay *delay // guarded by tokenSource.mu
}

// A delay is the latest wait inside a flight, for callers that cannot sit it out.
type delay struct {
	until    time.Time
	reason   WaitReason
	cause    error
	replaced chan struct{}
}

// get returns a token that is valid now.
func (s *tokenSource) get(c *call) (*token, error) {
	local := s.client.cfg.clock
	s.mu.Lock()
	old := s.current
	if old.fresh(local) || old.valid(local) && time.Now().Before(s.restUntil) {
		s.mu.Unlock()
		return old, nil
	}
	if s.flight == nil {
		s.flight = s.launch(c.ctx)
	}
	f := s.flight
	s.mu.Unlock()

	if old.valid(local) {
		grace := refreshGrace - time.Since(f.start)
		if deadline, ok := c.ctx.Deadline(); ok {
			grace = min(grace, time.Until(deadline)/2)
		}
		select {
		case <-f.done:
		case <-time.After(grace):
		case <-c.ctx.Done():
			return nil, c.interrupted()
		}
		if t := s.stillValid(); t != nil {
			return t, nil
		}
	}
	return s.await(c, f)
}

func (s *tokenSource) stillValid() *token {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.valid(s.client.cfg.clock) {
		return s.current
	}
	return nil
}

func (s *tokenSource) await(c *call, f *flight) (*token, error) {
	for {
		s.mu.Lock()
		d := f.delay
		s.mu.Unlock()
		if wait := time.Until(d.until); wait > 0 {
			if !c.canWait(wait) {
				return nil, c.wrap(fmt.Errorf("%w: %w", ErrNoToken, waitTooLong(wait, d.cause)))
			}
			c.observers.event(WaitEvent{c.attempt, d.reason, wait})
		}
		select {
		case <-d.replaced:
		case <-c.ctx.Done():
			if d.cause != nil {
				return nil, fmt.Errorf("%w; %w: %w", c.interrupted(), ErrNoToken, d.cause)
			}
			return nil, c.interrupted()
		case <-f.done:
			if f.err == nil {
				return f.token, nil
			}
			if t := s.stillValid(); t != nil {
				return t, nil
			}
			return nil, c.wrap(fmt.Errorf("%w: %w", ErrNoToken, f.err))
		}
	}
}

// launch starts a flight that keeps ctx's values, for tracing, but not its observers.
func (s *tokenSource) launch(ctx context.Context) *flight {
	f := &flight{start: time.Now(), done: make(chan struct{}), delay: &delay{replaced: make(chan struct{})}}
	cause := ErrRateLimited
	ctx = context.WithValue(context.WithoutCancel(ctx), observersKey{}, observers{{Event: func(e Event) {
		switch e := e.(type) {
		case RetryEvent:
			cause = e.Err
		case WaitEvent:
			s.mu.Lock()
			defer s.mu.Unlock()
			close(f.delay.replaced)
			f.delay = &delay{time.Now().Add(e.Duration), e.Reason, cause, make(chan struct{})}
		}
	}}})
	ctx, f.cancel = context.WithTimeout(ctx, flightTimeout)
	go func() {
		defer close(f.done)
		defer f.cancel()
		f.token, f.err = s.vault.obtain(ctx, s.adopt)
		if f.err != nil && ctx.Err() != nil && errors.Is(f.err, ctx.Err()) {
			// Not wrapped: the context that ended is the flight's, not a caller's.
			f.err = fmt.Errorf("%w: the exchange was abandoned: %s", ErrNetwork, f.err.Error())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flight = nil
		if f.err == nil {
			s.current, s.restUntil = f.token, time.Time{}
		} else {
			s.restUntil = time.Now().Add(refreshRest)
		}
	}()
	return f
}

// adopt takes up a token from the store if it is of any use, and reports whether
// it makes an exchange needless.
func (s *tokenSource) adopt(t *token) bool {
	local := s.client.cfg.clock
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case t.id == s.rejected:
		return false
	case s.current != nil && t.id == s.current.id:
		return s.current.fresh(local) // It has the better record of the age.
	case t.valid(local) && !s.current.valid(local):
		s.current = t
	}
	return t.fresh(local)
}

// drop forgets a token that got a 401, but never its successor.
func (s *tokenSource) drop(t *token) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && s.current.id == t.id {
		s.current, s.rejected = nil, t.id
	}
}

// lockedOut puts off exchanges after an ordinary call was told that the key is locked.
func (s *tokenSource) lockedOut(ctx context.Context, e *APIError) {
	s.vault.write(ctx, func(r *tokenRecord) { s.vault.bar(r, e) })
}

func (s *tokenSource) stop() {
	s.mu.Lock()
	f := s.flight
	s.mu.Unlock()
	if f != nil {
		f.cancel()
		<-f.done
	}
}
