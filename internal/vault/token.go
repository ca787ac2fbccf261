package vault

import (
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
