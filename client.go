package harborkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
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

// A Client paces, authenticates and retries the calls to one service. It is safe
// for concurrent use. Make one and keep it: it holds the token and what is known
// of the budget.
type Client struct {
	service   Service
	cfg       config
	base      *url.URL
	identity  string
	workspace string       // its name in events, if it has one
	link      *shared.Link // nil without a store
	pacer     *pace.Pacer
	tokens    *tokenSource // nil if the credential is sent as it is
	wire      *wire.Transport

	emitting    *atomic.Int32          // events that are with a hook or the logger now
	lastFailure *atomic.Pointer[error] // of the service or the network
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
		service:     s,
		cfg:         cfg,
		base:        base,
		identity:    s.Credential.identity(base.String()),
		workspace:   cmp.Or(s.Credential.workspace(), cfg.budgetName),
		link:        shared.NewLink(cfg.store),
		wire:        &wire.Transport{Client: cfg.httpClient, Timeout: cfg.timeout, MaxBody: cfg.maxResponse, Reserve: callctx.Reserve},
		emitting:    new(atomic.Int32),
		lastFailure: new(atomic.Pointer[error]),
	}
	c.pacer = c.newPacer()
	if s.Credential.source != nil {
		c.tokens = &tokenSource{client: c}
	}
	return c, nil
}

// BaseURL returns the service's address, without a trailing slash.
func (c *Client) BaseURL() string { return c.base.String() }

// Identity is a digest of the base URL and the key, or the workspace's name given to
// [NewLinkHarborFromFunc], for telling whose work a journal records. It reveals no
// secret, and is the same in every release.
func (c *Client) Identity() string { return c.identity }

// BudgetName returns the name from [WithBudgetName], or that of the workspace, or "".
func (c *Client) BudgetName() string { return c.workspace }

// String names the service and its address.
func (c *Client) String() string { return c.service.Name + " client of " + c.BaseURL() }

// self is promoted to whatever embeds a client, so that a [Collection] can find its settings.
func (c *Client) self() *Client { return c }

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
// a 2xx into out, unless that is nil or the response has no body by definition (HEAD,
// 204 and 205). A 2xx that is an HTML page gives [ErrBadResponse], as it may be a
// gateway's. A number decoded into an interface is a [json.Number], with every digit.
//
// A [json.RawMessage], a []byte or an [io.Reader] of up to 32 MiB must hold JSON,
// and is sent as it is. So is a [Body], whatever it holds. Any other value is encoded
// by [json.Marshal], or refused if that would not send what it holds.
//
// The path is below the base URL and already escaped; put text from elsewhere
// into it with [PathParam] and [Query].
//
// A POST or a PATCH that may have been applied is not sent again, and gives
// [ErrOutcomeUnknown]. [Client.Send] has the retry rules.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	cfg := callConfig{req: Request{Method: method, Path: path, wantsJSON: true}}
	invalid := cfg.build(in, out, opts)
	call := c.newCall(ctx, cfg.req)
	err := call.do(invalid)
	if cfg.capture != nil {
		*cfg.capture = *cmp.Or(call.last.resp, &Response{})
		cfg.capture.Header = redactHeader(cfg.capture.Header, call.secrets()) // Headers end up in logs.
	}
	return err
}

