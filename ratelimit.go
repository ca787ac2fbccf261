package harborkit

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/clock"
	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/internal/window"
)

// Remaining is what a client knows of its budget.
type Remaining struct {
	// Known is false, and the rest zero, until an answer has carried rate-limit headers.
	Known bool
	// Bucket is the name of the budget, if the service has several.
	Bucket string
	// Limit is the requests in a window. Left counts those in flight as spent,
	// and is 0 during a 429's pause.
	Limit, Left int
	// ResetAt is when budget next comes back, on this machine's clock: all of it
	// in a fixed minute, one request or more in a rolling hour. It is zero in a
	// rolling hour with nothing spent.
	ResetAt time.Time
}

// Remaining returns the main bucket's budget as last seen. It does no I/O.
func (c *Client) Remaining() (r Remaining) {
	b := c.pacer.main
	b.peek(func(s *window.State, now time.Time) {
		if v := s.View(b.policy, now); v.Known {
			r = Remaining{true, b.name, v.Limit, v.Left, c.pacer.server.ToLocal(v.ResetAt)}
		}
	})
	return r
}

// LoadRemaining is [Client.Remaining] after reading the [Store], so it includes
// what other processes have spent. It sends no request, and fails only if ctx ends.
func (c *Client) LoadRemaining(ctx context.Context) (Remaining, error) {
	err := c.pacer.main.update(ctx, func(*window.State, time.Time) bool { return false })
	return c.Remaining(), err
}

// Estimate returns how long pacing would hold up the given number of further
// calls, from the budget as last seen or else the documented limit. It leaves out
// round trips and what other programs will spend. It does no I/O.
func (c *Client) Estimate(calls int) (d time.Duration) {
	b := c.pacer.main
	b.peek(func(s *window.State, now time.Time) { d = s.Estimate(b.policy, now, calls) })
	return d
}

// Bounds on what a server can make a pacer remember.
const (
	maxBuckets    = 16
	maxRoutes     = 1024
	maxBucketName = 64
)

// A pacer sends each call to its bucket, and each answer's headers to theirs.
type pacer struct {
	cfg    *config
	link   *shared.Link
	budget string // names the buckets in the store
	server clock.Server
	main   *bucket

	mu     sync.Mutex
	others map[string]*bucket
	routes map[endpoint]*bucket // those known not to be in main
}

// An endpoint is a method, and a path less its ids.
type endpoint struct{ method, path string }

// Assumption: a segment with a digit is an id. If it is not, the next answer corrects the guess.
var idSegment = regexp.MustCompile(`[^/]*[0-9][^/]*`)

func endpointOf(a Attempt) endpoint {
	return endpoint{a.Method, idSegment.ReplaceAllString(a.Path, "")}
}

func newPacer(c *Client, link *shared.Link) *pacer {
	p := &pacer{cfg: &c.cfg, link: link, budget: c.identity, others: map[string]*bucket{}, routes: map[endpoint]*bucket{}}
	if name := c.cfg.budgetName; name != "" {
		p.budget = digest(c.BaseURL(), "budget", name)
	}
	w := c.service.Window
	p.main = newBucket(p, c.service.bucket, window.Policy{Kind: w.kind, Limit: w.limit, Threshold: c.cfg.threshold, Reserve: c.cfg.reserve})
	return p
}

// named returns the bucket of that name, or nil if there is no room for it.
func (p *pacer) named(name string) *bucket {
	if name == p.main.name {
		return p.main
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.others[name] == nil && (len(p.others) < maxBuckets && len(name) <= maxBucketName || name == tokenBucket) {
		p.others[name] = newBucket(p, name, window.Policy{Kind: p.main.policy.Kind, Threshold: p.cfg.threshold})
	}
	return p.others[name]
}

// wait returns a turn in the bucket that the call is expected to be charged to.
func (p *pacer) wait(c *call) (turn, error) {
	if c.exchange {
		return p.named(tokenBucket).wait(c)
	}
	return p.expected(c.attempt).wait(c)
}

func (p *pacer) expected(a Attempt) *bucket {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.routes) == 0 {
		return p.main
	}
	return cmp.Or(p.routes[endpointOf(a)], p.main)
}

func (p *pacer) remember(e endpoint, b *bucket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b == p.main {
		delete(p.routes, e)
		return
	}
	if len(p.routes) >= maxRoutes {
		clear(p.routes) // Each is learned again from its next answer.
	}
	p.routes[e] = b
}

// report ends the turn of the call's latest attempt. A pause above 0 marks a 429.
func (p *pacer) report(c *call, pause time.Duration) {
	o := &c.outcome
	if o.resp == nil {
		c.turn.end(c.ctx, window.Answer{Charged: !o.unsent})
		return
	}
	a, name := readHeaders(o.resp.Header)
	a.Date = p.server.ObserveHeader(first(o.resp.Header["Date"]), o.sentAt, o.endedAt)
	status, free := o.resp.StatusCode, c.client.service.free
	a.PauseFor = pause
	a.Served = status < 500 && status != http.StatusTooManyRequests
	// Assumption: whatever is not documented as free is charged, except a 429 and
	// a 401, which has no account to charge.
	a.Charged = status != http.StatusTooManyRequests && status != http.StatusUnauthorized &&
		(o.api == nil || free == nil || !free(o.api))

	if p.main.name == "" || name == "" || name == c.turn.bucket.name {
		c.turn.end(c.ctx, a)
		return
	}
	c.turn.giveBack(c.ctx)
	if b := p.named(name); b != nil {
		p.remember(endpointOf(c.attempt), b)
		sentAt, _ := p.server.At(o.sentAt)
		var t window.Turn
		_ = b.update(context.WithoutCancel(c.ctx), func(s *window.State, now time.Time) bool { // Fails only when its context ends.
			t = s.Claim(b.policy, now, sentAt)
			return true
		})
		turn{t, b}.end(c.ctx, a)
	}
}

// readHeaders returns what an answer says of the budget, and of which bucket.
func readHeaders(h http.Header) (a window.Answer, bucket string) {
	number := func(name string) (int, bool) {
		value := first(h[name])
		if value == "" {
			return 0, false
		}
		n, err := strconv.ParseUint(value, 10, 31)
		return int(n), err == nil
	}
	if limit, ok := number("X-Ratelimit-Limit"); ok {
		a.Limit = limit
	}
	a.Left, a.HasLeft = number("X-Ratelimit-Remaining")
	return a, first(h["X-Ratelimit-Bucket"])
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return strings.TrimSpace(values[0])
}
