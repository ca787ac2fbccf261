package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/record"
)

// A creation is one call of [Collection.Create]:
//
//	post -> if the outcome is unknown, settle it by looking -> post again -> look once more
type creation struct {
	*resource
	client *Client // nil behind another Doer
	cfg    config
	hooks  callctx.Chain

	in          any
	opts, reads []CallOption // for the POST, and for the reads that follow it
	req         Request      // the POST, with the headers of the reads
	response    *Response    // of the latest POST

	sent      record.Fields
	folded    string      // its key, or "" if it has none
	contested atomic.Bool // another create has been under way with a similar key
	lookout   *lookout

	posts   int
	met5xx  bool                 // as a 503 with a wait is resent within one post
	pending func(callctx.Effect) // tells the hooks what became of the latest POST
}

func (r *resource) create(ctx context.Context, fields any, opts []CallOption) (json.RawMessage, error) {
	c, err := r.newCreation(ctx, fields, opts)
	if err != nil {
		return nil, r.refuse(err)
	}
	defer r.creates.join(c, callctx.IsBackground(ctx))()
	defer c.report(callctx.MaybeApplied) // Unless it has been settled.
	for {
		data, failure := c.post(ctx)
		switch {
		case c.req.Repeat == RepeatAlways || c.isFirst() && !errors.Is(failure, ErrOutcomeUnknown):
			return data, failure
		case failure == nil:
			return data, c.checkSingle(ctx, c.describe(data))
		case isRefusal(failure):
			return c.checkRefused(ctx, failure)
		case !errors.Is(failure, ErrOutcomeUnknown):
			return nil, failure
		}
		switch data, err := c.settle(ctx, failure); {
		case err != nil:
			return nil, fmt.Errorf("%w; %w", failure, err)
		case data != nil:
			c.report(callctx.Applied)
			return data, nil
		}
		if c.report(callctx.NotApplied); c.posts > c.cfg.maxRetries || c.req.Repeat == RepeatNever {
			return nil, notAppliedError{failure}
		}
		c.emit(ctx, RetryEvent{Attempt: c.attempt(), Err: notAppliedError{failure}})
	}
}

func (r *resource) newCreation(ctx context.Context, fields any, opts []CallOption) (c *creation, err error) {
	call := callConfig{req: Request{Path: r.routes.Path}}
	if err := cmp.Or(r.invalid, call.build(nil, nil, opts)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(call.req.Header, onlyForWrite)
	c = &creation{resource: r, hooks: callctx.HooksOf(ctx), req: call.req, response: cmp.Or(call.capture, new(Response))}
	c.opts = slices.Concat(opts, []CallOption{emptyOK, CaptureResponse(c.response)})
	c.reads = slices.Concat(opts, []CallOption{asRead})
	if d, ok := r.doer.(interface{ self() *Client }); ok && d.self() != nil {
		c.client, c.cfg = d.self(), d.self().cfg
	} else {
		c.cfg, _ = newConfig(Service{}, nil) // The defaults cannot fail.
	}
	if c.in, c.sent, err = r.encode(fields); r.routes.Key != "" {
		c.folded = record.Fold(c.sent[r.routes.Key])
	}
	return c, err
}

// isFirst reports whether no earlier attempt is to be looked for.
func (c *creation) isFirst() bool { return c.posts == 1 && !c.met5xx }

// self is promoted to whatever embeds a client.
func (c *Client) self() *Client { return c }

// post sends the record, and returns it as it was stored.
func (c *creation) post(ctx context.Context) (data json.RawMessage, err error) {
	if err := c.lookout.awaitQuiet(ctx); err != nil {
		return nil, c.errorf("%w", err)
	}
	c.posts++
	err = c.doer.Do(c.hooked(ctx, c.holdResult), http.MethodPost, c.routes.Path, c.in, &data, c.opts...)
	if err != nil {
		return nil, err
	}
	if data = c.recordIn(data, "", c.sent); data != nil {
		return data, nil
	}
	if data, err = c.fetch(ctx); err != nil {
		return nil, c.applied(err)
	}
	return data, nil
}

// hooked returns a context in which send stands in for the Send of ctx's hooks. Reads
// have none, so a job that is stopping lets an item find out what became of its write.
func (c *creation) hooked(ctx context.Context, send func(callctx.Attempt) (func(callctx.Result), error)) context.Context {
	return callctx.WithHooks(callctx.WithoutHooks(ctx), callctx.Hooks{Send: send, Wait: c.hooks.Wait})
}

// holdResult keeps a result from the hooks if a look may change it. To a job the attempt
// is still in flight, and it then learns whether the record was created.
func (c *creation) holdResult(a callctx.Attempt) (func(callctx.Result), error) {
	done, err := c.hooks.Send(a)
	if err != nil {
		return nil, err
	}
	return func(r callctx.Result) {
		c.met5xx = c.met5xx || c.folded != "" && errors.Is(r.Err, ErrServer)
		if inDoubt := r.Effect == callctx.MaybeApplied || !c.isFirst() && isRefusal(r.Err); !inDoubt || a.Repeatable {
			done(r)
			return
		}
		c.pending = func(effect callctx.Effect) {
			if r.Effect = effect; effect == callctx.Applied {
				r.Err = nil
			}
			done(r)
		}
	}, nil
}

func (c *creation) report(effect callctx.Effect) {
	if pending := c.pending; pending != nil {
		c.pending = nil
		pending(effect)
	}
}

// wait sleeps before a look, unless the call cannot afford it.
func (c *creation) wait(ctx context.Context, d time.Duration, cause error) error {
	if ctx.Err() != nil || d <= 0 {
		return callctx.Err(ctx)
	}
	if d > longestWait(ctx, c.cfg.maxWait) { // Not ErrWaitTooLong, which invites another try, and ends a job.
		return fmt.Errorf("the deadline or WithMaxWait does not allow a wait of %v to look for the record", roundWait(d))
	}
	c.emit(ctx, WaitEvent{c.attempt(), WaitBackoff, d})
	c.hooks.Wait(callctx.Wait{Reason: string(WaitBackoff), Duration: d, Cause: cause})
	return callctx.Sleep(ctx, d)
}

func (c *creation) attempt() Attempt {
	path, _, _ := strings.Cut(c.req.Path, "?")
	return Attempt{Method: http.MethodPost, Path: path, Number: c.posts}
}

func (c *creation) emit(ctx context.Context, e Event) {
	if observersOf(ctx).event(e); c.client != nil {
		c.client.emit(ctx, e)
	}
}

// A notAppliedError is a failure whose outcome is no longer unknown. It matches all
// that the failure does, but for [ErrOutcomeUnknown].
type notAppliedError struct{ failure error }

func (e notAppliedError) Error() string {
	return strings.Replace(e.failure.Error(), ErrOutcomeUnknown.Error()+": ", "", 1) + "; the listing shows that the record was not created"
}

func (e notAppliedError) Is(target error) bool {
	return target != ErrOutcomeUnknown && errors.Is(e.failure, target)
}

func (e notAppliedError) As(target any) bool { return errors.As(e.failure, target) }