// Send makes one call with any kind of body, and returns its 2xx response, whatever
// that holds. For JSON or a [Form], [Client.Do] is shorter.
//
// Every call is retried by these rules, within [WithMaxRetries] and its [Repeat]:
//
//   - A 429 waits for Retry-After, or else the body's retry_after_sec or retryAfter,
//     and pauses its bucket for up to 65 minutes. If it names no wait, that is 5 s (60
//     s at FreeFileTools), doubling.
//   - A 5xx backs off, or waits for Retry-After if that is longer. A lost or cut-off
//     response backs off too. Either may follow a write, so a request that is not
//     safe to repeat ends with [ErrOutcomeUnknown] instead.
//   - A 401 to a token gets a new one and one more attempt, and another if that token
//     came from the [Store].
//   - Any other 4xx, a proxy's 407, api_key_locked under any status, a bad certificate
//     and a 3xx are final. Redirects are not followed. A write that gets a 301, 307 or
//     308 was not applied, and one that gets another may have been.
//
// When retries run out, the error is the last attempt's. If that had no effect and an
// earlier one may have been applied, it also matches ErrOutcomeUnknown; but a DELETE
// that then gets a 404 has succeeded, and its response is a 204.
//
// A write that is not safe to repeat is not sent once its waits have left it under
// two round trips before its deadline. It gives [ErrWaitTooLong].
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
	client   *Client
	ctx      context.Context
	req      Request
	hooks    callctx.Chain // those of its context, which include its observers
	exchange bool          // it asks for a token, so it carries none
	probing  bool          // it asks whether the service is up, once
	turn     *turn         // that its context has from AwaitPermit, if any
	start    time.Time

	// Of the latest attempt:
	attempt   Attempt
	permit    *pace.Permit
	token     *vault.Token
	beginDone hookResult
	sendDone  hookResult
	sentAt    time.Time
	last      outcome

	counts       counts
	attempts     int  // that have ended
	maybeApplied bool // one of those may have been
	waited       time.Duration
	waitingAt    time.Time // when the present wait began, if there is one
}

// A hookResult tells the hooks that have let an attempt through what became of it. It is nil if none is waiting.
type hookResult func(callctx.Result)

// tell calls h, unless it is nil, and makes it nil.
func (h *hookResult) tell(r callctx.Result) {
	if done := *h; done != nil {
		*h = nil
		done(r)
	}
}

func (c *Client) newCall(ctx context.Context, req Request) *call {
	req.Method = cmp.Or(strings.ToUpper(req.Method), http.MethodGet)
	turn, _ := ctx.Value(turnKey{c}).(*turn)
	return &call{
		client: c,
		ctx:    ctx,
		req:    req,
		hooks:  callctx.HooksOf(ctx),
		turn:   turn,
		start:  time.Now(),
		attempt: Attempt{
			Method:     req.Method,
			Path:       route.WithoutQuery(req.Path), // Until it is resolved.
			Repeatable: req.Repeat == RepeatAlways,
			Workspace:  c.workspace,
		},
	}
}

