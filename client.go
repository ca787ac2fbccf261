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
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/shared"
)

// A Client paces, authenticates and retries the calls to one service. It is safe
// for concurrent use. Make one and keep it: it holds the token and what is known
// of the budget.
type Client struct {
	service   Service
	cfg       config
	base      *url.URL
	identity  string
	transport *http.Transport // used unless the user gave a client
	pacer     *pacer
	tokens    *tokenSource // nil if the credential is sent as it is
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
	cfg, err := newConfig(s.BaseURL, opts)
	if err != nil {
		return nil, err
	}
	if limit := s.Window.limit; limit > 0 && cfg.reserve >= limit {
		return nil, fmt.Errorf("WithReserve: %d leaves nothing of the limit of %d", cfg.reserve, limit)
	}
	base, err := route.ParseBase(cfg.baseURL)
	if err != nil {
		return nil, fmt.Errorf("bad base URL: %w", err)
	}

	c := &Client{service: s, cfg: cfg, base: base, transport: newTransport()}
	c.identity = digest(base.String(), cmp.Or(s.Credential.keyID, s.Credential.secret()))
	link := shared.NewLink(cfg.store, func(ctx context.Context, err error) { c.emit(ctx, StoreEvent{err}) })
	c.pacer = newPacer(c, link)
	if s.Credential.keyID != "" {
		c.tokens, err = newTokenSource(c, link)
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
	c.transport.CloseIdleConnections()
}

// Send makes one call with any kind of body, and returns its 2xx answer. It is
// the path of every request: each attempt waits for a turn, gets the token, is
// sent under a timeout, reports the answer's headers, and decides whether another
// follows. For JSON, [Client.Do] is shorter.
func (c *Client) Send(ctx context.Context, req Request) (*Response, error) {
	call, err := c.newCall(ctx, req)
	if err != nil {
		return nil, err
	}
	return call.run()
}

// A call is one Send, from start to end.
type call struct {
	client    *Client
	ctx       context.Context
	req       Request
	url       *url.URL
	observers observers
	exchange  bool // it asks for a token, so it carries none

	// Of the latest attempt:
	attempt Attempt
	turn    turn
	token   *token
	outcome outcome

	retries retries
	err     error // set when the call has failed
}

func (c *Client) newCall(ctx context.Context, req Request) (*call, error) {
	req.Method = cmp.Or(strings.ToUpper(req.Method), http.MethodGet)
	u, err := route.Resolve(c.base, req.Path, req.Query)
	switch {
	case err != nil:
	case !route.IsToken(req.Method):
		err = errors.New("that is not an HTTP method")
	case req.Body.Length < 0 || req.Body.Length > 0 && req.Body.Open == nil:
		err = errors.New("the body needs its length and an Open function")
	default:
		err = route.CheckHeader(req.Header)
	}
	if err != nil {
		return nil, invalidRequest(req, err)
	}
	return &call{
		client: c, ctx: ctx, req: req, url: u, observers: observersOf(ctx),
		attempt: Attempt{Method: req.Method, Path: cmp.Or(u.EscapedPath(), "/"), Repeatable: req.Repeat == RepeatAlways},
	}, nil
}

func invalidRequest(req Request, cause error) error {
	path, _, _ := strings.Cut(req.Path, "?")
	return fmt.Errorf("%s: %w: %w", plain.Short(req.Method+" "+path, 100), ErrInvalidRequest, cause)
}

// prepare readies the next attempt: a turn, then a token, then the
// observers' leave. When it returns nil, the turn must be reported.
func (c *call) prepare() error {
	c.attempt.Number++
	for {
		var err error
		if c.turn, err = c.client.pacer.wait(c); err != nil {
			return err
		}
		if c.client.tokens != nil && !c.exchange {
			c.token, err = c.client.tokens.get(c)
		}
		if err == nil && !c.turn.lapsed() {
			if err = c.observers.beforeSend(c.attempt); err == nil {
				return nil
			}
			err = c.wrap(err)
		}
		c.turn.giveBack(c.ctx)
		if err != nil {
			return err
		}
	}
}

// wrap names the call in err.
func (c *call) wrap(err error) error {
	return fmt.Errorf("%s: %w", plain.Short(c.attempt.Method+" "+c.attempt.Path, 300), err)
}

// apiError names the call in e.
func (c *call) apiError(e *APIError) *APIError {
	e.Method, e.Path, e.exchange = c.attempt.Method, c.attempt.Path, c.exchange
	return e
}

// interrupted is the error of a call whose context has ended.
func (c *call) interrupted() error { return c.wrap(ctxerr.Of(c.ctx)) }

// canWait reports whether a wait of d is within the maximum and the deadline.
func (c *call) canWait(d time.Duration) bool {
	deadline, ok := c.ctx.Deadline()
	return d <= c.client.cfg.maxWait && (!ok || d < time.Until(deadline))
}
