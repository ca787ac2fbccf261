package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/vault"
)

const (
	tokenPath   = "/v1/token"
	tokenBucket = "token"

	defaultLifetime = 15 * time.Minute
	longestBelieved = 24 * time.Hour // of a token's lifetime, and of a lockout

	refreshMargin  = time.Minute      // a token is renewed from this long before it expires
	transitMargin  = 5 * time.Second  // and not sent from this long before, so that it arrives alive
	refreshGrace   = 2 * time.Second  // callers that hold a valid token wait this long for a new one
	refreshRest    = 10 * time.Second // between early refreshes that fail
	refreshTimeout = 5 * time.Minute  // bounds an exchange, with its waits and retries
)

// fresh reports whether t needs no refresh yet.
func fresh(t *vault.Token) bool { return t != nil && t.Left() > min(refreshMargin, t.Lifetime/2) }

// valid reports whether t may be sent.
func valid(t *vault.Token) bool { return t != nil && t.Left() > min(transitMargin, t.Lifetime/10) }

// A tokenSource keeps the token in its vault fresh, with one exchange at a time for all callers.
type tokenSource struct {
	client *Client
	vault  *vault.Vault

	mu      sync.Mutex
	refresh *refresh  // the one under way
	retryAt time.Time // set if the last one failed while the old token was still valid
}

func (c *Client) newTokenSource() (*tokenSource, error) {
	v, err := vault.New(c.link, c.cfg.clock, c.identity, c.service.Credential.secret())
	return &tokenSource{client: c, vault: v}, err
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
	old := s.vault.Current()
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
		if t := s.vault.Current(); valid(t) {
			return t, nil
		}
	}
	return s.await(ctx, r, onWait)
}

// Reject forgets a token that got a 401, but never its successor.
func (s *tokenSource) Reject(t *vault.Token) { s.vault.Reject(t) }

// await returns the result of r, unless r meets a wait that ctx cannot afford.
func (s *tokenSource) await(ctx context.Context, r *refresh, onWait func(WaitReason, time.Duration)) (*vault.Token, error) {
	for {
		s.mu.Lock()
		d := r.delay
		s.mu.Unlock()
		if wait := time.Until(d.until); wait > 0 {
			if wait > longestWait(ctx, s.client.cfg.maxWait) {
				return nil, fmt.Errorf("%w: %w", ErrNoToken, waitTooLong(wait, d.cause))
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
			if t := s.vault.Current(); valid(t) {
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
	if r.token == nil && valid(s.vault.Current()) {
		s.retryAt = time.Now().Add(refreshRest)
	}
	close(r.done)
}

// obtain returns a fresh token: from the store, from the process that holds the
// lease, or from an exchange of its own.
func (s *tokenSource) obtain(ctx context.Context, r *refresh) (*vault.Token, error) {
	for {
		old := s.vault.Current()
		if fresh(old) {
			return old, nil
		}
		lease, err := s.vault.Acquire(ctx, old)
		if lockout, ok := errors.AsType[*vault.LockoutError](err); ok {
			err = s.waitOut(ctx, r, lockout)
		}
		if err != nil {
			return nil, err
		}
		if lease != nil {
			if t, err := s.exchange(ctx, r, lease); !errors.Is(err, errLeaseLost) {
				s.client.emit(ctx, tokenEvent(t, err))
				return t, err
			}
		}
	}
}

// waitOut returns a lockout's error, with one exception: if a gateway refused an
// early refresh, the old token has covered most of the rest that followed, so it
// waits for that to end.
func (s *tokenSource) waitOut(ctx context.Context, r *refresh, l *vault.LockoutError) error {
	refusal := &APIError{
		Method: http.MethodPost, Path: tokenPath, StatusCode: l.Status, Code: l.Code, Message: l.Message,
		RetryAfter: l.Left, exchange: true,
		cause: errors.New("not tried again yet, because failed exchanges lock the key and the IP address"),
	}
	if !r.ranOut || l.Left > vault.FirstRest || refusal.Is(ErrUnauthorized) || refusal.Is(ErrKeyLocked) {
		return refusal
	}
	r.ranOut = false
	s.announce(r, l.Left, WaitBackoff, refusal)
	select {
	case <-time.After(l.Left):
	case <-ctx.Done():
	}
	return ctx.Err()
}

var errLeaseLost = errors.New("another process has taken over the exchange")

// exchange buys a token with POST /v1/token, which is safe to repeat, and ends the lease.
func (s *tokenSource) exchange(ctx context.Context, r *refresh, lease *vault.Lease) (*vault.Token, error) {
	defer lease.Release(ctx)
	pair := s.client.service.Credential.pair
	body, err := json.Marshal(map[string]string{"key_id": pair.id, "key_secret": pair.secret()})
	if err != nil {
		return nil, err
	}
	var g grant
	call := s.client.newCall(callctx.WithHooks(ctx, callctx.Hooks{
		Wait: func(w callctx.Wait) { s.announce(r, w.Duration, WaitReason(w.Reason), cmp.Or(w.Cause, ErrRateLimited)) },
		// A wait, as after a 429, can outlast the lease, and all who took it over would then send together.
		Send: func(callctx.Attempt) (func(callctx.Result), error) {
			if !lease.Renew(ctx) {
				return nil, errLeaseLost
			}
			return nil, nil
		},
	}), Request{
		Method: http.MethodPost, Path: tokenPath, wantsJSON: true,
		Body: BytesBody(jsonType, body), Repeat: RepeatAlways, Decode: g.decode,
	})
	call.exchange = true
	if err = call.do(nil); err == nil {
		return lease.Store(ctx, g.token, g.lifetime), nil
	}
	if o := call.last; o.locked() || o.status()/100 == 4 && !o.rateLimited() {
		s.lockOut(ctx, o.api)
	}
	return nil, err
}

func tokenEvent(t *vault.Token, err error) TokenEvent {
	if err != nil {
		return TokenEvent{Err: err}
	}
	return TokenEvent{Lifetime: t.Lifetime}
}

// A grant is the exchange's answer.
type grant struct {
	token    string
	lifetime time.Duration
}

// decode's errors quote none of the answer.
func (g *grant) decode(r *Response) error {
	var answer struct {
		Token     string          `json:"token"`
		ExpiresIn json.RawMessage `json:"expires_in"`
	}
	if json.Unmarshal(r.Body, &answer) != nil || answer.Token == "" || !route.IsHeaderValue(answer.Token) {
		return errors.New(`the answer is not JSON with a usable "token"`)
	}
	g.token, g.lifetime = answer.Token, defaultLifetime
	if d, _ := parseSeconds(string(answer.ExpiresIn)); d > 0 {
		g.lifetime = min(d, longestBelieved)
	}
	return nil
}

// lockOut puts off exchanges after a refusal. Assumption: a lockout that names no
// wait deserves the same rest as a rejection.
func (s *tokenSource) lockOut(ctx context.Context, e *APIError) {
	wait, told := e.RetryAfter, e.Code == CodeKeyLocked && e.RetryAfter > 0
	if !told || wait > longestBelieved {
		wait = min(wait, pace.MaxPause)
	}
	s.vault.LockOut(ctx, vault.Refusal{Status: e.StatusCode, Code: e.Code, Message: e.Message}, wait, !told)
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
