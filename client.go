package harborkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/ctxerr"
	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/pace/window"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/priority"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/internal/vault"
	"github.com/harborkit/harborkit/internal/wire"
)

// A Client paces, authenticates and retries the calls to one service. It is safe
// for concurrent use. Make one and keep it: it holds the token and what is known
// of the budget.
type Client struct {
	service  Service
	cfg      config
	base     *url.URL
	identity string
	link     *shared.Link // nil without a store
	pacer    *pace.Pacer
	tokens   *tokenSource // nil if the credential is sent as it is
	wire     *wire.Transport
}

// NewClient returns a client of a service. It does no I/O.
func NewClient(s Service, opts ...Option) (*Client, error) {
	s.Name = cmp.Or(s.Name, "harborkit")
	c, err := newClient(s, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	return c, nil
}

func newClient(s Service, opts []Option) (*Client, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	s.FallbackWait = cmp.Or(s.FallbackWait, 5*time.Second)
	cfg, err := newConfig(s, opts)
	if err != nil {
		return nil, err
	}
	base, err := route.ParseBase(cfg.baseURL)
	if err != nil {
		return nil, fmt.Errorf("bad base URL: %w", err)
	}
	c := &Client{
		service: s, cfg: cfg, base: base, link: shared.NewLink(cfg.store),
		identity: shared.Digest(base.String(), s.Credential.name()),
		wire:     &wire.Transport{Client: cfg.httpClient, Timeout: cfg.timeout, MaxBody: cfg.maxResponse},
	}
	c.pacer = c.newPacer()
	if s.Credential.pair != nil {
		c.tokens, err = c.newTokenSource()
	}
	return c, err
}

// BaseURL returns the service's address, without a trailing slash.
func (c *Client) BaseURL() string { return c.base.String() }

// Identity is a digest of the base URL and the key, for telling whose work a
// journal records. It reveals no secret, and is the same in every release.
func (c *Client) Identity() string { return c.identity }

// String names the service and its address.
func (c *Client) String() string { return c.service.Name + " client of " + c.BaseURL() }

// Close stops a token exchange that is under way, failing the calls that wait for
// it, and closes idle connections, unless they belong to [WithHTTPClient]'s
// client. It is optional, and the client remains usable.
func (c *Client) Close() {
	if c.tokens != nil {
		c.tokens.stop()
	}
	c.wire.Close()
}

// Do makes a JSON call to any route: it sends in, unless that is nil, and decodes
// a 2xx into out, unless that is nil or the answer has no body by definition (HEAD,
// 204 and 205). A [encoding/json.RawMessage] is sent exactly as it is. A 2xx that
// is an HTML page gives [ErrBadResponse], as it may be a gateway's.
//
// The path is below the base URL and already escaped; put text from elsewhere
// into it with [PathParam] and [Query].
//
// A 429 and a 5xx are retried for every method. A lost answer is retried only for
// an idempotent one, and otherwise gives [ErrOutcomeUnknown], as an HTML page
// then does too. [AtMostOnce] and [Repeatable] change that.
//
// Decoding is that of [json.Unmarshal], so a number in an interface becomes a
// float64, which rounds ids above 2^53. Use an int64, a [json.Number] or a
// [json.RawMessage] for those.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	cfg := callConfig{req: Request{Method: method, Path: path, wantsJSON: true}}
	invalid := cfg.build(in, out, opts)
	call := c.newCall(ctx, cfg.req)
	err := call.do(invalid)
	if cfg.capture != nil {
		*cfg.capture = *cmp.Or(call.last.resp, &Response{})
	}
	return err
}

// Send makes one call with any kind of body, and returns its 2xx answer, whatever
// that holds. For JSON, [Client.Do] is shorter.
//
// Every call is retried by these rules, within [WithMaxRetries] and its [Repeat]:
//
//   - A 429 waits for Retry-After, or else the body's retry_after_sec or retryAfter,
//     and pauses its bucket for up to 65 minutes. If it names no wait, that is 5 s (60
//     s at FreeFileTools), doubling.
//   - A 5xx backs off, or waits for Retry-After if that is longer. A lost or cut-off
//     answer backs off too.
//   - A 401 to a token gets a new one and one more attempt, and another if that token
//     came from the [Store].
//   - Any other 4xx, a proxy's 407, api_key_locked under any status, a bad certificate
//     and a 3xx are final. Redirects are not followed.
//
// When retries run out, the error is the last attempt's.
func (c *Client) Send(ctx context.Context, req Request) (*Response, error) {
	call := c.newCall(ctx, req)
	if err := call.do(nil); err != nil {
		return nil, err
	}
	return call.last.resp, nil
}

