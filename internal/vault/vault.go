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
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"time"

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
