package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/internal/vault"
	"github.com/harborkit/harborkit/internal/wire"
)

const (
	refreshMargin   = time.Minute      // a token is renewed from this long before it expires
	transitMargin   = 5 * time.Second  // and not sent from this long before, so that it arrives alive
	refreshGrace    = 2 * time.Second  // callers that hold a valid token wait this long for a new one
	refreshCooldown = 10 * time.Second // between early refreshes that fail
	refreshTimeout  = 5 * time.Minute  // bounds an exchange, with its waits and retries
)

const (
	tokenPath   = "/v1/token"
	tokenBucket = "token"

	defaultLifetime = 15 * time.Minute
	longestBelieved = 24 * time.Hour // of a token's lifetime, and of a lockout
)

var errLeaseLost = errors.New("another process has taken over the exchange")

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
	replaced chan struct{} // closed when another wait begins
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
		ranOut := !valid(old) && !s.retryAt.IsZero()
		s.refresh = s.launch(ctx, ranOut)
	}
	r := s.refresh
	s.mu.Unlock()

	if valid(old) { // The refresh is early, so the caller waits a little and then goes on with either token.
		grace := min(refreshGrace-time.Since(r.start), longestWait(ctx, 2*refreshGrace)/2)
		select {
		case <-r.done:
		case <-time.After(grace):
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
		start:  time.Now(),
		ranOut: ranOut,
		done:   make(chan struct{}),
		delay:  &delay{replaced: make(chan struct{})},
		err:    errors.New("the exchange's goroutine ended without a result"),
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
	s.refresh = nil
	s.retryAt = time.Time{}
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
	if !errors.Is(err, ErrUnauthorized) || errors.Is(err, errCoolingDown) {
		return t, err
	}
	next, failure := s.keys.ask(ctx, s.client)
	if failure != nil || next == k {
		return nil, err
	}
	return s.tokenOf(ctx, r, next)
}

// askForKey returns the present key. It retries a failure as a call does a 5xx.
func (s *tokenSource) askForKey(ctx context.Context, r *refresh) (*apiKey, error) {
	for failures := 0; ; failures++ {
		k, err := s.keys.ask(ctx, s.client)
		if err == nil {
			return k, nil
		}
		if failures < s.client.cfg.maxRetries {
			interrupted := s.sleep(ctx, r, s.client.cfg.backoff(failures), err)
			if interrupted == nil {
				continue
			}
		}
		s.emit(ctx, nil, err)
		return nil, err
	}
}

// tokenOf returns a fresh token of k: from the store, from the process that holds the
// lease, or from an exchange of its own.
func (s *tokenSource) tokenOf(ctx context.Context, r *refresh, k *apiKey) (*vault.Token, error) {
	for {
		var lease *vault.Lease
		var err error
		old := k.vault.Current()
		switch {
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
		if lease == nil { // Another process has stored a token, or a cooldown has ended.
			continue
		}
		t, err := s.exchange(ctx, r, k, lease)
		if !errors.Is(err, errLeaseLost) {
			s.emit(ctx, t, err)
			return t, err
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
	r.cancel()
	if s.client.emitting.Load() == 0 {
		<-r.done
	}
}

// exchange buys a token with POST /v1/token, which is safe to repeat, and ends the lease.
func (s *tokenSource) exchange(ctx context.Context, r *refresh, k *apiKey, lease *vault.Lease) (*vault.Token, error) {
	defer lease.Release(ctx)
	body, err := json.Marshal(map[string]string{"key_id": k.id, "key_secret": k.secret()})
	if err != nil {
		return nil, err
	}
	var g grant
	req := Request{
		Method:    http.MethodPost,
		Path:      tokenPath,
		Body:      BytesBody(jsonType, body),
		Repeat:    RepeatAlways,
		Decode:    g.decode,
		wantsJSON: true,
	}
	call := s.client.newCall(callctx.WithHooks(ctx, s.exchangeHooks(ctx, r, lease)), req)
	call.exchange = true
	if err := call.do(nil); err != nil {
		return nil, coolDown(ctx, k.vault, call.last, err)
	}
	if trial := callctx.TrialOf(ctx); trial != nil {
		trial.ExpiresIn.Store(&g.expiresIn)
	}
	return lease.Store(ctx, g.token, g.lifetime), nil
}

// exchangeHooks tell those who await r of the exchange's waits, and renew the lease before
// each attempt. A wait, as after a 429, can outlast the lease, and all who took it over
// would then send together.
func (s *tokenSource) exchangeHooks(ctx context.Context, r *refresh, lease *vault.Lease) callctx.Hooks {
	return callctx.Hooks{
		Wait: func(w callctx.Wait) {
			s.announce(r, w.Duration, WaitReason(w.Reason), cmp.Or(w.Cause, ErrRateLimited))
		},
		Send: func(callctx.Attempt) (func(callctx.Result), error) {
			renewed := lease.Renew(ctx)
			if !renewed {
				return nil, errLeaseLost
			}
			return nil, nil
		},
	}
}

// emit tells the client's listeners of a new token, or of why there is none.
func (s *tokenSource) emit(ctx context.Context, t *vault.Token, err error) {
	e := TokenEvent{Workspace: s.client.workspace, Err: err}
	if err == nil {
		e.Lifetime = t.Lifetime
	}
	s.client.emit(ctx, e)
}

// coolDown puts off a key's exchanges if the last one was refused. It returns that
// exchange's error, with a note if the cooldown is long.
func coolDown(ctx context.Context, v *vault.Vault, o outcome, err error) error {
	refused := o.locked() || o.status()/100 == 4 && !o.rateLimited()
	if !refused {
		return err
	}
	// A web page is a gateway's, and must not put a good key away for hours.
	rejected := o.api.Is(ErrUnauthorized) && !wire.IsWebPage(o.resp.Header, o.resp.Body)
	wait := lockOut(ctx, v, o.api, rejected)
	if rejected && wait > vault.FirstCooldown {
		return fmt.Errorf(`%w; this key is not tried again for %v, except by "harborkit doctor"`, err, roundWait(wait))
	}
	return err
}

// A grant is the exchange's response.
type grant struct {
	token     string
	lifetime  time.Duration
	expiresIn time.Duration // as given, or 0 if that is missing or unusable
}

// decode's errors quote none of the response.
func (g *grant) decode(r *Response) error {
	var body struct {
		Token     string          `json:"token"`
		ExpiresIn json.RawMessage `json:"expires_in"`
	}
	if json.Unmarshal(r.Body, &body) != nil || body.Token == "" || !route.IsHeaderValue(body.Token) {
		return errors.New(`the response is not JSON with a usable "token"`)
	}
	g.expiresIn, _ = parseSeconds(string(body.ExpiresIn))
	g.token = body.Token
	g.lifetime = min(cmp.Or(g.expiresIn, defaultLifetime), longestBelieved)
	return nil
}

// lockOut puts off a key's exchanges after a refusal, and returns for how long.
// Assumption: a lockout that names no wait lasts a minute, doubling.
func lockOut(ctx context.Context, v *vault.Vault, e *APIError, rejected bool) time.Duration {
	wait := e.RetryAfter
	cooldown := vault.Doubling
	switch {
	case rejected:
		cooldown = vault.Rejected
	case e.Code == CodeKeyLocked && wait > 0:
		cooldown = vault.AsTold
	}
	if cooldown != vault.AsTold || wait > longestBelieved {
		wait = min(wait, pace.MaxPause)
	}
	return v.LockOut(ctx, vault.Refusal{Status: e.StatusCode, Code: e.Code, Message: e.Message}, wait, cooldown)
}

// A keySource gives the key that buys tokens: a fixed one, or what a workspace's function returns.
type keySource struct {
	id     string
	secret secret

	workspace string
	fetch     func(context.Context) (id, secret string, err error)
}

func (s *keySource) get(ctx context.Context) (id, secret string, err error) {
	if s.fetch == nil {
		return s.id, s.secret(), nil
	}
	id, secret, err = s.fetch(ctx)
	id = strings.TrimSpace(id)
	secret = strings.TrimSpace(secret)
	if err == nil && (id == "" || secret == "") {
		err = errors.New("it returned an empty id or secret")
	}
	return id, secret, err
}

// A keyError is a failure of the key's function. It counts as an outage.
type keyError struct{ cause error }

func (e keyError) Error() string {
	return "the key function failed: " + plain.Short(e.cause.Error(), 1000)
}
func (e keyError) Unwrap() []error { return []error{ErrNetwork, e.cause} }

// An apiKey is a key, and the vault of its token and its cooldown.
type apiKey struct {
	id     string
	secret secret
	vault  *vault.Vault
}

// maxKeys is how many keys a client remembers. Replicas of a secret manager may disagree
// for a while, and a key that comes back must find its cooldown still in force.
const maxKeys = 8

// A keyring holds the keys that a client has been given, the latest first. Only a
// refresh changes it, and anyone may read it.
type keyring struct{ keys atomic.Pointer[[]*apiKey] }

func (r *keyring) all() []*apiKey {
	if keys := r.keys.Load(); keys != nil {
		return *keys
	}
	return nil
}

// ask gets c's present key from its source. The same key always gives the same pointer.
func (r *keyring) ask(ctx context.Context, c *Client) (*apiKey, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.timeout)
	defer cancel()
	id, secret, err := c.service.Credential.source.get(ctx)
	if err != nil {
		return nil, keyError{redactError(err, append(r.secrets(), secret))}
	}
	k := r.find(id, secret)
	if k == nil {
		v, err := vault.New(c.link, c.cfg.clock, shared.Digest(c.BaseURL(), id), secret)
		if err != nil {
			return nil, err
		}
		k = &apiKey{id: id, secret: hide(secret), vault: v}
	}
	r.putFirst(k)
	return k, nil
}

func (r *keyring) find(id, secret string) *apiKey {
	for _, k := range r.all() {
		if k.id == id && k.secret() == secret {
			return k
		}
	}
	return nil
}

// putFirst makes k the latest key, and forgets the oldest if there are too many.
func (r *keyring) putFirst(k *apiKey) {
	keys := []*apiKey{k}
	for _, other := range r.all() {
		if other != k && len(keys) < maxKeys {
			keys = append(keys, other)
		}
	}
	r.keys.Store(&keys)
}

// token returns the valid token of the latest key that has one, or nil. So an old key's
// token serves until the new key has bought one.
func (r *keyring) token() *vault.Token {
	for _, k := range r.all() {
		if t := k.vault.Current(); valid(t) {
			return t
		}
	}
	return nil
}

func (r *keyring) secrets() (secrets []string) {
	for _, k := range r.all() {
		secrets = append(secrets, k.secret())
	}
	return secrets
}
