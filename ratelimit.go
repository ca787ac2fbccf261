package harborkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/route"
)

// Priority says who gives way when the budget is short.
type Priority int

const (
	// Foreground is for a call that somebody waits for, and is the default. It goes
	// before every background call, and is not spaced out past its deadline.
	Foreground Priority = iota
	// Background is for work where only the end matters, and is the default in a job of
	// package bulk. In a fixed minute, it leaves others as many requests as the headers show
	// them to use, but always claims a tenth of the budget. A job also sends its share late
	// in each minute, so that a burst of other calls finds the budget unspent. In a rolling
	// hour, it keeps slots free for this client's foreground calls. In an outage, it waits
	// until the service is back, for up to 15 minutes.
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
	return Remaining{Known: true, Bucket: c.service.bucket, Limit: v.Limit, Left: v.Left, ResetAt: v.ResetAt, SeenAt: v.SeenAt}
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

func (c *Client) newPacer() *pace.Pacer {
	cfg := &c.cfg
	w := c.service.Window
	budget := c.identity
	if cfg.budgetName != "" {
		budget = namedBudget(c.BaseURL(), cfg.budgetName)
	}
	breaker := cfg.retryConfig
	if w.kind == pace.RollingHour { // Each probe costs a slot.
		breaker.backoffMax = min(breaker.backoffMax, time.Hour) * 10
	}
	return pace.New(pace.Config{
		Main: c.service.bucket, Budget: budget, Link: c.link, Clock: cfg.clock,
		Policy: pace.Policy{
			Kind: w.kind, Limit: w.limit, Threshold: cfg.threshold, Reserve: cfg.reserve,
			SpreadAll: cfg.thresholdSet, BackgroundLimit: cfg.backgroundLimit, Backoff: breaker.backoff,
			Grace: min(cfg.jitter, time.Minute) + time.Second, // By then the call that got the 429 is back.
		},
	})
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
		Route:      c.attempt.Method + " " + route.Label(c.attempt.Path),
		MaxWait:    c.client.cfg.maxWait,
		Background: callctx.IsBackground(c.ctx),
		OnWait:     func(why pace.Reason, d time.Duration) { c.beginWait(WaitEvent{c.attempt, waitReasons[why], d}) },
	}
	if c.exchange { // Callers of either priority wait for it.
		want.Bucket = tokenBucket
		want.Background = false
	}
	if c.last.status() == http.StatusTooManyRequests {
		want.Refused = c.permit
	}
	if t := c.turn; t != nil {
		want.Job = t.item.Job
		want.OutlastOutage = t.item.OutlastOutage
		want.Started = t.started.Load()
		want.Held = t.permit.Swap(nil)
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
	probe.probing = true
	probe.turn = &turn{item: new(callctx.Item)}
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
	margin := min(2*c.client.pacer.RoundTrip(), deadline.Sub(c.start)/10*9)
	return deadline.Add(-margin), true
}

// tooLate is the error of a write that has waited past sendBy.
func (c *call) tooLate() error {
	return fmt.Errorf("%w: %w", ErrWaitTooLong, c.name(&APIError{
		Message:    "not sent, as too little time was left for a response",
		RetryAfter: c.client.pacer.Estimate(pace.Want{}, 1),
		cause:      ErrRateLimited,
	}))
}

// noteDeadline tells the call's job if err is a wait that only the call's deadline forbids.
func (c *call) noteDeadline(err error) {
	if c.turn == nil || !errors.Is(err, ErrWaitTooLong) {
		return
	}
	if api, ok := errors.AsType[*APIError](err); ok && api.RetryAfter <= c.client.cfg.maxWait {
		c.turn.item.OutOfTime.Store(true)
	}
}

var waitReasons = map[pace.Reason]WaitReason{
	pace.Spreading:  WaitSlowdown,
	pace.Exhausted:  WaitBudget,
	pace.Paused:     WaitRateLimited,
	pace.Yielding:   WaitYield,
	pace.Limited:    WaitYield,
	pace.BackingOff: WaitBackoff,
}

// pacerReport returns what an attempt at a service tells the pacer.
func pacerReport(s *Service, o outcome, sentAt, endedAt time.Time) pace.Response {
	if o.resp == nil {
		return pace.Response{Charged: !o.unsent, Failed: o.lost && !errors.Is(o.interrupted, context.Canceled)}
	}
	status := o.status()
	r := readHeaders(o.resp.Header)
	r.SentAt = sentAt
	r.EndedAt = endedAt
	if o.rateLimited() {
		r.PauseFor = max(o.api.RetryAfter, time.Millisecond)
		r.Guessed = !o.api.waitGiven
	}
	r.Failed = status >= 500
	r.Up = !r.Failed
	r.Served = r.Up && status != http.StatusTooManyRequests
	// Assumption: whatever is not documented as free is charged, except a 429 and
	// a 401, which has no account to charge.
	documentedFree := o.api != nil && s.free != nil && s.free(o.api)
	r.Charged = !documentedFree && status != http.StatusTooManyRequests && status != http.StatusUnauthorized
	return r
}

// readHeaders returns what a response's headers say of the budget and the time.
func readHeaders(h http.Header) (r pace.Response) {
	text := func(name string) string { return strings.TrimSpace(h.Get(name)) }
	number := func(name string) (int, bool) {
		n, err := strconv.ParseUint(text(name), 10, 31)
		return int(n), err == nil
	}
	if limit, ok := number("X-Ratelimit-Limit"); ok {
		r.Limit = limit
	}
	r.Left, r.HasLeft = number("X-Ratelimit-Remaining")
	r.Bucket = text("X-Ratelimit-Bucket")
	r.Date, _ = http.ParseTime(text("Date")) // Zero if it is missing or malformed.
	return r
}

// A Store holds small values for clients that share a budget and a token. See
// [NewMemoryStore] and the packages under store; store/storetest checks your own.
type Store interface {
	// Update atomically replaces the value under key with what change returns,
	// and keeps it for ttl. old is nil when there is no value.
	//
	// change may run more than once, but not concurrently and not after Update
	// has returned. If it fails, nothing is written and Update returns an error
	// that wraps its error. That is routine: it is how a client only reads.
	// Update must return promptly when ctx ends.
	Update(ctx context.Context, key string, ttl time.Duration, change func(old []byte) ([]byte, error)) error
}

// NewMemoryStore returns a store for clients in one process. A client that
// shares nothing needs none.
func NewMemoryStore() Store {
	return &memoryStore{entries: map[string]memoryEntry{}}
}

type memoryStore struct {
	mu      sync.Mutex
	entries map[string]memoryEntry
	sweepAt int // the size at which expired entries are next removed
}

type memoryEntry struct {
	value   []byte
	expires time.Time
}

func (s *memoryStore) Update(ctx context.Context, key string, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	var old []byte
	if e := s.entries[key]; now.Before(e.expires) {
		old = bytes.Clone(e.value)
	}
	value, err := change(old)
	if err != nil {
		return err
	}
	s.entries[key] = memoryEntry{append([]byte{}, value...), now.Add(ttl)}
	if len(s.entries) > s.sweepAt {
		maps.DeleteFunc(s.entries, func(_ string, e memoryEntry) bool { return !now.Before(e.expires) })
		s.sweepAt = 2 * len(s.entries)
	}
	return nil
}
