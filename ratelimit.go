package harborkit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/shared"
)

// Priority says who gives way when the budget is short.
type Priority int

const (
	// Foreground is for a call that somebody waits for, and is the default. It goes
	// before every background call, and is not spaced out past its deadline.
	Foreground Priority = iota
	// Background is for work where only the end matters, and is the default in a
	// job of package bulk. In a fixed minute it takes only what foreground calls and
	// other programs are not expected to need, as learned from the headers, but it
	// claims a tenth of the budget however much they want. In a rolling hour it is
	// not spaced out: use [WithBackgroundLimit] to leave others a share.
	Background
)

// ContextWithPriority returns a context whose calls have the priority p, on every
// client. A value other than [Background] counts as [Foreground].
func ContextWithPriority(ctx context.Context, p Priority) context.Context {
	return callctx.WithPriority(ctx, p == Background)
}

// Remaining is what a client knows of its budget.
type Remaining struct {
	// Known is false, and the rest zero, until an answer has carried rate-limit headers.
	Known bool
	// Bucket is the name of the budget, if the service has several. A call is taken to
	// be in the main one until an answer names another, for all paths that differ only
	// in segments with digits.
	Bucket string
	// Limit is the requests in a window. Left counts those in flight as spent,
	// and is 0 during a 429's pause.
	Limit, Left int
	// ResetAt is when budget next comes back, on this machine's clock: all of it
	// in a fixed minute, one request or more in a rolling hour. It is zero in a
	// rolling hour with nothing spent.
	ResetAt time.Time
	// SeenAt is when an answer last brought the count up to date, on this machine's
	// clock. What other programs have spent since is not in Left.
	SeenAt time.Time
}

// Remaining returns the main bucket's budget as last seen. It does no I/O.
func (c *Client) Remaining() Remaining {
	v := c.pacer.View()
	if !v.Known {
		return Remaining{}
	}
	return Remaining{true, c.service.bucket, v.Limit, v.Left, v.ResetAt, v.SeenAt}
}

// LoadRemaining is [Client.Remaining] after reading the [Store], so it includes
// what other processes have spent. It sends no request, and fails only if ctx ends.
func (c *Client) LoadRemaining(ctx context.Context) (Remaining, error) {
	err := c.pacer.Load(ctx)
	c.emit(ctx, nil)
	return c.Remaining(), err
}

// Estimate returns how long pacing would hold up that many further calls made with
// ctx, behind those that are waiting. It goes by the budget as the [Store] or this
// client last saw it, or else the documented limit, and leaves out round trips. Only
// for [Background] calls does it allow for what others spend. It sends no request.
func (c *Client) Estimate(ctx context.Context, calls int) time.Duration {
	_, _ = c.LoadRemaining(ctx) // Failing that, the budget as last seen will do.
	return c.pacer.Estimate(callctx.IsBackground(ctx), calls)
}

// Window returns the span over which the service counts requests: an hour for a
// [RollingHour], and otherwise a minute.
func (c *Client) Window() time.Duration { return c.service.Window.kind.Length() }

func (c *Client) newPacer() *pace.Pacer {
	cfg, w := &c.cfg, c.service.Window
	budget := c.identity
	if cfg.budgetName != "" {
		budget = shared.Digest(c.BaseURL(), "budget", cfg.budgetName)
	}
	return pace.New(pace.Config{
		Main: c.service.bucket, Budget: budget, Link: c.link, Clock: cfg.clock,
		Policy: pace.Policy{
			Kind: w.kind, Limit: w.limit, Threshold: cfg.threshold, Reserve: cfg.reserve,
			SpreadAll: cfg.thresholdSet, BackgroundLimit: cfg.backgroundLimit, Backoff: cfg.backoff,
			Grace: min(cfg.jitter, time.Minute) + time.Second, // By then the call that got the 429 is back.
		},
	})
}

var waitReasons = map[pace.Reason]WaitReason{
	pace.Spreading:  WaitSlowdown,
	pace.Exhausted:  WaitBudget,
	pace.Paused:     WaitRateLimited,
	pace.Yielding:   WaitYield,
	pace.BackingOff: WaitBackoff,
}

// want describes the call's next attempt to the pacer.
func (c *call) want() pace.Want {
	want := pace.Want{
		Route: c.req.Method + " " + route.Label(c.attempt.Path), MaxWait: c.client.cfg.maxWait,
		Background: callctx.IsBackground(c.ctx),
		OnWait:     func(why pace.Reason, d time.Duration) { c.beginWait(WaitEvent{c.attempt, waitReasons[why], d}) },
	}
	if c.exchange { // Callers of either priority wait for it.
		want.Bucket, want.Background = tokenBucket, false
	}
	if c.last.status() == http.StatusTooManyRequests {
		want.Refused = c.permit
	}
	return want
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
		Message: "not sent, as too little time was left for a response", RetryAfter: c.client.pacer.Estimate(false, 1), cause: ErrRateLimited,
	}))
}

// notSent is the error of a call whose permit is too far off.
func (c *call) notSent(wait time.Duration) error {
	return waitTooLong(wait, c.name(&APIError{Message: "not sent", RetryAfter: wait, cause: ErrRateLimited}))
}

// report returns what an attempt tells the pacer.
func (s *Service) report(o outcome, sentAt, endedAt time.Time) pace.Response {
	if o.resp == nil {
		return pace.Response{Charged: !o.unsent, Canceled: errors.Is(o.interrupted, context.Canceled)}
	}
	a, status := readHeaders(o.resp.Header), o.status()
	a.SentAt, a.EndedAt = sentAt, endedAt
	if o.rateLimited() {
		a.PauseFor, a.Guessed = max(o.api.RetryAfter, time.Millisecond), !o.api.waitGiven
	}
	a.Served = status < 500 && status != http.StatusTooManyRequests
	// Assumption: whatever is not documented as free is charged, except a 429 and
	// a 401, which has no account to charge.
	a.Charged = status != http.StatusTooManyRequests && status != http.StatusUnauthorized &&
		(o.api == nil || s.free == nil || !s.free(o.api))
	return a
}

// readHeaders returns what an answer's headers say of the budget and the time.
func readHeaders(h http.Header) (a pace.Response) {
	text := func(name string) string { return strings.TrimSpace(h.Get(name)) }
	number := func(name string) (int, bool) {
		n, err := strconv.ParseUint(text(name), 10, 31)
		return int(n), err == nil
	}
	if limit, ok := number("X-Ratelimit-Limit"); ok {
		a.Limit = limit
	}
	a.Left, a.HasLeft = number("X-Ratelimit-Remaining")
	a.Bucket = text("X-Ratelimit-Bucket")
	a.Date, _ = http.ParseTime(text("Date")) // Zero if it is missing or malformed.
	return a
}
