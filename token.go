package harborkit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/vault"
)

const (
	refreshMargin   = time.Minute      // a token is renewed from this long before it expires
	transitMargin   = 5 * time.Second  // and not sent from this long before, so that it arrives alive
	refreshGrace    = 2 * time.Second  // callers that hold a valid token wait this long for a new one
	refreshCooldown = 10 * time.Second // between early refreshes that fail
	refreshTimeout  = 5 * time.Minute  // bounds an exchange, with its waits and retries
)

// fresh reports whether t needs no refresh yet.
func fresh(t *vault.Token) bool {
	return t != nil && !t.Stale() && t.Left() > min(refreshMargin, t.Lifetime/2)
}

// valid reports whether t may be sent.
func valid(t *vault.Token) bool { return t != nil && t.Left() > min(transitMargin, t.Lifetime/10) }

// A tokenSource keeps a client's token fresh, with one exchange at a time for all callers.
type tokenSource struct {
	client *Client
	keys   keyring

	mu      sync.Mutex
	refresh *refresh  // the one under way
	retryAt time.Time // set if the last one failed while the old token was still valid
}

// A refresh is the fetching of one token. It belongs to no caller, so that one
// caller's cancellation does not fail the others.
type refresh struct {
	start  time.Time
	ranOut bool // the old token expired while early refreshes were failing
	cancel context.CancelFunc
	done   chan struct{}
	token  *vault.Token // this or err is set before done is closed
	err    error
	delay  *delay // guarded by tokenSource.mu
}

// A delay is the latest wait inside a refresh, for callers that cannot sit it out.
type delay struct {
	until    time.Time
	reason   WaitReason
	cause    error
	replaced chan struct{}
}

// Token returns a token that is valid now. It tells onWait of the exchange's waits.
func (s *tokenSource) Token(ctx context.Context, onWait func(WaitReason, time.Duration)) (*vault.Token, error) {
	s.mu.Lock()
	old := s.keys.token()
	if fresh(old) || valid(old) && time.Now().Before(s.retryAt) {
		s.mu.Unlock()
		return old, nil
	}
	if s.refresh == nil {
		s.refresh = s.launch(ctx, !valid(old) && !s.retryAt.IsZero())
	}
	r := s.refresh
	s.mu.Unlock()

	if valid(old) {
		select {
		case <-r.done:
		case <-time.After(min(refreshGrace-time.Since(r.start), longestWait(ctx, 2*refreshGrace)/2)):
		case <-ctx.Done():
			return nil, callctx.Err(ctx)
		}
		if t := s.keys.token(); valid(t) {
			return t, nil
		}
	}
	return s.await(ctx, r, onWait)
}

// Report tells the source of the refusal that a call got with t.
func (s *tokenSource) Report(ctx context.Context, t *vault.Token, e *APIError) {
	switch {
	case e.Code == CodeKeyLocked:
		lockOut(ctx, t.Vault(), e, false)
	case e.StatusCode == http.StatusUnauthorized:
		t.Vault().Reject(t)
	// Assumption: a token has the scopes that its key had at the exchange.
	case e.Code == CodeInsufficientScope:
		t.Vault().MarkStale(ctx, t)
	}
}

// await returns the result of r, unless r meets a wait that ctx cannot afford.
func (s *tokenSource) await(ctx context.Context, r *refresh, onWait func(WaitReason, time.Duration)) (*vault.Token, error) {
	for {
		s.mu.Lock()
		d := r.delay
		s.mu.Unlock()
		if wait := time.Until(d.until); wait > 0 {
			if wait > longestWait(ctx, s.client.cfg.maxWait) {
				return nil, fmt.Errorf("%w: %w", ErrNoToken, waitError{wait, d.cause})
			}
			onWait(d.reason, wait)
		}
		select {
		case <-d.replaced:
		case <-ctx.Done():
			if d.cause != nil {
				return nil, fmt.Errorf("%w; %w: %w", callctx.Err(ctx), ErrNoToken, d.cause)
			}
			return nil, callctx.Err(ctx)
		case <-r.done:
			if t := s.keys.token(); valid(t) {
				return t, nil
			}
			if r.token != nil {
				return r.token, nil
			}
			return nil, fmt.Errorf("%w: %w", ErrNoToken, r.err)
		}
	}
}