// HTTPClient returns an [http.Client] whose requests are paced, authenticated and
// retried like those of [Client.Do], for code that wants one, such as a generated
// client. The options apply to every request; [PathParam], [Omit] and [CaptureResponse],
// which are about one, are refused.
//
//   - A request's context carries its deadline, [Priority] and observers. A Timeout
//     on the http.Client would include the waits for budget.
//   - The client's credential replaces the request's. A URL of another origin than
//     [Client.BaseURL] gives [ErrInvalidRequest], and is not sent.
//   - The request's Body is held in memory for resending. One over 32 MiB needs a
//     GetBody that gives the same bytes, or it gives [ErrTooLarge], and is not sent.
//   - When retries are over, the last response is returned, whatever its status.
//     Redirects are not followed. A failed token exchange, a lost response, a
//     permit that is too far off, and a refusal after an attempt that may have been
//     applied are errors, as they are from Do.
//   - A response is decompressed, and any echo of the secret or the token in it is
//     redacted. If the body of a non-2xx was cut off or is over 1 MiB, reading it fails.
func (c *Client) HTTPClient(opts ...CallOption) *http.Client {
	return &http.Client{
		Transport:     &transport{c, slices.Clone(opts)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// emit passes e to the client's hooks and its logger, after any news of the store.
func (c *Client) emit(ctx context.Context, e Event) {
	c.emitStoreChanges(ctx)
	c.emitting.Add(1)
	defer c.emitting.Add(-1)
	for _, hook := range c.cfg.hooks {
		hook(ctx, e)
	}
	if c.cfg.logger == nil {
		return
	}
	level, msg, attrs := e.record()
	attrs = append(attrs, slog.String("service", c.service.Name))
	if c.workspace != "" {
		attrs = append(attrs, slog.String("workspace", c.workspace))
	}
	c.cfg.logger.LogAttrs(ctx, level, msg, attrs...)
}

// emitStoreChanges reports that trouble with the store has begun or ended, if it has.
func (c *Client) emitStoreChanges(ctx context.Context) {
	for _, err := range c.link.Changes() {
		c.emit(ctx, StoreEvent{err, c.workspace})
	}
}

// do checks the request, unless it is known to be invalid, makes attempts until
// one is final, and tells the listeners what the call cost.
func (c *call) do(invalid error) error {
	u, err := c.req.resolve(c.client.base)
	err = cmp.Or(invalid, err)
	if err != nil {
		err = fmt.Errorf("%s: %w: %w", plain.Short(c.attempt.Method+" "+c.attempt.Path, 100), ErrInvalidRequest, err)
		c.attempt.Path = ""
	} else {
		c.attempt.Path = cmp.Or(u.EscapedPath(), "/")
		err = c.run(u)
	}
	if !c.exchange && c.hasListeners() {
		c.emit(CallEvent{
			Method:     c.req.Method,
			Route:      c.route(),
			StatusCode: c.last.status(),
			Attempts:   c.attempts,
			Waited:     c.waited,
			Duration:   time.Since(c.start),
			Remaining:  c.client.Remaining(),
			Err:        err,
			Workspace:  c.client.workspace,
		})
	}
	return err
}

// run makes the attempts.
func (c *call) run(u *url.URL) error {
	defer func() { c.permit.Release(c.ctx) }()                                  // Unless it was reported; after a panic too.
	defer c.tellHooks(callctx.Result{Sent: true, Effect: callctx.MaybeApplied}) // Only if the transport has panicked.
	req := &http.Request{
		Method: c.req.Method, URL: u, Host: u.Host, ContentLength: c.req.Body.Length,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	c.waitingAt = time.Now()
	err := retry(c.client.wire, req.WithContext(c.ctx), c.prepare, c.conclude)
	c.endWait()
	if errors.Is(err, errSleepCut) {
		err = c.last.before(c.interrupted())
	}
	c.noteDeadline(err)
	if err != nil && c.maybeApplied && c.last.effect == callctx.NotApplied {
		return unknownError{fmt.Errorf("%w, and then: %w", callctx.ErrEarlierAttempt, err)}
	}
	return err
}

// prepare readies req for the next attempt.
func (c *call) prepare(req *http.Request) error {
	c.attempt.Number++
	err := c.admit()
	if err == nil {
		err = c.openBody(req)
	}
	if err != nil {
		c.permit.Release(c.ctx)
		c.tellHooks(callctx.Result{})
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

func (c *call) openBody(req *http.Request) error {
	if c.req.Body.Length == 0 {
		return nil
	}
	body, err := c.req.Body.Open()
	if err != nil {
		return c.wrap(unreadable(err))
	}
	req.Body = body
	return nil
}

// admit gets a permit and a token, and then asks the hooks. The wait for the token or for
// a hook can outlast the permit's window, or meet a 429's pause. Then it starts again.
func (c *call) admit() error {
	waitedBefore := c.waited
	for {
		if err := c.acquire(); err != nil {
			return err
		}
		if c.permit.Stale() {
			c.permit.Release(c.ctx)
			continue
		}
		c.endWait()
		if err := c.askHooks(c.waited - waitedBefore); err != nil {
			return c.wrap(err)
		}
		if by, bounded := c.sendBy(); bounded && time.Now().After(by) {
			return c.tooLate()
		}
		if !c.permit.Stale() {
			return nil
		}

		c.permit.Release(c.ctx)
		c.sendDone.tell(callctx.Result{})
		waitedBefore = c.waited
		c.waitingAt = time.Now()
	}
}

// endWait adds the present wait, if there is one, to the call's total.
func (c *call) endWait() {
	if !c.waitingAt.IsZero() {
		c.waited += time.Since(c.waitingAt)
		c.waitingAt = time.Time{}
	}
}

// askHooks runs the hooks' Begin, unless that has let this attempt through already, and then their Send.
func (c *call) askHooks(waited time.Duration) (err error) {
	a := callctx.Attempt{
		Method:     c.attempt.Method,
		Path:       c.attempt.Path,
		Workspace:  c.attempt.Workspace,
		Number:     c.attempt.Number,
		Write:      c.req.isWrite(),
		Repeatable: c.req.repeatable(),
		Declared:   c.attempt.Repeatable,
		Waited:     waited,
	}
	if c.beginDone == nil {
		c.beginDone, err = c.hooks.Begin(a)
		if err != nil {
			return err
		}
	}
	c.sendDone, err = c.hooks.Send(a)
	return err
}

// tellHooks ends the attempt, for the hooks that have let it through.
func (c *call) tellHooks(r callctx.Result) {
	c.sendDone.tell(r)
	c.beginDone.tell(r)
}

// acquire gets a permit and then a token, in that order because the wait for a
// permit can outlast a token. In an outage it probes until the service is up.
func (c *call) acquire() error {
	for {
		if err := c.getPermit(); err != nil {
			return err
		}
		err := c.getToken()
		switch {
		case isOutage(err):
			c.client.lastFailure.Store(new(err))
			c.permit.Report(c.ctx, pace.Response{Failed: true})
			if c.turn == nil || c.probing { // Only the item of a job waits for the exchange to come back.
				return err
			}
		case err == nil && c.mustProbe():
			c.probe()
		default:
			return err
		}
	}
}

func (c *call) getToken() (err error) {
	if c.client.tokens == nil || c.exchange {
		return nil
	}
	onWait := func(why WaitReason, d time.Duration) { c.announce(WaitEvent{c.attempt, why, d}) }
	c.token, err = c.client.tokens.Token(c.ctx, onWait)
	if err != nil {
		return c.wrap(err)
	}
	return nil
}

// conclude reports an attempt to the pacer, the token source and the listeners,
// and decides what follows.
func (c *call) conclude(resp *http.Response, err error) decision {
	endedAt := c.client.cfg.clock.Now()
	o := c.read(resp, err)
	rules := c.rules()
	if o.rateLimited() && !o.api.waitGiven {
		o.api.RetryAfter = rules.guess(max(c.counts.guesses, c.permit.Guesses))
	}
	c.attempts++

	if isOutage(o.err) {
		c.client.lastFailure.Store(new(o.err))
	}
	c.permit.Report(c.ctx, pacerReport(&c.client.service, o, c.sentAt, endedAt))
	if c.token != nil && o.api != nil {
		c.client.tokens.Report(c.ctx, c.token, o.api)
	}
	c.record(o)
	c.emit(AttemptEvent{c.attempt, o.status(), endedAt.Sub(c.sentAt), o.err})

	d, counts := decide(c.last, c.counts, rules)
	c.counts = counts
	if d.retry {
		c.beginRetry(d)
	}
	return d
}

// record makes o the call's last outcome, and tells the hooks what effect it had.
func (c *call) record(o outcome) {
	if c.maybeApplied && c.req.Method == http.MethodDelete && o.status() == http.StatusNotFound {
		o = deleted(o.resp) // An earlier attempt removed it.
	}
	refused := o.refused(c.req.Repeat)
	if c.req.isWrite() && !refused {
		o.effect = o.writeEffect()
		c.maybeApplied = true
	}
	c.last = o
	c.tellHooks(callctx.Result{Sent: true, Refused: refused, Effect: o.effect, Err: o.err, Status: o.status(), Header: o.header()})
}

// beginRetry tells the listeners that another attempt follows, and of the wait before it.
func (c *call) beginRetry(d decision) {
	c.emit(RetryEvent{c.attempt, d.wait, c.last.err})
	if d.wait > 0 {
		next := c.attempt
		next.Number++
		c.beginWait(WaitEvent{next, d.reason, d.wait})
	}
	c.waitingAt = time.Now()
}

// read turns what came back into an outcome.
func (c *call) read(resp *http.Response, err error) outcome {
	o := outcome{token: c.token}
	body, failure := wire.Read(resp, err)
	if resp != nil {
		o.resp = &Response{resp.StatusCode, resp.Header, body}
		o.cut = failure
		o.uncompressed = resp.Uncompressed
	}
	switch {
	case resp == nil:
		o.err = c.wrap(redactError(o.failed(failure), c.secrets()))
	case resp.StatusCode/100 != 2: // The status decides, however much of the body came.
		o.resp.redact(c.secrets())
		o.fail(c.name(parseAPIError(o.resp)))
		o.api.hide(c.req.Body.secrets())
	default:
		unusable := o.decode(&c.req)
		if unusable == nil {
			return o
		}
		o.resp.redact(c.secrets())
		o.fail(c.name(&APIError{StatusCode: resp.StatusCode, Header: o.resp.Header, cause: redactError(unusable, c.secrets())}))
	}
	if c.ctx.Err() != nil {
		o.interrupted = c.interrupted()
	}
	return o
}

// rules returns the call's retry rules as they stand now.
func (c *call) rules() rules {
	retries := c.client.cfg.retryConfig
	if c.probing {
		retries.maxRetries = 0
	}
	return rules{
		retryConfig: retries,
		repeatable:  c.req.repeatable(),
		fallback:    c.client.service.FallbackWait,
		window:      c.client.service.Window.kind.Length(),
		longestWait: longestWait(c.ctx, c.client.cfg.maxWait),
	}
}

// secrets returns what the latest attempt must not let into an error.
func (c *call) secrets() []string {
	secrets := []string{c.client.service.Credential.secret()}
	if c.client.tokens != nil {
		secrets = c.client.tokens.keys.secrets()
	}
	if c.token != nil {
		secrets = append(secrets, c.token.Value())
	}
	return secrets
}

// hasListeners reports whether anyone would get the call's events.
func (c *call) hasListeners() bool {
	return c.hooks.WantsEvents() || len(c.client.cfg.hooks) > 0 || c.client.cfg.logger != nil
}

// emit passes e to the call's observers and to the client's listeners.
func (c *call) emit(e Event) {
	c.hooks.Event(e)
	c.client.emit(c.ctx, e)
}

// announce tells those who follow this call of a wait.
func (c *call) announce(e WaitEvent) {
	c.hooks.Event(e)
	c.hooks.Wait(callctx.Wait{Reason: string(e.Reason), Duration: e.Duration, Cause: c.last.err})
}

// beginWait announces a wait, and tells the client's listeners too.
func (c *call) beginWait(e WaitEvent) {
	c.announce(e)
	c.client.emit(c.ctx, e)
}

// route is [CallEvent.Route].
func (c *call) route() string {
	if c.req.template != "" {
		return route.Template(c.client.base, c.req.template)
	}
	return route.Label(c.attempt.Path)
}

// wrap names the call in err.
func (c *call) wrap(err error) error {
	if c.attempt.Method == "" { // It only waits for a permit.
		return err
	}
	return fmt.Errorf("%s: %w", plain.Short(c.attempt.Method+" "+c.attempt.Path, 300), err)
}

// name names the call in e.
func (c *call) name(e *APIError) *APIError {
	e.Method = c.attempt.Method
	e.Path = c.attempt.Path
	e.exchange = c.exchange
	return e
}

// interrupted is the error of a call whose context has ended.
func (c *call) interrupted() error { return c.wrap(callctx.Err(c.ctx)) }
