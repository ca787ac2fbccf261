package fake

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"
)

// AddKey gives the workspace another key. One that had the same id is revoked.
func (ws *Workspace) AddKey(id, secret string) {
	k := ws.harbor.keys
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byID[id] = &key{id, secret, ws}
}

// RevokeKey makes exchanges of a key fail with a 401, and count towards a lockout.
// Assumption: its tokens get a 401 at once.
func (l *LinkHarbor) RevokeKey(id string) {
	l.keys.mu.Lock()
	defer l.keys.mu.Unlock()
	delete(l.keys.byID, id)
}

// RevokeTokens makes every token issued so far get a 401.
func (l *LinkHarbor) RevokeTokens() {
	l.keys.mu.Lock()
	defer l.keys.mu.Unlock()
	clear(l.keys.tokens)
}

// LockOut refuses exchanges with api_key_locked for d from now, as too many
// failures do. A d of zero ends a lockout.
//
// Assumption: the status is 423, and tokens already issued keep working. Every key
// is refused.
func (l *LinkHarbor) LockOut(d time.Duration) {
	l.keys.mu.Lock()
	defer l.keys.mu.Unlock()
	l.keys.lockedUntil = time.Now().Add(d)
}

// exchange serves POST /v1/token.
func (l *LinkHarbor) exchange(w *response, r *request) {
	fields, ok := readObject(w, bytes.NewReader(r.body.Bytes()))
	if !ok {
		return
	}
	var id, secret string
	idProblem := fields.takeString("key_id", &id)
	secretProblem := fields.takeString("key_secret", &secret)
	if problem := cmp.Or(idProblem, secretProblem, fields.leftOver()); problem != nil {
		problem.write(w, http.StatusUnprocessableEntity)
		return
	}
	token, locked := l.keys.issue(id, secret)
	switch {
	case locked > 0:
		l.refuse(w, http.StatusLocked, codeLocked, "Too many exchanges have failed.", locked)
	case token == "":
		l.refuse(w, http.StatusUnauthorized, "", "The key's id or secret is wrong.", 0)
	default:
		l.count(&l.stats.Exchanges)
		writeJSON(w, http.StatusOK, struct {
			Token     string `json:"token"`
			ExpiresIn int    `json:"expires_in"`
		}{token, seconds(l.keys.lifetime)})
	}
}

// takeString moves a required string out of o.
func (o object) takeString(name string, to *string) *harborError {
	if json.Unmarshal(o[name], to) != nil || *to == "" {
		return invalid(name, "required", 0)
	}
	delete(o, name)
	return nil
}

// leftOver refuses a field that remains in o.
func (o object) leftOver() *harborError {
	for name := range o {
		return invalid(name, "unknown", 0)
	}
	return nil
}

// authorize returns the workspace of r's token, or responds with 401 and returns nil.
func (l *LinkHarbor) authorize(w *response, r *request) *Workspace {
	t, ok := l.keys.find(bearer(r))
	switch {
	case !ok:
		l.refuse(w, http.StatusUnauthorized, "", "The token is missing, unknown or revoked.", 0)
	case !time.Now().Before(t.expiry):
		l.count(&l.stats.ExpiredTokens)
		l.refuse(w, http.StatusUnauthorized, "", "The token has expired.", 0)
	default:
		return t.key.workspace
	}
	return nil
}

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
