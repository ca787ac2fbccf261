package harborkit

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
)

// Priority says who gives way when the budget is short.
type Priority int

const (
	// Foreground is for a call that somebody waits for, and is the default. It goes
	// before every background call, and is not spaced out past its deadline.
	Foreground Priority = iota
	// Background is for work where only the end matters, and is the default in a
	// job of package bulk. In a fixed minute it leaves others their rate, as learned
	// from the headers, but it claims a tenth of the budget however much they want.
	// A job also spends each minute late, so that bursts have first pick. In a rolling
	// hour it keeps slots free for this client's foreground calls. In an outage it
	// waits until the service is back, for up to 15 minutes.
	Background
)

// ContextWithPriority returns a context whose calls have the priority p, on every
// client. A value other than [Background] counts as [Foreground].
func ContextWithPriority(ctx context.Context, p Priority) context.Context {
	return callctx.WithPriority(ctx, p == Background)
}

// Remaining is what a client knows of its budget.
type Remaining struct {
	// Known is false, and the rest zero, until a response has carried rate-limit headers.
	Known bool
	// Bucket is the name of the budget, if the service has several. A call is taken to
	// be in the main one until a response names another, for all paths that differ only
	// in segments with digits.
	Bucket string
	// Limit is the requests in a window. Left counts those in flight as spent,
	// and is 0 during a 429's pause.
	Limit, Left int
	// ResetAt is when budget next comes back, on this machine's clock: all of it
	// in a fixed minute, one request or more in a rolling hour. It is zero in a
	// rolling hour with nothing spent.
	ResetAt time.Time
	// SeenAt is when a response last brought the count up to date, on this machine's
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
	c.emitStoreChanges(ctx)
	return c.Remaining(), err
}

// Estimate returns how long pacing would hold up that many further calls made with
// ctx, behind those that are waiting. It goes by the budget as the [Store] or this
// client last saw it, or else the documented limit, and leaves out round trips. Only
// for [Background] calls does it allow for what others spend. It sends no request.
func (c *Client) Estimate(ctx context.Context, calls int) time.Duration {
	_, _ = c.LoadRemaining(ctx) // Failing that, the budget as last seen will do.
	return c.pacer.Estimate(pace.Want{Background: callctx.IsBackground(ctx), Job: callctx.ItemOf(ctx).Job}, calls)
}

func (c *Client) newPacer() *pace.Pacer {
	cfg, w := &c.cfg, c.service.Window
	budget := c.identity
	if cfg.budgetName != "" {
		budget = namedBudget(c.BaseURL(), cfg.budgetName)
	}
	brake := cfg.retryConfig
	if w.kind == pace.RollingHour { // Each probe costs a slot.
		brake.backoffMax = min(brake.backoffMax, time.Hour) * 10
	}
	return pace.New(pace.Config{
		Main: c.service.bucket, Budget: budget, Link: c.link, Clock: cfg.clock,
		Policy: pace.Policy{
			Kind: w.kind, Limit: w.limit, Threshold: cfg.threshold, Reserve: cfg.reserve,
			SpreadAll: cfg.thresholdSet, BackgroundLimit: cfg.backgroundLimit, Backoff: brake.backoff,
			Grace: min(cfg.jitter, time.Minute) + time.Second, // By then the call that got the 429 is back.
		},
	})
}

var waitReasons = map[pace.Reason]WaitReason{
	pace.Spreading:  WaitSlowdown,
	pace.Exhausted:  WaitBudget,
	pace.Paused:     WaitRateLimited,
	pace.Yielding:   WaitYield,
	pace.Limited:    WaitYield,
	pace.BackingOff: WaitBackoff,
}

// report returns what an attempt tells the pacer.
func (s *Service) report(o outcome, sentAt, endedAt time.Time) pace.Response {
	if o.resp == nil {
		return pace.Response{Charged: !o.unsent, Failed: o.lost && !errors.Is(o.interrupted, context.Canceled)}
	}
	a, status := readHeaders(o.resp.Header), o.status()
	a.SentAt, a.EndedAt = sentAt, endedAt
	if o.rateLimited() {
		a.PauseFor, a.Guessed = max(o.api.RetryAfter, time.Millisecond), !o.api.waitGiven
	}
	a.Up, a.Failed = status < 500, status >= 500
	a.Served = status < 500 && status != http.StatusTooManyRequests
	// Assumption: whatever is not documented as free is charged, except a 429 and
	// a 401, which has no account to charge.
	a.Charged = status != http.StatusTooManyRequests && status != http.StatusUnauthorized &&
		(o.api == nil || s.free == nil || !s.free(o.api))
	return a
}

// readHeaders returns what a response's headers say of the budget and the time.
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
