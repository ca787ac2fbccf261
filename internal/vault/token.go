package vault

import (
	"context"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

// A token that lacks a scope is replaced in case the scope has been granted since. Often
// it has not, so these limits keep a failing program from making an exchange for each call.
const (
	// One client replaces a stale token at most this often.
	replaceInterval = time.Minute
	// A command that is run again is a new client each time. The first few runs in a row
	// replace a stale token at once. After that, a token is kept until it is minStaleAge old.
	freeReplacements = 3
	minStaleAge      = 10 * time.Second
)

// A Token is a bearer token and its age. No fmt verb prints its value.
type Token struct {
	Lifetime time.Duration
	Fetched  bool // by this vault's client, not by another

	id           string // tells tokens apart, even if the server repeats a value
	value        func() string
	vault        *Vault
	replacements int // see sealedToken

	// When it was asked for. The monotonic clock stops while a machine sleeps,
	// and the wall clock can be set back, so the older of the two ages counts.
	mono, wall time.Time
}

// sealedToken is the stored form of a [Token].
type sealedToken struct {
	ID       string        `json:"id"`
	Sealed   []byte        `json:"sealed"`
	Issued   shared.Stamp  `json:"issued"`
	Lifetime time.Duration `json:"lifetime_ns"`
	Stale    bool          `json:"stale,omitzero"`
	// Replacements counts the tokens just before this one that were each replaced,
	// as stale, within replaceInterval of being issued.
	Replacements int `json:"replacements,omitzero"`
}

// Value is what goes in the header.
func (t *Token) Value() string { return t.value() }

// Vault returns the vault that t came from.
func (t *Token) Vault() *Vault { return t.vault }

// Age is the time since t was asked for.
func (t *Token) Age() time.Duration {
	return max(time.Since(t.mono), t.vault.clock.Now().Sub(t.wall))
}

// Left is the time until t expires.
func (t *Token) Left() time.Duration { return t.Lifetime - t.Age() }

// Stale reports whether t has been marked by [Vault.MarkStale], and this client may now
// replace it. A stale token is still valid, and is used if no other can be had.
func (t *Token) Stale() bool {
	v := t.vault
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.staleID != t.id || time.Since(v.fetchedAt) <= replaceInterval {
		return false
	}
	return t.replacements < freeReplacements || t.Age() >= minStaleAge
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
