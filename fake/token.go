package fake

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// RevokeTokens makes every token issued so far answer 401.
func (l *LinkHarbor) RevokeTokens() {
	l.keys.mu.Lock()
	defer l.keys.mu.Unlock()
	l.keys.revoked = l.keys.issued
}

// LockOut refuses exchanges with api_key_locked for d from now, as too many
// failures do. A d of zero ends a lockout.
//
// Assumption: the status is 423, and tokens already issued keep working. The
// fake takes all its callers for one IP address, so every key is refused.
func (l *LinkHarbor) LockOut(d time.Duration) {
	l.keys.mu.Lock()
	defer l.keys.mu.Unlock()
	l.keys.lockedUntil = time.Now().Add(d)
}

// exchange serves POST /v1/token.
func (l *LinkHarbor) exchange(a *answer, r *request) {
	fields, ok := readObject(a, bytes.NewReader(r.body.Bytes()))
	if !ok {
		return
	}
	var id, secret string
	if problem := cmp.Or(
		fields.takeString("key_id", &id),
		fields.takeString("key_secret", &secret),
		fields.leftOver(),
	); problem != nil {
		problem.write(a, http.StatusUnprocessableEntity)
		return
	}
	switch token, locked := l.keys.issue(id, secret); {
	case locked > 0:
		l.refuse(a, http.StatusLocked, codeLocked, "Too many exchanges have failed.", locked)
	case token == "":
		l.refuse(a, http.StatusUnauthorized, "", "The key's id or secret is wrong.", 0)
	default:
		l.count(&l.stats.Exchanges)
		writeJSON(a, http.StatusOK, struct {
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

// authorize reports whether r has a good token, and answers 401 if not.
func (l *LinkHarbor) authorize(a *answer, r *request) bool {
	var message string
	switch serial, expiry, ok := l.keys.open(bearer(r)); {
	case !ok:
		message = "The token is missing or was not issued here."
	case !time.Now().Before(expiry):
		l.count(&l.stats.ExpiredTokens)
		message = "The token has expired."
	case l.keys.isRevoked(serial):
		message = "The token was revoked."
	default:
		return true
	}
	l.refuse(a, http.StatusUnauthorized, "", message, 0)
	return false
}

// bearer returns the credential in r's Authorization header, if any.
func bearer(r *request) string {
	if scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return credential
	}
	return ""
}

// sign returns the HMAC-SHA256 of message in hex.
func sign(key string, message []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(message)
	return hex.EncodeToString(mac.Sum(nil))
}

// keyring exchanges keys for tokens. A token carries its own serial number and
// expiry under a signature, so none has to be remembered.
type keyring struct {
	secrets      map[string]string // by key id
	signingKey   string
	lifetime     time.Duration
	lockoutAfter int
	lockoutFor   time.Duration

	mu              sync.Mutex
	issued, revoked int64 // serial numbers: the latest, and the latest revoked
	failures        int   // in a row
	lockedUntil     time.Time
}

func newKeyring(c LinkHarborConfig) *keyring {
	lifetime := setting("TokenLifetime", c.TokenLifetime, 15*time.Minute)
	k := &keyring{
		secrets:      map[string]string{cmp.Or(c.KeyID, KeyID): cmp.Or(c.KeySecret, KeySecret)},
		signingKey:   rand.Text(),
		lifetime:     time.Duration(seconds(lifetime)) * time.Second,
		lockoutAfter: setting("LockoutAfter", c.LockoutAfter, 5),
		lockoutFor:   setting("LockoutFor", c.LockoutFor, 15*time.Minute),
	}
	maps.Copy(k.secrets, c.ExtraKeys)
	return k
}

// issue returns a token, or what is left of a lockout, or neither for a bad key.
func (k *keyring) issue(id, secret string) (token string, locked time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	if now.Before(k.lockedUntil) {
		return "", k.lockedUntil.Sub(now)
	}
	if want, ok := k.secrets[id]; !ok || secret != want {
		if k.failures++; k.failures == k.lockoutAfter {
			k.failures, k.lockedUntil = 0, now.Add(k.lockoutFor)
		}
		return "", 0
	}
	k.failures = 0
	k.issued++
	claims := fmt.Sprintf("%d-%d", k.issued, now.Add(k.lifetime).UnixNano())
	return claims + "." + sign(k.signingKey, []byte(claims)), 0
}

// open returns what a token says, if this keyring issued it.
func (k *keyring) open(token string) (serial int64, expiry time.Time, ok bool) {
	claims, signature, _ := strings.Cut(token, ".")
	if signature != sign(k.signingKey, []byte(claims)) {
		return 0, time.Time{}, false
	}
	// The signature shows that issue wrote these numbers.
	first, second, _ := strings.Cut(claims, "-")
	serial, _ = strconv.ParseInt(first, 10, 64)
	nanos, _ := strconv.ParseInt(second, 10, 64)
	return serial, time.Unix(0, nanos), true
}

func (k *keyring) isRevoked(serial int64) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return serial <= k.revoked
}
