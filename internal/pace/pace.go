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
	Budget string       // clients with the same one share their buckets through the store
	Link   *shared.Link // nil without a store
	Clock  shared.Clock
}

// A Pacer holds the buckets of one budget. It is safe for concurrent use.
type Pacer struct {
	cfg    Config
	server serverClock
	main   *bucket

	mu     sync.Mutex
	others map[string]*bucket // by name
	routes map[string]*bucket // for the routes that are known not to be in main
}

// New returns a pacer that knows only the documented limit.
func New(cfg Config) *Pacer {
	p := &Pacer{cfg: cfg, others: map[string]*bucket{}, routes: map[string]*bucket{}}
	p.main = newBucket(p, cfg.Main, cfg.Policy)
	return p
}

// A Want is a request for a permit.
type Want struct {
	// Bucket is the bucket's name, if it is known. Otherwise it is the one that the
	// last response for Route named, or else the main one.
	Bucket, Route string
	// Background gives way to every other want.
	Background bool
	// Urgent means that there is no time to be spaced out, or to give way in a fixed
	// minute. It goes first in its priority.
	Urgent bool
	// MaxWait is the longest wait for budget that is worth beginning.
	MaxWait time.Duration

	// Job is the job that the request belongs to, if any.
	Job *Job
	// Started means that the job's item is already under way, so it goes first in that job.
	Started bool
	// OutlastOutage lets an outage hold it for up to MaxWait, and not only for 15 minutes.
	OutlastOutage bool

	// Held is a permit that the caller got ahead of time. It is used, or else released.
	Held *Permit
	// Refused is the caller's last permit, if that got a 429. It goes first in its priority.
	Refused *Permit
	// OnWait, if set, is told of a wait that is beginning, unless another waiter has
	// been. It runs on the caller's goroutine, and others may pass meanwhile.
	OnWait func(Reason, time.Duration)

	roundTrip  time.Duration // the bucket's, for the state's arithmetic
	estimating bool          // it is part of an estimate, so no response will come
}

// checkWait reports whether a wait of d is more than a want that arrived at that time allows.
// It also tells the want's job of the wait.
func (want Want) checkWait(why Reason, d time.Duration, arrived time.Time) (tooLong bool) {
	outage := why == BackingOff
	switch {
	case outage && want.OutlastOutage:
		return time.Since(arrived)+d > want.MaxWait
	case want.Job != nil:
		d = want.Job.recordWait(why, d)
	case outage:
		d += time.Since(arrived)
	}
	return d > want.MaxWait || outage && d > maxOutageWait
}

// A TooLongError refuses a want whose wait would pass its deadline or its MaxWait.
type TooLongError struct {
	Wait   time.Duration
	Outage bool // the circuit breaker is the cause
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

// named returns the bucket of that name, which it adds if need be. A name that came from
// the server is not trusted, and for one that is too long or one too many it returns nil.
func (p *Pacer) named(name string, trusted bool) *bucket {
	if name == p.main.name {
		return p.main
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	fits := len(p.others) < maxBuckets && len(name) <= maxBucketName
	if p.others[name] == nil && (trusted || fits) {
		policy := p.cfg.Policy // Its counts are for the main bucket alone.
		policy.Limit = 0
		policy.Reserve = 0
		policy.BackgroundLimit = 0
		p.others[name] = newBucket(p, name, policy)
	}
	return p.others[name]
}

// remember records the bucket that a response for route has named.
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

// A View is a bucket as users see it.
type View struct {
	Known       bool // headers have been seen
	Limit, Left int
	SeenAt      time.Time
	ResetAt     time.Time // when budget next comes back; zero if none is spent or no window is known
}

// View returns the main bucket as last seen, with its times on the local clock.
func (p *Pacer) View() (v View) {
	local := p.cfg.Clock.Now()
	p.main.peek(func(s *state, now time.Time) {
		v = s.view(p.main.policy, now)
		v.ResetAt = p.server.toLocal(v.ResetAt)
		v.SeenAt = local.Add(min(0, v.SeenAt.Sub(now)))
	})
	return v
}

// RoundTrip returns how long the slowest of the main bucket's recent requests took.
func (p *Pacer) RoundTrip() time.Duration { return p.main.roundTrip() }

// Load brings the main bucket up to date from the store. It fails only if ctx ends.
func (p *Pacer) Load(ctx context.Context) error {
	return p.main.state.Update(ctx, func(s *stored) bool {
		_, rewound := p.main.syncClock(s)
		return rewound
	})
}

// Estimate returns how long the main bucket would hold up that many requests like want, behind those that are waiting.
func (p *Pacer) Estimate(want Want, requests int) time.Duration {
	b := p.main
	var s *state
	var now time.Time
	b.peek(func(last *state, at time.Time) {
		s = last.clone()
		now = at
	})
	requests = min(requests, math.MaxInt/2) // Sums must not overflow.
	requests += b.queue.ahead(b.laneOf(want))
	requests += s.Background.Demand.alongside(want, requests)
	return estimate(s, b.policy, want.Background, now, requests)
}
