package harborkit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/route"
)

// permitHold is how long a permit waits for its call. Others count it as in flight meanwhile.
const permitHold = 250 * time.Millisecond

// AwaitPermit waits as a call made with ctx would, and returns a context whose next
// call on this client can go at once, if it comes within 250 ms. So a deadline that is
// set afterwards covers only the call. Use release to give back a permit that no call has taken.
//
// A job of package bulk does this for each item. Its errors are those of a call that is not sent.
func (c *Client) AwaitPermit(ctx context.Context) (_ context.Context, release func(), err error) {
	t := &turn{item: callctx.ItemOf(ctx)}
	ctx = context.WithValue(ctx, turnKey{c}, t)
	giveBack := func() { t.permit.Swap(nil).Release(ctx) }
	// A slot may be an hour off, and the item may find its result in a cache. So it goes ahead, and waits in its call.
	if c.service.Window.kind == pace.RollingHour && t.item.Job != nil && !t.item.Again {
		return ctx, giveBack, nil
	}
	call := c.newCall(ctx, Request{})
	call.attempt = Attempt{Workspace: c.workspace}
	if err := call.acquire(); err != nil {
		call.permit.Release(ctx)
		return ctx, giveBack, err
	}
	t.permit.Store(call.permit)
	expiry := time.AfterFunc(permitHold, giveBack)
	return ctx, func() {
		expiry.Stop()
		giveBack()
	}, nil
}

// A turn is what [Client.AwaitPermit] hands on to the calls that follow it.
type turn struct {
	item    *callctx.Item
	permit  atomic.Pointer[pace.Permit] // until a call takes it
	started atomic.Bool                 // a call has got a permit
}

type turnKey struct{ client *Client }

// unfollowed returns a context for a call of the client's own, which is no part of the call that caused it.
func (c *Client) unfollowed(ctx context.Context) context.Context {
	ctx = context.WithValue(ctx, turnKey{c}, nil)
	return callctx.WithoutHooks(ctx)
}

// getPermit waits for the next attempt's permit.
func (c *call) getPermit() (err error) {
	ctx := c.ctx
	if by, bounded := c.sendBy(); bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, by)
		defer cancel()
	}
	c.permit, err = c.client.pacer.Acquire(ctx, c.want())
	refused, tooLong := errors.AsType[*pace.TooLongError](err)
	switch {
	case tooLong && refused.Outage:
		cause := ErrServer
		if last := c.client.lastFailure.Load(); last != nil {
			cause = *last
		}
		return waitError{refused.Wait, c.name(&APIError{Message: "not sent, as the service keeps failing", RetryAfter: refused.Wait, cause: cause})}
	case tooLong:
		return waitError{refused.Wait, c.name(&APIError{Message: "not sent", RetryAfter: refused.Wait, cause: ErrRateLimited})}
	case err != nil && c.ctx.Err() == nil:
		return c.tooLate()
	case err != nil:
		return c.interrupted()
	case c.turn != nil && c.attempt.Method != "":
		c.turn.started.Store(true)
	}
	return nil
}

// want describes the call's next attempt to the pacer.
func (c *call) want() pace.Want {
	want := pace.Want{
		Route: c.attempt.Method + " " + route.Label(c.attempt.Path), MaxWait: c.client.cfg.maxWait,
		Background: callctx.IsBackground(c.ctx),
		OnWait:     func(why pace.Reason, d time.Duration) { c.beginWait(WaitEvent{c.attempt, waitReasons[why], d}) },
	}
	if c.exchange { // Callers of either priority wait for it.
		want.Bucket, want.Background = tokenBucket, false
	}
	if c.last.status() == http.StatusTooManyRequests {
		want.Refused = c.permit
	}
	if t := c.turn; t != nil {
		want.Job, want.OutlastOutage, want.Started, want.Held = t.item.Job, t.item.OutlastOutage, t.started.Load(), t.permit.Swap(nil)
		// The job has given way before the item began, so an item's own deadline need not cover that.
		deadline, _ := c.ctx.Deadline()
		want.Urgent = want.Background && want.Job != nil && !deadline.Equal(want.Job.Deadline())
	}
	return want
}

// mustProbe reports whether the call's permit is for finding out if an outage is over,
// and the service has a route to ask that of.
func (c *call) mustProbe() bool {
	return c.permit.Probe && c.permit.Main() && c.client.service.probePath != "" && !c.probing
}

// probe spends the call's permit on asking whether the service is up, so that no write is put at risk.
func (c *call) probe() {
	probe := c.client.newCall(c.client.unfollowed(c.ctx), Request{Path: c.client.service.probePath})
	probe.probing, probe.turn = true, &turn{item: new(callctx.Item)}
	probe.turn.permit.Store(c.permit)
	_ = probe.do(nil) // The pacer has been told.
}

// isOutage reports a failure that is the service's or the network's.
func isOutage(err error) bool {
	return (errors.Is(err, ErrServer) || errors.Is(err, ErrNetwork)) && !errors.Is(err, ErrWaitTooLong)
}

// sendBy returns the last moment at which a write that is not safe to repeat may
// leave: two round trips before its deadline, or else its outcome would be unknown.
// The first tenth of its time is always its own, so a call that need not wait goes.
func (c *call) sendBy() (_ time.Time, bounded bool) {
	deadline, bounded := c.ctx.Deadline()
	if !bounded || c.req.repeatable() || c.ctx.Err() != nil {
		return time.Time{}, false
	}
	return deadline.Add(-min(2*c.client.pacer.RoundTrip(), deadline.Sub(c.start)/10*9)), true
}

// tooLate is the error of a write that has waited past sendBy.
func (c *call) tooLate() error {
	return fmt.Errorf("%w: %w", ErrWaitTooLong, c.name(&APIError{
		Message: "not sent, as too little time was left for a response", RetryAfter: c.client.pacer.Estimate(pace.Want{}, 1), cause: ErrRateLimited,
	}))
}

// noteDeadline tells the call's job if err is a wait that only the call's deadline forbids.
func (c *call) noteDeadline(err error) {
	if api, ok := errors.AsType[*APIError](err); ok && c.turn != nil && errors.Is(err, ErrWaitTooLong) && api.RetryAfter <= c.client.cfg.maxWait {
		c.turn.item.OutOfTime.Store(true)
	}
}
