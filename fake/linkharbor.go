package fake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	tokenPath = "/v1/token"
	maxTarget = 16 << 10 // path and query together
)

// LinkHarborConfig configures [NewLinkHarbor]. A zero field takes its default.
type LinkHarborConfig struct {
	// KeyID and KeySecret are the workspace's key: by default [KeyID] and [KeySecret].
	KeyID, KeySecret string
	// ExtraKeys maps the ids of further keys to their secrets. All share one budget.
	ExtraKeys map[string]string

	// Limit is the "user" bucket's requests a minute: by default 600.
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

// LinkHarbor imitates one LinkHarbor workspace. It serves the two documented
// routes, POST /v1/token and GET /v1/pages, and any that the user mounts.
//
// Assumption: a path over 16 KB gets a 414. That and the 401 for a bad token
// come before the budget and carry none of its headers. A 404 and a 413 come
// after it and are charged.
type LinkHarbor struct {
	*server
	harborErrors
	keys        *keyring
	user, token *bucket
	routes      routes

	mu      sync.Mutex
	pages   []json.RawMessage
	buckets map[string]*bucket // by name
	charges map[string]*bucket // by pattern, for routes outside the user bucket
}

// NewLinkHarbor returns a workspace with no pages. It panics if a limit is negative.
func NewLinkHarbor(c LinkHarborConfig) *LinkHarbor {
	l := &LinkHarbor{
		keys:    newKeyring(c),
		user:    &bucket{name: "user", limit: setting("Limit", c.Limit, 600)},
		token:   &bucket{name: "token", limit: setting("TokenLimit", c.TokenLimit, 60)},
		pages:   []json.RawMessage{},
		charges: map[string]*bucket{},
	}
	l.buckets = map[string]*bucket{l.user.name: l.user, l.token.name: l.token}
	l.server = newServer(l, setting("MaxBodyBytes", c.MaxBodyBytes, 1<<20), c.LogSize)
	l.harborErrors = harborErrors{codes: map[int]string{http.StatusRequestEntityTooLarge: codeRequest}, bodyCap: l.maxBody}
	l.faults.spared = tokenPath
	l.routes.documented.HandleFunc("GET /v1/pages", l.listPages)
	return l
}

// SeedPages adds pages to the answer of GET /v1/pages. A page's fields are not
// documented, so each may be any value that encodes as a JSON object, such as a
// struct, a map or a [json.RawMessage]. If one does not, none is added.
func (l *LinkHarbor) SeedPages(pages ...any) error {
	encoded, err := encodeSeeds(pages)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pages = append(l.pages, encoded...)
	return nil
}

// Handle mounts h at an [http.ServeMux] pattern, behind the token check, the
// body cap and the user bucket. It takes precedence over GET /v1/pages.
//
// The answer is sent once h returns. It is charged unless it is a 400, a 401, a
// 403 insufficient_scope or a 422 validation_failed.
func (l *LinkHarbor) Handle(pattern string, h http.Handler) {
	l.routes.mounted.Handle(pattern, h)
}

// HandleInBucket is like [LinkHarbor.Handle], but charges the route to the
// named bucket, which allows limit requests a minute. Routes may share a
// bucket. It panics if limit is not positive, or not the limit the bucket has.
func (l *LinkHarbor) HandleInBucket(name string, limit int, pattern string, h http.Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := cmp.Or(l.buckets[name], &bucket{name: name, limit: limit})
	if limit <= 0 || limit != b.limit {
		panic(fmt.Sprintf("fake: bucket %q needs one positive limit, and cannot take %d", name, limit))
	}
	l.Handle(pattern, h)
	l.buckets[name], l.charges[pattern] = b, b
}

// Spend makes n calls in the user bucket as another program in the workspace
// would, and returns how many the budget allowed. They are not logged or counted.
func (l *LinkHarbor) Spend(n int) (granted int) {
	granted, _, _ = l.user.take(l.now, n)
	return granted
}

func (l *LinkHarbor) serve(a *answer, r *request) {
	switch {
	case len(r.URL.RequestURI()) > maxTarget:
		l.refuse(a, http.StatusRequestURITooLong, "", "The path and query are over 16 KB.", 0)
	case r.Method == http.MethodPost && r.URL.Path == tokenPath:
		l.token.meter(a, l.now, func() {
			if l.fits(a, r) {
				l.exchange(a, r)
			}
		})
	case l.authorize(a, r):
		h, pattern := l.routes.find(r.Request)
		l.bucketAt(pattern).meter(a, l.now, func() {
			if h == nil {
				l.refuse(a, http.StatusNotFound, "", "No such route is mounted on the fake.", 0)
			} else if l.fits(a, r) {
				r.forward(a, h)
			}
		})
	}
}

func (l *LinkHarbor) bucketAt(pattern string) *bucket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.charges[pattern], l.user)
}

// fits reports whether the body is within the cap, and answers 413 if not.
//
// Assumption: a multipart body is what LinkHarbor calls an uploaded file.
func (l *LinkHarbor) fits(a *answer, r *request) bool {
	if !r.tooLarge {
		return true
	}
	code := codeRequest
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		code = codePayload
	}
	l.refuse(a, http.StatusRequestEntityTooLarge, code, "The body is too large.", 0)
	return false
}

func (l *LinkHarbor) listPages(w http.ResponseWriter, _ *http.Request) {
	l.mu.Lock()
	pages := l.pages
	l.mu.Unlock()
	writeItems(w, pages)
}