// A call is one request and its retries. Each attempt takes the same steps:
//
//	permit -> token -> send -> report the headers -> decide
//
// [call.prepare] takes the first two, go-retryablehttp sends, and [call.conclude]
// takes the last two.
type call struct {
	client    *Client
	ctx       context.Context
	req       Request
	observers observers
	exchange  bool // it asks for a token, so it carries none

	// Of the latest attempt:
	attempt Attempt
	permit  *pace.Permit
	token   *vault.Token
	sentAt  time.Time
	last    outcome

	counts    counts
	attempts  int // that have ended
	waited    time.Duration
	waitingAt time.Time // when the present wait began
}

func (c *Client) newCall(ctx context.Context, req Request) *call {
	req.Method = cmp.Or(strings.ToUpper(req.Method), http.MethodGet)
	path, _, _ := strings.Cut(req.Path, "?") // Until it is resolved.
	return &call{
		client: c, ctx: ctx, req: req, observers: observersOf(ctx),
		attempt: Attempt{Method: req.Method, Path: path, Repeatable: req.Repeat == RepeatAlways},
	}
}

// do checks the request, unless it is known to be invalid, makes attempts until
// one is final, and tells the listeners what the call cost.
func (c *call) do(invalid error) (err error) {
	start := time.Now()
	u, err := c.req.resolve(c.client.base)
	if err = cmp.Or(invalid, err); err != nil {
		err = fmt.Errorf("%s: %w: %w", plain.Short(c.attempt.Method+" "+c.attempt.Path, 100), ErrInvalidRequest, err)
		c.attempt.Path = ""
	} else {
		c.attempt.Path = cmp.Or(u.EscapedPath(), "/")
		err = c.run(u)
	}
	if !c.exchange && c.heard() {
		c.emit(CallEvent{
			Method: c.req.Method, Route: c.route(), StatusCode: c.last.status(), Attempts: c.attempts,
			Waited: c.waited, Duration: time.Since(start), Remaining: c.client.Remaining(), Err: err,
		})
	}
	return err
}

