package fake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

const (
	tokenPath = "/v1/token"
	maxTarget = 16 << 10 // path and query together
)

// LinkHarborConfig configures [NewLinkHarbor]. A zero field takes its default.
type LinkHarborConfig struct {
	// KeyID and KeySecret are the first workspace's key: by default [KeyID] and [KeySecret].
	KeyID, KeySecret string
	// ExtraKeys maps the ids of its further keys to their secrets. All share one budget.
	ExtraKeys map[string]string

	// Limit is the "user" bucket's requests a minute, in each workspace: by default 600.
	Limit int
	// TokenLimit is the "token" bucket's exchanges a minute. Assumption: 60.
	TokenLimit int
	// TokenLifetime is how long a token lasts, rounded up to whole seconds: by
	// default 15 minutes.
	TokenLifetime time.Duration

	// LockoutAfter failed exchanges in a row bring a lockout that lasts for
	// LockoutFor. Assumption: 5 and 15 minutes.
	LockoutAfter int
	LockoutFor   time.Duration

	// MaxBodyBytes caps a request's body. Assumption: 1 MiB, on every route.
	MaxBodyBytes int64

	// LogSize is how many of the latest calls the log keeps. Zero keeps them
	// all, and a negative size none.
	LogSize int
}

// LinkHarbor imitates the service. It serves the two documented routes, POST
// /v1/token and GET /v1/pages, and any that the user mounts.
//
// It begins with one [Workspace], whose methods it has. Faults, the log, the
// clock, the "token" bucket and a lockout are common to all its workspaces, as
// it takes all its callers for one IP address.
//
// Assumption: a path over 16 KB gets a 414. That and the 401 for a bad token
// come before the budget and carry none of its headers. A 404 and a 413 come
// after it and are charged.
type LinkHarbor struct {
	*server
	*Workspace
	harborErrors
	keys  *keyring
	token *bucket
	limit int // of each workspace's user bucket
}

// NewLinkHarbor returns a service whose one workspace has no pages. It panics if a limit is negative.
func NewLinkHarbor(c LinkHarborConfig) *LinkHarbor {
	l := &LinkHarbor{
		keys:  newKeyring(c),
		token: &bucket{name: "token", limit: setting("TokenLimit", c.TokenLimit, 60)},
		limit: setting("Limit", c.Limit, 600),
	}
	l.server = newServer(l, setting("MaxBodyBytes", c.MaxBodyBytes, 1<<20), c.LogSize)
	l.harborErrors = harborErrors{codes: map[int]string{http.StatusRequestEntityTooLarge: codeRequest}, bodyCap: l.maxBody}
	l.faults.spared = tokenPath
	l.Workspace = l.AddWorkspace("")
	l.AddKey(cmp.Or(c.KeyID, KeyID), cmp.Or(c.KeySecret, KeySecret))
	for id, secret := range c.ExtraKeys {
		l.AddKey(id, secret)
	}
	return l
}

func (l *LinkHarbor) serve(w *response, r *request) {
	if len(r.URL.RequestURI()) > maxTarget {
		l.refuse(w, http.StatusRequestURITooLong, "", "The path and query are over 16 KB.", 0)
		return
	}
	if r.Method == http.MethodPost && r.URL.Path == tokenPath {
		l.token.meter(w, l.now, func() {
			if r.tooLarge {
				l.refuseTooLarge(w, r)
				return
			}
			l.exchange(w, r)
		})
		return
	}
	ws := l.authorize(w, r)
	if ws == nil {
		return
	}
	w.workspace = ws.name
	h, pattern := ws.routes.find(r.Request)
	ws.bucketAt(pattern).meter(w, l.now, func() {
		switch {
		case h == nil:
			l.refuse(w, http.StatusNotFound, "", "No such route is mounted on the fake.", 0)
		case r.tooLarge:
			l.refuseTooLarge(w, r)
		default:
			r.forward(w, h)
		}
	})
}

// refuseTooLarge responds with 413.
//
// Assumption: a multipart body is what LinkHarbor calls an uploaded file.
func (l *LinkHarbor) refuseTooLarge(w *response, r *request) {
	code := codeRequest
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		code = codePayload
	}
	l.refuse(w, http.StatusRequestEntityTooLarge, code, "The body is too large.", 0)
}

// AddWorkspace returns a new, empty workspace, which needs [Workspace.AddKey].
// The name is for [Call.Workspace].
func (l *LinkHarbor) AddWorkspace(name string) *Workspace {
	user := &bucket{name: "user", limit: l.limit}
	ws := &Workspace{
		name: name, harbor: l, user: user, pages: []json.RawMessage{},
		buckets: map[string]*bucket{user.name: user, l.token.name: l.token}, charges: map[string]*bucket{},
	}
	ws.routes.documented.HandleFunc("GET /v1/pages", ws.listPages)
	return ws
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
