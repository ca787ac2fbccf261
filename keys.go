package harborkit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/internal/vault"
)

// A keySource gives the key that buys tokens: a fixed one, or what a workspace's function returns.
type keySource struct {
	id     string
	secret secret

	workspace string
	fetch     func(context.Context) (id, secret string, err error)
}

func (s *keySource) get(ctx context.Context) (id, secret string, err error) {
	if s.fetch == nil {
		return s.id, s.secret(), nil
	}
	id, secret, err = s.fetch(ctx)
	if id, secret = strings.TrimSpace(id), strings.TrimSpace(secret); err == nil && (id == "" || secret == "") {
		err = errors.New("it returned an empty id or secret")
	}
	return id, secret, err
}

// A keyError is a failure of the key's function. It counts as an outage.
type keyError struct{ cause error }

func (e keyError) Error() string {
	return "the key function failed: " + plain.Short(e.cause.Error(), 1000)
}
func (e keyError) Unwrap() []error { return []error{ErrNetwork, e.cause} }

// An apiKey is a key, and the vault of its token and its cooldown.
type apiKey struct {
	id     string
	secret secret
	vault  *vault.Vault
}

// maxKeys is how many keys a client remembers. Replicas of a secret manager may disagree
// for a while, and a key that comes back must find its cooldown still in force.
const maxKeys = 8

// A keyring holds the keys that a client has been given, the latest first. Only a
// refresh changes it, and anyone may read it.
type keyring struct{ keys atomic.Pointer[[]*apiKey] }

func (r *keyring) all() []*apiKey {
	if keys := r.keys.Load(); keys != nil {
		return *keys
	}
	return nil
}

// ask gets c's present key from its source. The same key always gives the same pointer.
func (r *keyring) ask(ctx context.Context, c *Client) (*apiKey, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.timeout)
	defer cancel()
	id, secret, err := c.service.Credential.source.get(ctx)
	if err != nil {
		return nil, keyError{redactError(err, append(r.secrets(), secret))}
	}
	keys := slices.Clone(r.all())
	k := &apiKey{id: id, secret: hide(secret)}
	if i := slices.IndexFunc(keys, func(k *apiKey) bool { return k.id == id && k.secret() == secret }); i >= 0 {
		k = keys[i]
		keys = slices.Delete(keys, i, i+1)
	} else if k.vault, err = vault.New(c.link, c.cfg.clock, shared.Digest(c.BaseURL(), id), secret); err != nil {
		return nil, err
	}
	r.keys.Store(new(slices.Insert(keys[:min(len(keys), maxKeys-1)], 0, k)))
	return k, nil
}

// token returns the valid token of the latest key that has one, or nil. So an old key's
// token serves until the new key has bought one.
func (r *keyring) token() *vault.Token {
	for _, k := range r.all() {
		if t := k.vault.Current(); valid(t) {
			return t
		}
	}
	return nil
}

func (r *keyring) secrets() (secrets []string) {
	for _, k := range r.all() {
		secrets = append(secrets, k.secret())
	}
	return secrets
}
