// Package vault keeps the token of one API key, so that all the callers and processes
// that use the key share it. Without a store it serves one client.
//
// A vault holds three things:
//
//   - The current [Token], encrypted with the key's secret.
//   - A [Lease], which lets one process at a time fetch the next token.
//   - A lockout, which forbids fetching for a while after the server has refused the
//     key, because failed token exchanges lock the key and the IP address.
package vault

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/shared"
)

// A Vault holds one key's token. It is safe for concurrent use.
type Vault struct {
	clock  shared.Clock
	aead   cipher.AEAD
	record *shared.Value[record]

	mu         sync.Mutex
	cached     *Token    // the record's token as last decrypted, kept for its monotonic age
	rejectedID string    // of the last token that the server refused
	staleID    string    // of the last token that was seen to be marked stale
	fetchedAt  time.Time // when this vault's client last stored a token
}

// record is the stored form of a vault.
type record struct {
	Token    sealedToken `json:"token,omitzero"`
	Lease    lease       `json:"lease,omitzero"`
	Lockout  lockout     `json:"bar,omitzero"`
	Refusals int         `json:"strikes,omitzero"`  // refusals in a row with a [Doubling] cooldown
	Rejected bool        `json:"rejected,omitzero"` // the secret has been rejected since it last bought a token
}

// New returns the vault of a key's identity and secret. The link may be nil.
func New(link *shared.Link, clock shared.Clock, identity, secret string) (*Vault, error) {
	// The record's name comes from the secret too, so that a client with a wrong
	// secret can neither replace the token nor lock out those with the right one.
	derived, err := hkdf.Key(sha256.New, []byte(secret), []byte(identity), "harborkit token v1", 48)
	if err != nil {
		return nil, err
	}
	aesKey, name := derived[:32], derived[32:]
	block, err := aes.NewCipher(aesKey)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	value := shared.NewValue(link, "token-"+hex.EncodeToString(name), (*record).merge)
	return &Vault{clock: clock, aead: aead, record: value}, nil
}

// merge adds to r what happened to a client's own copy while the store was down.
func (r *record) merge(local *record) {
	if local.Token.Issued.At.After(r.Token.Issued.At) {
		r.Token = local.Token // Sealed is never modified, so it can be shared.
	}
	if local.Token.Stale && local.Token.ID == r.Token.ID {
		r.Token.Stale = true
	}
	if local.Lockout.Since.At.After(r.Lockout.Since.At) {
		r.Lockout = local.Lockout
		r.Refusals = local.Refusals
		r.Rejected = local.Rejected
	}
	if r.Token.Issued.At.After(r.Lockout.Since.At) {
		r.clearLockout()
	}
}

// countRefusal records a refusal, and returns its cooldown. A refusal that arrives during a
// lockout is of a request that was already in flight, so it does not lengthen the cooldown.
func (r *record) countRefusal(c Cooldown, lockedOut bool) time.Duration {
	switch c {
	case Doubling:
		if !lockedOut {
			r.Refusals++
		}
		doublings := min(max(0, r.Refusals-1), 10) // The cap prevents an overflow.
		return min(FirstCooldown<<doublings, longestDoubling)
	case Rejected:
		if r.Rejected && !lockedOut {
			return rejectedCooldown
		}
		r.Rejected = true
		return FirstCooldown
	}
	return 0
}

// clearLockout ends a lockout, and forgets the refusals that led to it.
func (r *record) clearLockout() {
	r.Lockout = lockout{}
	r.Refusals = 0
	r.Rejected = false
}

// Current returns the token as last seen, which may have expired, or nil if there
// is none. It does no I/O.
func (v *Vault) Current() (t *Token) {
	v.record.Peek(func(r *record) { t = v.unseal(r.Token) })
	return t
}

// Reject forgets a token that the server refused. It does nothing if t has already been replaced.
func (v *Vault) Reject(t *Token) {
	v.record.Peek(func(r *record) {
		if r.Token.ID == t.id {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.rejectedID = t.id
		}
	})
}

