package harborkit

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/harborkit/harborkit/internal/clock"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/internal/window"
)

const (
	exchangeLease = 10 * time.Second // how long one process may keep the others waiting for a token
	pollLease     = 100 * time.Millisecond
	// Failed exchanges lock the user's IP address, so rejected credentials rest, twice as long each time.
	firstBar, longestBar = time.Minute, time.Hour
)

// A vault is where the clients of one key agree on its token, on who fetches the
// next, and on whether anyone may try. Without a store it serves one client.
type vault struct {
	client *Client
	aead   cipher.AEAD
	record *shared.Value[tokenRecord]
}

// tokenRecord is the stored form of a vault.
type tokenRecord struct {
	Token   sealedToken `json:"token,omitzero"`
	Lease   lease       `json:"lease,omitzero"`
	Bar     bar         `json:"bar,omitzero"`
	Strikes int         `json:"strikes,omitzero"` // rejections in a row
}

type sealedToken struct {
	ID       string        `json:"id"`
	Sealed   []byte        `json:"sealed"`
	Issued   clock.Stamp   `json:"issued"`
	Lifetime time.Duration `json:"lifetime_ns"`
}

type lease struct {
	Holder string      `json:"holder"`
	Since  clock.Stamp `json:"since"`
}

// A bar forbids exchanges for a time, and keeps the answer that caused it.
type bar struct {
	Since   clock.Stamp   `json:"since"`
	For     time.Duration `json:"for_ns"`
	Status  int           `json:"status"`
	Code    string        `json:"code"`
	Message string        `json:"message"`
}

func newVault(c *Client, link *shared.Link) (*vault, error) {
	// The record's name comes from the secret too, so that a client with a wrong
	// secret can neither replace the token nor bar those with the right one.
	keys, err := hkdf.Key(sha256.New, []byte(c.service.Credential.secret()), []byte(c.identity), "harborkit token v1", 48)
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
	return &vault{c, aead, shared.NewValue(link, "token-"+hex.EncodeToString(keys[32:]), (*tokenRecord).merge)}, nil
}

func (r *tokenRecord) merge(local *tokenRecord) {
	if local.Token.Issued.At.After(r.Token.Issued.At) {
		r.Token = local.Token // Sealed is never modified, so it can be shared.
	}
	if local.Bar.Since.At.After(r.Bar.Since.At) {
		r.Bar, r.Strikes = local.Bar, local.Strikes
	}
}

// obtain returns the stored token if adopt accepts it, and otherwise a new one:
// from an exchange of its own, or from that of the process that holds the lease.
func (v *vault) obtain(ctx context.Context, adopt func(*token) bool) (*token, error) {
	local := v.client.cfg.clock
	me := rand.Text()
	var seen lease // the lease being waited out, and since when on this machine
	var watched time.Time
	for {
		var stored *token
		var barred error
		var mine bool
		err := v.record.Update(ctx, func(r *tokenRecord) bool {
			barred, mine = nil, false
			if stored = v.unseal(r.Token); stored != nil && adopt(stored) {
				return false
			}
			stored = nil
			if barred = v.barred(r.Bar); barred != nil {
				return false
			}
			if r.Lease != seen {
				seen, watched = r.Lease, time.Now()
			}
			age, _ := local.Since(r.Lease.Since)
			if mine = seen.Holder == "" || seen.Holder == me || max(age, time.Since(watched)) >= exchangeLease; mine {
				r.Lease = lease{me, local.Stamp()}
			}
			return mine
		})
		switch {
		case err != nil:
			return nil, err
		case stored != nil || barred != nil:
			return stored, barred
		case mine:
			if t, err := v.exchange(ctx, me); !errors.Is(err, errLeaseLost) {
				return t, err
			}
		}
		select {
		case <-time.After(pollLease):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// exchange fetches a token under the lease, and records the result for the others.
func (v *vault) exchange(ctx context.Context, holder string) (*token, error) {
	// A wait, as after a 429, can outlast the lease, and all who took it in turn would then send together.
	t, err := v.client.exchange(ctx, func() (held bool) {
		v.write(ctx, func(r *tokenRecord) {
			if held = r.Lease.Holder == holder; held {
				r.Lease.Since = v.client.cfg.clock.Stamp()
			}
		})
		return held
	})
	if errors.Is(err, errLeaseLost) {
		return nil, err
	}
	refusal, _ := errors.AsType[*APIError](err)
	v.write(ctx, func(r *tokenRecord) {
		if r.Lease.Holder == holder {
			r.Lease = lease{}
		}
		switch {
		case err == nil:
			r.Token, r.Bar, r.Strikes = v.seal(t), bar{}, 0
		case refusal != nil && (refusal.Is(ErrKeyLocked) || refusal.Is(ErrUnauthorized)):
			v.bar(r, refusal)
		}
	})
	return t, err
}

// write changes the record, even if ctx has ended.
func (v *vault) write(ctx context.Context, change func(*tokenRecord)) {
	_ = v.record.Update(context.WithoutCancel(ctx), func(r *tokenRecord) bool { // Fails only when its context ends.
		change(r)
		return true
	})
}

// bar forbids exchanges after a lockout or a rejection. Assumption: a lockout
// that names no wait deserves the same rest as a rejection.
func (v *vault) bar(r *tokenRecord, e *APIError) {
	wait := min(e.RetryAfter, window.MaxPause)
	if wait == 0 || e.Code != CodeKeyLocked {
		if v.barred(r.Bar) == nil {
			r.Strikes++
		}
		wait = max(wait, min(firstBar<<min(max(0, r.Strikes-1), 10), longestBar))
	}
	r.Bar = bar{v.client.cfg.clock.Stamp(), wait, e.StatusCode, plain.Short(e.Code, 100), plain.Short(e.Message, 300)}
}

// barred returns the error that stands in for an exchange while b lasts.
func (v *vault) barred(b bar) error {
	age, _ := v.client.cfg.clock.Since(b.Since)
	if age >= b.For {
		return nil
	}
	return &APIError{
		Method: "POST", Path: tokenPath, StatusCode: b.Status, Code: b.Code, Message: b.Message, RetryAfter: b.For - age,
		cause: errors.New("not tried again yet, because failed exchanges lock the key and the IP address"), exchange: true,
	}
}

func (v *vault) seal(t *token) sealedToken {
	return sealedToken{
		ID: t.id, Sealed: v.aead.Seal(nil, nil, []byte(t.value()), []byte(t.id)),
		Issued: clock.Stamp{Host: v.client.cfg.clock.Host(), At: t.wall}, Lifetime: t.lifetime,
	}
}

// unseal returns nil if there is no token. One from another machine is taken to be as old as it could be.
func (v *vault) unseal(s sealedToken) *token {
	value, err := v.aead.Open(nil, nil, s.Sealed, []byte(s.ID))
	if err != nil {
		return nil
	}
	local := v.client.cfg.clock
	_, age := local.Since(s.Issued)
	return &token{s.ID, hide(string(value)), s.Lifetime, time.Now().Add(-age), local.Now().Add(-age)}
}
