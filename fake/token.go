package fake

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"
)

// bearer returns the credential in r's Authorization header, if any.
func bearer(r *request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return credential
	}
	return ""
}

// keyring exchanges keys for tokens.
type keyring struct {
	lifetime     time.Duration
	lockoutAfter int
	lockoutFor   time.Duration

	mu          sync.Mutex
	byID        map[string]*key
	tokens      map[string]grant
	failures    int // in a row
	lockedUntil time.Time
}

type key struct {
	id, secret string
	workspace  *Workspace
}

// A grant is what a token stands for.
type grant struct {
	key    *key
	expiry time.Time
}

func newKeyring(c LinkHarborConfig) *keyring {
	return &keyring{
		lifetime:     time.Duration(seconds(setting("TokenLifetime", c.TokenLifetime, 15*time.Minute))) * time.Second,
		lockoutAfter: setting("LockoutAfter", c.LockoutAfter, 5),
		lockoutFor:   setting("LockoutFor", c.LockoutFor, 15*time.Minute),
		byID:         map[string]*key{},
		tokens:       map[string]grant{},
	}
}

// issue returns a token, or what is left of a lockout, or neither for a bad key.
func (k *keyring) issue(id, secret string) (token string, locked time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	if now.Before(k.lockedUntil) {
		return "", k.lockedUntil.Sub(now)
	}
	key := k.byID[id]
	if key == nil || secret != key.secret {
		k.failures++
		if k.failures == k.lockoutAfter {
			k.failures = 0
			k.lockedUntil = now.Add(k.lockoutFor)
		}
		return "", 0
	}
	k.failures = 0
	token = rand.Text()
	k.tokens[token] = grant{key, now.Add(k.lifetime)}
	return token, 0
}

// find returns a token's grant, unless the token or its key has been revoked.
func (k *keyring) find(token string) (grant, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	g, ok := k.tokens[token]
	return g, ok && k.byID[g.key.id] == g.key
}