// MarkStale tells every process that a call lacked a scope with t. It does nothing if t
// has already been marked or replaced.
func (v *Vault) MarkStale(ctx context.Context, t *Token) {
	var marked bool
	v.record.Peek(func(r *record) { marked = r.Token.ID == t.id && r.Token.Stale })
	if marked {
		return
	}
	v.record.Write(ctx, func(r *record) {
		if r.Token.ID == t.id {
			r.Token.Stale = true
		}
	})
}

// replacementsAfter returns the Replacements of the token that takes old's place.
func (v *Vault) replacementsAfter(old sealedToken) int {
	age, _ := v.clock.Since(old.Issued)
	if !old.Stale || age > replaceInterval {
		return 0
	}
	return old.Replacements + 1
}

// seal returns the stored form of t.
func (v *Vault) seal(t *Token) sealedToken {
	return sealedToken{
		ID:           t.id,
		Sealed:       v.aead.Seal(nil, nil, []byte(t.value()), []byte(t.id)),
		Issued:       shared.Stamp{Host: v.clock.Host(), At: t.wall},
		Lifetime:     t.Lifetime,
		Replacements: t.replacements,
	}
}

// unseal decrypts a stored token. It returns nil if there is none, or it has been rejected.
// A token from another machine is taken to be as old as that machine's clock allows.
func (v *Vault) unseal(s sealedToken) *Token {
	v.mu.Lock()
	defer v.mu.Unlock()
	if s.ID == v.rejectedID {
		return nil
	}
	if s.Stale {
		v.staleID = s.ID
	}
	if v.cached != nil && v.cached.id == s.ID {
		return v.cached
	}
	value, err := v.aead.Open(nil, nil, s.Sealed, []byte(s.ID))
	if err != nil {
		return nil
	}
	_, age := v.clock.Since(s.Issued)
	v.cached = &Token{
		Lifetime:     s.Lifetime,
		id:           s.ID,
		value:        func() string { return string(value) },
		vault:        v,
		replacements: s.Replacements,
		mono:         time.Now().Add(-age),
		wall:         v.clock.Now().Add(-age),
	}
	return v.cached
}

// Acquire waits for the right to replace old, which may be nil. It returns no
// lease and no error if another token has come meanwhile, and a [*LockoutError] while
// exchanges are forbidden.
func (v *Vault) Acquire(ctx context.Context, old *Token) (*Lease, error) {
	me := rand.Text()
	var watch leaseWatch
	for {
		var replaced, acquired bool
		var locked *LockoutError
		err := v.record.Update(ctx, func(r *record) bool {
			current := v.unseal(r.Token)
			replaced = current != nil && (old == nil || current.id != old.id)
			locked = v.lockedOut(r)
			age := watch.age(r.Lease, v.clock)
			free := r.Lease.Holder == "" || r.Lease.Holder == me || age >= leaseTime
			acquired = free && !replaced && locked == nil
			if acquired {
				r.Lease = lease{me, v.clock.Stamp()}
			}
			return acquired
		})
		switch {
		case err != nil || replaced:
			return nil, err
		case locked != nil:
			return nil, locked
		case acquired:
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

// LockOut forbids exchanges for wait or for the cooldown, whichever is longer, and returns
// for how long. A lockout that is in force is never shortened.
func (v *Vault) LockOut(ctx context.Context, cause Refusal, wait time.Duration, c Cooldown) (left time.Duration) {
	cause.Code = plain.Short(cause.Code, 100)
	cause.Message = plain.Short(cause.Message, 300)
	v.record.Write(ctx, func(r *record) {
		inForce := v.lockedOut(r)
		cooldown := r.countRefusal(c, inForce != nil)
		left = max(wait, cooldown)
		if inForce != nil && inForce.Left > left {
			left = inForce.Left
			return
		}
		r.Lockout = lockout{v.clock.Stamp(), left, cause}
	})
	return left
}

// lockedOut returns the lockout that is in force, or nil.
func (v *Vault) lockedOut(r *record) *LockoutError {
	age, _ := v.clock.Since(r.Lockout.Since)
	if age >= r.Lockout.For {
		return nil
	}
	return &LockoutError{r.Lockout.Refusal, r.Lockout.For - age}
}
