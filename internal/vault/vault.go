// Package vault is where the callers and processes that use one key agree on its
// token, on who fetches the next, and on whether anyone may try. Without a store
// it serves one client.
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

	"github.com/harborkit/harborkit/internal/shared"
)

// A Token is a bearer token and its age. No fmt verb prints its value.
type Token struct {
	Lifetime time.Duration
	Fetched  bool // by this vault's client, not by another
	Stale    bool // it is to be replaced, and serves only if that fails

	id    string // tells tokens apart, even if the server repeats a value
	value func() string
	vault *Vault
	// When it was asked for. The monotonic clock stops while a machine sleeps,
	// and the wall clock can be set back, so the older of the two ages counts.
	mono, wall time.Time
}

// Value is what goes in the header.
func (t *Token) Value() string { return t.value() }

// Vault is that of the key which bought t.
func (t *Token) Vault() *Vault { return t.vault }

// Age is the time since t was asked for.
func (t *Token) Age() time.Duration { return max(time.Since(t.mono), t.vault.clock.Now().Sub(t.wall)) }

// Left is the time until t expires.
func (t *Token) Left() time.Duration { return t.Lifetime - t.Age() }

// A Vault holds one key's token. It is safe for concurrent use.
type Vault struct {
	clock  shared.Clock
	aead   cipher.AEAD
	record *shared.Value[record]

	mu       sync.Mutex
	unsealed *Token // the record's token as last opened, for its monotonic age
	rejected string // the id of the last token that the server refused
}

// record is the stored form of a vault.
type record struct {
	Token    sealedToken `json:"token,omitzero"`
	Lease    lease       `json:"lease,omitzero"`
	Lockout  lockout     `json:"bar,omitzero"`
	Refusals int         `json:"strikes,omitzero"`  // in a row, of those whose cooldown doubles
	Rejected bool        `json:"rejected,omitzero"` // the secret has been, since its last token
}

type sealedToken struct {
	ID       string        `json:"id"`
	Sealed   []byte        `json:"sealed"`
	Issued   shared.Stamp  `json:"issued"`
	Lifetime time.Duration `json:"lifetime_ns"`
	Stale    bool          `json:"stale,omitzero"`
}

// New returns the vault of a key's identity and secret. The link may be nil.
func New(link *shared.Link, local shared.Clock, identity, secret string) (*Vault, error) {
	// The record's name comes from the secret too, so that a client with a wrong
	// secret can neither replace the token nor lock out those with the right one.
	keys, err := hkdf.Key(sha256.New, []byte(secret), []byte(identity), "harborkit token v1", 48)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(keys[:32])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &Vault{clock: local, aead: aead, record: shared.NewValue(link, "token-"+hex.EncodeToString(keys[32:]), (*record).merge)}, nil
}

func (r *record) merge(local *record) {
	if local.Token.Issued.At.After(r.Token.Issued.At) {
		r.Token = local.Token // Sealed is never modified, so it can be shared.
	}
	r.Token.Stale = r.Token.Stale || local.Token.Stale && local.Token.ID == r.Token.ID
	if local.Lockout.Since.At.After(r.Lockout.Since.At) {
		r.Lockout, r.Refusals, r.Rejected = local.Lockout, local.Refusals, local.Rejected
	}
	if r.Token.Issued.At.After(r.Lockout.Since.At) {
		r.forgive()
	}
}

// Current returns the token as last seen, which may have expired, or nil if there
// is none. It does no I/O.
func (v *Vault) Current() (t *Token) {
	v.record.Peek(func(r *record) { t = v.unseal(r.Token) })
	return t
}

// Reject forgets a token that the server refused, but never its successor.
func (v *Vault) Reject(t *Token) {
	v.record.Peek(func(r *record) {
		if r.Token.ID == t.id {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.rejected = t.id
		}
	})
}

// MarkStale asks every process to replace t, but never its successor.
func (v *Vault) MarkStale(ctx context.Context, t *Token) {
	v.record.Write(ctx, func(r *record) { r.Token.Stale = r.Token.Stale || r.Token.ID == t.id })
}

// unseal returns nil if there is no token. One from another machine is taken to be as old as it could be.
func (v *Vault) unseal(s sealedToken) *Token {
	v.mu.Lock()
	defer v.mu.Unlock()
	if s.ID == v.rejected {
		return nil
	}
	if v.unsealed != nil && v.unsealed.id == s.ID {
		if s.Stale != v.unsealed.Stale {
			changed := *v.unsealed // Callers hold the original.
			changed.Stale, v.unsealed = s.Stale, &changed
		}
		return v.unsealed
	}
	plain, err := v.aead.Open(nil, nil, s.Sealed, []byte(s.ID))
	if err != nil {
		return nil
	}
	_, age := v.clock.Since(s.Issued)
	v.unsealed = &Token{
		Lifetime: s.Lifetime, Stale: s.Stale, id: s.ID, value: func() string { return string(plain) },
		vault: v, mono: time.Now().Add(-age), wall: v.clock.Now().Add(-age),
	}
	return v.unsealed
}

// seal returns a token that was asked for at the given times, and its stored form.
func (v *Vault) seal(value string, lifetime time.Duration, mono, wall time.Time) (*Token, sealedToken) {
	t := &Token{Lifetime: lifetime, Fetched: true, id: rand.Text(), value: func() string { return value }, vault: v, mono: mono, wall: wall}
	return t, sealedToken{
		ID: t.id, Sealed: v.aead.Seal(nil, nil, []byte(value), []byte(t.id)),
		Issued: shared.Stamp{Host: v.clock.Host(), At: wall}, Lifetime: lifetime,
	}
}