// launch starts a refresh that keeps ctx's values, for tracing, but not its observers or hooks.
func (s *tokenSource) launch(ctx context.Context, ranOut bool) *refresh {
	r := &refresh{
		start: time.Now(), ranOut: ranOut, done: make(chan struct{}), delay: &delay{replaced: make(chan struct{})},
		err: errors.New("the exchange's goroutine ended without a result"),
	}
	ctx = s.client.unfollowed(context.WithoutCancel(ctx))
	ctx, r.cancel = context.WithTimeout(ctx, refreshTimeout)
	go func() {
		defer s.finish(r)
		r.token, r.err = s.obtain(ctx, r)
		if r.err != nil && ctx.Err() != nil && errors.Is(r.err, ctx.Err()) {
			// Not wrapped: the context that ended is the refresh's, not a caller's.
			r.err = fmt.Errorf("%w: the exchange was abandoned: %s", ErrNetwork, r.err.Error())
		}
	}()
	return r
}

// announce tells those who await r of a wait that is beginning.
func (s *tokenSource) announce(r *refresh, wait time.Duration, reason WaitReason, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(r.delay.replaced)
	r.delay = &delay{time.Now().Add(wait), reason, cause, make(chan struct{})}
}

func (s *tokenSource) finish(r *refresh) {
	r.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh, s.retryAt = nil, time.Time{}
	if r.token == nil && valid(s.keys.token()) {
		s.retryAt = time.Now().Add(refreshCooldown)
	}
	close(r.done)
}

// obtain asks for the key, and returns a fresh token of it. A key that is rejected
// may just have been replaced, so it then asks once more.
func (s *tokenSource) obtain(ctx context.Context, r *refresh) (*vault.Token, error) {
	k, err := s.askForKey(ctx, r)
	if err != nil {
		return nil, err
	}
	t, err := s.tokenOf(ctx, r, k)
	if errors.Is(err, ErrUnauthorized) && !errors.Is(err, errCoolingDown) {
		if next, failure := s.keys.ask(ctx, s.client); failure == nil && next != k {
			return s.tokenOf(ctx, r, next)
		}
	}
	return t, err
}

// askForKey returns the present key. It retries a failure as a call does a 5xx.
func (s *tokenSource) askForKey(ctx context.Context, r *refresh) (*apiKey, error) {
	for failures := 0; ; failures++ {
		k, err := s.keys.ask(ctx, s.client)
		if err == nil {
			return k, nil
		}
		if cfg := &s.client.cfg; failures == cfg.maxRetries || s.sleep(ctx, r, cfg.backoff(failures), err) != nil {
			s.client.emitToken(ctx, nil, err)
			return nil, err
		}
	}
}

// tokenOf returns a fresh token of k: from the store, from the process that holds the
// lease, or from an exchange of its own.
func (s *tokenSource) tokenOf(ctx context.Context, r *refresh, k *apiKey) (*vault.Token, error) {
	for {
		var lease *vault.Lease
		var err error
		switch old := k.vault.Current(); {
		case callctx.TrialOf(ctx) != nil:
			lease = k.vault.Seize(ctx)
		case fresh(old):
			return old, nil
		default:
			lease, err = k.vault.Acquire(ctx, old)
		}
		if lockout, ok := errors.AsType[*vault.LockoutError](err); ok {
			err = s.waitOut(ctx, r, lockout)
		}
		if err != nil {
			return nil, err
		}
		if lease != nil {
			if t, err := s.exchange(ctx, r, k, lease); !errors.Is(err, errLeaseLost) {
				s.client.emitToken(ctx, t, err)
				return t, err
			}
		}
	}
}

var errCoolingDown = errors.New(`not tried again yet, because failed exchanges lock the key and the IP address; "harborkit doctor" tries it at once`)

// waitOut returns a lockout's error, with one exception: if a gateway refused an
// early refresh, the old token has covered most of the cooldown that followed, so it
// waits for that to end.
func (s *tokenSource) waitOut(ctx context.Context, r *refresh, l *vault.LockoutError) error {
	refusal := &APIError{
		Method: http.MethodPost, Path: tokenPath, StatusCode: l.Status, Code: l.Code, Message: l.Message,
		RetryAfter: l.Left, exchange: true, cause: errCoolingDown,
	}
	if !r.ranOut || l.Left > vault.FirstCooldown || refusal.Is(ErrUnauthorized) || refusal.Is(ErrKeyLocked) {
		return refusal
	}
	r.ranOut = false
	return s.sleep(ctx, r, l.Left, refusal)
}

// sleep backs off inside r, and tells those who await it.
func (s *tokenSource) sleep(ctx context.Context, r *refresh, wait time.Duration, cause error) error {
	s.announce(r, wait, WaitBackoff, cause)
	return callctx.Sleep(ctx, wait)
}

// stop cancels the refresh that is under way. It waits for its end, unless the
// caller may be a listener that the refresh is waiting for.
func (s *tokenSource) stop() {
	s.mu.Lock()
	r := s.refresh
	s.mu.Unlock()
	if r == nil {
		return
	}
	if r.cancel(); s.client.emitting.Load() == 0 {
		<-r.done
	}
}
