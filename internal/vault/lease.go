package vault

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

const (
	leaseTime = 10 * time.Second // how long one process may keep the others waiting for a token
	pollLease = 100 * time.Millisecond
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

// Acquire waits for the right to replace old, which may be nil. It returns no
// lease and no error if another token has come meanwhile, and a [*LockoutError] while
// exchanges are forbidden.
func (v *Vault) Acquire(ctx context.Context, old *Token) (*Lease, error) {
	me := rand.Text()
	var seen lease // the lease being waited out, and since when on this machine
	var watched time.Time
	for {
		var replaced, mine bool
		var locked *LockoutError
		err := v.record.Update(ctx, func(r *record) bool {
			t := v.unseal(r.Token)
			replaced, locked = t != nil && (old == nil || t.id != old.id), v.lockedOut(r)
			if r.Lease != seen {
				seen, watched = r.Lease, time.Now()
			}
			age, _ := v.clock.Since(seen.Since)
			free := seen.Holder == "" || seen.Holder == me || max(age, time.Since(watched)) >= leaseTime
			if mine = free && !replaced && locked == nil; mine {
				r.Lease = lease{me, v.clock.Stamp()}
			}
			return mine
		})
		switch {
		case err != nil || replaced:
			return nil, err
		case locked != nil:
			return nil, locked
		case mine:
			return v.newLease(me), nil
		}
		select {
		case <-time.After(pollLease):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Seize takes the lease at once, whatever the token, the lockout and the holder.
func (v *Vault) Seize(ctx context.Context) *Lease {
	me := rand.Text()
	v.record.Write(ctx, func(r *record) { r.Lease = lease{me, v.clock.Stamp()} })
	return v.newLease(me)
}

func (v *Vault) newLease(holder string) *Lease {
	return &Lease{vault: v, holder: holder, mono: time.Now(), wall: v.clock.Now()}
}

// Renew extends the lease, and reports false if another process has taken it
// over. Call it before each request: a token's lifetime counts from then, as the
// server may start it at once.
func (l *Lease) Renew(ctx context.Context) (held bool) {
	l.vault.record.Write(ctx, func(r *record) {
		if held = r.Lease.Holder == l.holder; held {
			r.Lease.Since = l.vault.clock.Stamp()
		}
	})
	l.mono, l.wall = time.Now(), l.vault.clock.Now()
	return held
}

// Store ends the lease with a new token for everyone, which ends any lockout.
func (l *Lease) Store(ctx context.Context, value string, lifetime time.Duration) *Token {
	v := l.vault
	t, sealed := v.seal(value, lifetime, l.mono, l.wall)
	l.end(ctx, func(r *record) {
		r.Token = sealed
		r.forgive()
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unsealed = t
	return t
}

// Release ends the lease without a token, unless it has ended.
func (l *Lease) Release(ctx context.Context) {
	if !l.ended {
		l.end(ctx, func(*record) {})
	}
}

func (l *Lease) end(ctx context.Context, change func(*record)) {
	l.ended = true
	l.vault.record.Write(ctx, func(r *record) {
		if r.Lease.Holder == l.holder {
			r.Lease = lease{}
		}
		change(r)
	})
}
