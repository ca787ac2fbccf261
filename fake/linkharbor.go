package fake

import (
	"cmp"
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
