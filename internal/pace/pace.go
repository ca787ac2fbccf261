// Package pace decides who may send, and when. A caller gets a [Permit] from
// [Pacer.Acquire], sends one request, and hands the permit back with what the
// response said.
package pace

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

// Bounds on what a server can make a pacer remember.
const (
	maxBuckets    = 16
	maxRoutes     = 1024
	maxBucketName = 64
)

// Config describes a budget.
type Config struct {
	Policy Policy       // of the main bucket
	Main   string       // the main bucket's name; empty if responses name none
	Budget string       // names the buckets in the store
	Link   *shared.Link // nil without a store
	Clock  shared.Clock
}

// A Pacer holds the buckets of one budget. It is safe for concurrent use.
type Pacer struct {
	cfg    Config
	server serverClock
	main   *bucket

	mu     sync.Mutex
	others map[string]*bucket
	routes map[string]*bucket // those known not to be in main
}

// New returns a pacer that knows only the documented limit.
func New(cfg Config) *Pacer {
	p := &Pacer{cfg: cfg, others: map[string]*bucket{}, routes: map[string]*bucket{}}
	p.main = newBucket(p, cfg.Main, cfg.Policy)
	return p
}

// A Want asks for a permit.
type Want struct {
	// Bucket is the bucket's name, if it is known. Otherwise it is the one that the
	// last response for Route named, or else the main one.
	Bucket, Route string
	// Background gives way to every other want.
	Background bool
	// Urgent has no time to be spaced out, or to give way in a fixed minute. It goes first in its priority.
	Urgent bool
	// Job is the job that it is for, if any. Started goes first in that job, as its item is under
	// way. OutlastOutage lets an outage hold it for up to MaxWait, and not only for 15 minutes.
	Job                    *Job
	Started, OutlastOutage bool
	// Held is a permit that the caller got ahead of time. It is used, or else released.
	Held *Permit
	// MaxWait is the longest wait for budget that is worth beginning.
	MaxWait time.Duration
	// Refused is the caller's last permit, if that got a 429. It goes first in its priority.
	Refused *Permit
	// OnWait, if set, is told of a wait that is beginning, unless another waiter has
	// been. It runs on the caller's goroutine, and others may pass meanwhile.
	OnWait func(Reason, time.Duration)

	roundTrip time.Duration
	imagined  bool // it is part of an estimate, so it can learn nothing
}

// A TooLongError refuses a want whose wait would pass its deadline or its MaxWait.
type TooLongError struct {
	Wait   time.Duration
	Outage bool // the brake is the cause
}

func (e *TooLongError) Error() string { return fmt.Sprintf("no budget for %v", e.Wait) }

// Acquire waits for a permit. It fails with a [*TooLongError] or ctx's error.
func (p *Pacer) Acquire(ctx context.Context, want Want) (*Permit, error) {
	if want.Bucket != "" {
		return p.named(want.Bucket, true).acquire(ctx, want)
	}
	p.mu.Lock()
	b := cmp.Or(p.routes[want.Route], p.main)
	p.mu.Unlock()
	if held := want.Held; held != nil && held.bucket == b && !held.Stale() {
		held.route = want.Route
		return held, nil
	}
	want.Held.Release(ctx)
	return b.acquire(ctx, want)
}

// named returns the bucket of that name, or nil if the name is not trusted and there is no room for it.
func (p *Pacer) named(name string, trusted bool) *bucket {
	if name == p.main.name {
		return p.main
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.others[name] == nil && (trusted || len(p.others) < maxBuckets && len(name) <= maxBucketName) {
		policy := p.cfg.Policy
		policy.Limit, policy.Reserve, policy.BackgroundLimit = 0, 0, 0
		p.others[name] = newBucket(p, name, policy)
	}
	return p.others[name]
}

func (p *Pacer) remember(route string, b *bucket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b == p.main {
		delete(p.routes, route)
		return
	}
	if len(p.routes) >= maxRoutes {
		clear(p.routes) // Each is learned again from its next response.
	}
	p.routes[route] = b
}

// View returns the main bucket as last seen, with its times on the local clock.
func (p *Pacer) View() (v View) {
	local := p.cfg.Clock.Now()
	p.main.peek(func(s *state, now time.Time) {
		v = s.view(p.main.policy, now)
		v.ResetAt, v.SeenAt = p.server.toLocal(v.ResetAt), local.Add(min(0, v.SeenAt.Sub(now)))
	})
	return v
}

// RoundTrip returns how long the slowest of the main bucket's recent requests took.
func (p *Pacer) RoundTrip() time.Duration { return p.main.roundTrip() }

// Load brings the main bucket up to date from the store. It fails only if ctx ends.
func (p *Pacer) Load(ctx context.Context) error {
	return p.main.state.Update(ctx, func(s *stored) bool {
		_, rewound := p.main.sync(s)
		return rewound
	})
}

// Estimate returns how long the main bucket would hold up that many requests like want, behind those that are waiting.
func (p *Pacer) Estimate(want Want, requests int) time.Duration {
	b := p.main
	var last *state
	var at time.Time
	b.peek(func(s *state, now time.Time) {
		last, at = s.clone(), now
		requests = min(requests, math.MaxInt/2) + b.queue.ahead(b.laneOf(want))
	})
	return last.estimate(b.policy, want.Background, at, requests+last.Share.Demand.alongside(want, requests))
}
