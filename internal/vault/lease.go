package vault

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

const (
	leaseTime = 10 * time.Second       // how long one process may keep the others waiting for a token
	pollLease = 100 * time.Millisecond // how often the others check whether it has finished
)

// lease is the stored form of a [Lease].
type lease struct {
	Holder string       `json:"holder"`
	Since  shared.Stamp `json:"since"`
}

// A Lease is the right to fetch the next token. End it with [Lease.Store] or
// [Lease.Release]. It is for one goroutine.
type Lease struct {
	vault      *Vault
	holder     string
	mono, wall time.Time // of the last renewal
	ended      bool
}

// A leaseWatch times another process's lease on this machine's clock, so that the lease
// runs out even if its holder's clock is ahead of ours.
type leaseWatch struct {
	lease     lease
	firstSeen time.Time
}

// age returns the least time that has passed since l was taken or renewed.
func (w *leaseWatch) age(l lease, clock shared.Clock) time.Duration {
	if l != w.lease {
		*w = leaseWatch{l, time.Now()}
	}
	byItsStamp, _ := clock.Since(l.Since)
	return max(byItsStamp, time.Since(w.firstSeen))
}

// Renew extends the lease, and reports false if another process has taken it
// over. Call it before each request: a token's lifetime counts from then, as the
// server may start it at once.
func (l *Lease) Renew(ctx context.Context) (held bool) {
	l.vault.record.Write(ctx, func(r *record) {
		held = r.Lease.Holder == l.holder
		if held {
			r.Lease.Since = l.vault.clock.Stamp()
		}
	})
	l.mono = time.Now()
	l.wall = l.vault.clock.Now()
	return held
}

// Store ends the lease with a new token for everyone, which ends any lockout.
func (l *Lease) Store(ctx context.Context, value string, lifetime time.Duration) *Token {
	v := l.vault
	t := &Token{
		Lifetime: lifetime,
		Fetched:  true,
		id:       rand.Text(),
		value:    func() string { return value },
		vault:    v,
		mono:     l.mono,
		wall:     l.wall,
	}
	v.record.Peek(func(r *record) { t.replacements = v.replacementsAfter(r.Token) })
	sealed := v.seal(t)
	l.end(ctx, func(r *record) {
		r.Token = sealed
		r.clearLockout()
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cached = t
	v.fetchedAt = time.Now()
	return t
}

// Release ends the lease without a token, unless it has ended.
func (l *Lease) Release(ctx context.Context) {
	if !l.ended {
		l.end(ctx, func(*record) {})
	}
}

// end gives up the lease and applies change, in one update of the store.
func (l *Lease) end(ctx context.Context, change func(*record)) {
	l.ended = true
	l.vault.record.Write(ctx, func(r *record) {
		if r.Lease.Holder == l.holder {
			r.Lease = lease{}
		}
		change(r)
	})
}