// run makes the attempts.
func (c *call) run(u *url.URL) error {
	defer func() { c.permit.Release(c.ctx) }() // Unless it was reported; after a panic too.
	req := &http.Request{
		Method: c.req.Method, URL: u, Host: u.Host, ContentLength: c.req.Body.Length,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	c.waitingAt = time.Now()
	err := retry(c.client.wire, req.WithContext(c.ctx), c.prepare, c.conclude)
	if !c.waitingAt.IsZero() {
		c.waited += time.Since(c.waitingAt)
	}
	if errors.Is(err, errSleepCut) {
		return c.last.before(c.interrupted())
	}
	return err
}

// prepare readies req for the next attempt.
func (c *call) prepare(req *http.Request) error {
	c.attempt.Number++
	if err := c.acquire(); err != nil {
		return c.last.before(err)
	}
	if err := c.observers.beforeSend(c.attempt); err != nil {
		return c.last.before(c.wrap(err))
	}
	var err error
	if c.permit.Expired() { // An observer has outlasted the window.
		c.waitingAt = time.Now()
		err = c.acquire()
	}
	if err == nil && c.req.Body.Length > 0 {
		if req.Body, err = c.req.Body.Open(); err != nil {
			err = c.wrap(unreadable(err))
		}
	}
	if err != nil {
		c.observers.notApplied(c.attempt)
		return c.last.before(err)
	}
	req.Header = c.req.header()
	if cred := c.client.service.Credential; c.token != nil {
		req.Header.Set(cred.header, cred.prefix+c.token.Value())
	} else if cred.key != nil {
		req.Header.Set(cred.header, cred.prefix+cred.key())
	}
	c.sentAt = c.client.cfg.clock.Now()
	return nil
}

// acquire gets a permit and then a token, in that order because the wait for a
// permit can outlast a token.
func (c *call) acquire() (err error) {
	want := pace.Want{
		Route: c.req.Method + " " + route.Label(c.attempt.Path), MaxWait: c.client.cfg.maxWait,
		Background: priority.IsBackground(c.ctx),
	}
	if c.exchange { // Callers of either priority wait for it.
		want.Bucket, want.Background = tokenBucket, false
	}
	if c.last.status() == http.StatusTooManyRequests {
		want.Refused = c.permit
	}
	if c.heard() {
		want.OnWait = func(why window.Reason, d time.Duration) { c.emit(WaitEvent{c.attempt, waitReasons[why], d}) }
	}
	for {
		c.permit.Release(c.ctx)
		if c.permit, err = c.client.pacer.Acquire(c.ctx, want); err != nil {
			if refused, ok := errors.AsType[*pace.TooLongError](err); ok {
				return waitTooLong(refused.Wait, c.name(&APIError{Message: "not sent", RetryAfter: refused.Wait, cause: ErrRateLimited}))
			}
			return c.interrupted()
		}
		if c.client.tokens != nil && !c.exchange {
			onWait := func(why WaitReason, d time.Duration) { c.observers.event(WaitEvent{c.attempt, why, d}) }
			if c.token, err = c.client.tokens.Token(c.ctx, onWait); err != nil {
				return c.wrap(err)
			}
		}
		if !c.permit.Expired() && !c.permit.Paused() { // The token may have been long in coming.
			c.waited, c.waitingAt = c.waited+time.Since(c.waitingAt), time.Time{}
			return nil
		}
	}
}

// conclude reports an attempt to the pacer, the token source and the listeners,
// and decides what follows.
func (c *call) conclude(resp *http.Response, err error) decision {
	endedAt := c.client.cfg.clock.Now()
	o, rules := c.read(resp, err), c.rules()
	if o.rateLimited() && !o.api.waitGiven {
		o.api.RetryAfter = rules.guess(max(c.counts.guesses, c.permit.Guesses))
	}
	c.last = o
	c.attempts++

	c.permit.Report(c.ctx, c.client.service.answer(o, c.sentAt, endedAt))
	if c.token != nil && o.locked() {
		c.client.tokens.lockOut(c.ctx, o.api)
	} else if c.token != nil && o.status() == http.StatusUnauthorized {
		c.client.tokens.Reject(c.token)
	}
	if o.unsent || o.status()/100 == 4 {
		c.observers.notApplied(c.attempt)
	}
	c.emit(AttemptEvent{c.attempt, o.status(), endedAt.Sub(c.sentAt), o.err})

	var d decision
	if d, c.counts = decide(o, c.counts, rules); d.retry {
		c.emit(RetryEvent{c.attempt, d.wait, o.err})
		if next := c.attempt; d.wait > 0 {
			next.Number++
			c.emit(WaitEvent{next, d.reason, d.wait})
		}
		c.waitingAt = time.Now()
	}
	return d
}

// read turns what came back into an outcome.
func (c *call) read(resp *http.Response, err error) outcome {
	o := outcome{token: c.token}
	body, failure := wire.Read(resp, err)
	if resp != nil {
		o.resp, o.cut = &Response{resp.StatusCode, resp.Header, body}, failure
	}
	switch {
	case resp == nil:
		o.err = c.wrap(redactError(o.failed(failure), c.secrets()))
	case resp.StatusCode/100 != 2: // The status decides, however much of the body came.
		o.resp.redact(c.secrets())
		o.api = c.name(parseAPIError(o.resp))
		o.err = o.api
	default:
		if err = o.decode(&c.req); err == nil {
			return o
		}
		o.resp.redact(c.secrets())
		o.api = c.name(&APIError{StatusCode: resp.StatusCode, Header: o.resp.Header, cause: redactError(err, c.secrets())})
		o.err = o.api
	}
	if c.ctx.Err() != nil {
		o.interrupted = c.interrupted()
	}
	return o
}

// rules returns the call's retry rules as they stand now.
func (c *call) rules() rules {
	s := &c.client.service
	return rules{
		retryConfig: c.client.cfg.retryConfig, method: c.req.Method, repeat: c.req.Repeat,
		fallback: s.FallbackWait, window: s.Window.kind.Length(), patience: patience(c.ctx, c.client.cfg.maxWait),
	}
}

// secrets returns what the latest attempt must not let into an error.
func (c *call) secrets() []string {
	secrets := []string{c.client.service.Credential.secret()}
	if c.token != nil {
		secrets = append(secrets, c.token.Value())
	}
	return secrets
}

// route is [CallEvent.Route].
func (c *call) route() string {
	if c.req.template != "" {
		return route.Template(c.client.base, c.req.template)
	}
	return route.Label(c.attempt.Path)
}

// heard reports whether anyone listens to the call's events.
func (c *call) heard() bool {
	return len(c.observers) > 0 || c.client.cfg.hook != nil || c.client.cfg.logger != nil
}

// emit passes e to the call's observers and to the client's listeners.
func (c *call) emit(e Event) {
	c.observers.event(e)
	c.client.emit(c.ctx, e)
}

// wrap names the call in err.
func (c *call) wrap(err error) error {
	return fmt.Errorf("%s: %w", plain.Short(c.attempt.Method+" "+c.attempt.Path, 300), err)
}

// name names the call in e.
func (c *call) name(e *APIError) *APIError {
	e.Method, e.Path, e.exchange = c.attempt.Method, c.attempt.Path, c.exchange
	return e
}

// interrupted is the error of a call whose context has ended.
func (c *call) interrupted() error { return c.wrap(ctxerr.Of(c.ctx)) }
