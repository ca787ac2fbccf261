package harborkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/shared"
)

// LinkHarbor is a client of the LinkHarbor API. It has [Client]'s methods, of
// which [Client.Do] reaches the routes that have no typed call.
//
// The token is checked before each attempt, and renewed from a minute before it
// expires, or half its lifetime if that is less. Time that the machine spent asleep
// counts. One exchange serves all callers, and one's cancellation does not fail the
// others. If an early renewal fails or takes over 2 s, calls go on with the old
// token.
//
// Failed exchanges lock the key and the IP address, so a cooldown follows any 4xx but a
// 429, and a call that needs a token meanwhile gets [ErrNoToken]. That matches
// [ErrUnauthorized] if the key was rejected: by a 401, or by a 400, 403 or 422 with the
// service's JSON. A rejected key is tried once more after a minute, and then every 6
// hours. After api_key_locked the cooldown is the wait that it names. After any other
// refusal, such as a gateway's HTML page, it is a minute, doubling to an hour.
//
// A call that is refused with insufficient_scope is not retried. The next gets a new
// token, in case the scope has been granted, and so does another process with the same
// [Store]. One client does that at most once a minute.
type LinkHarbor struct {
	*Client
	Pages *Pages
}

// NewLinkHarbor returns a client for an API key. Space around the id and the
// secret is dropped. It does no I/O: the first call fetches a token.
//
// The base URL is that of [WithBaseURL], or else LH_BASE_URL, or else the service's.
func NewLinkHarbor(keyID, keySecret string, opts ...Option) (*LinkHarbor, error) {
	keyID = strings.TrimSpace(keyID)
	keySecret = strings.TrimSpace(keySecret)
	switch {
	case keyID == "":
		return nil, errors.New("linkharbor: the key id is empty")
	case keySecret == "":
		return nil, errors.New("linkharbor: the key secret is empty")
	}
	return newLinkHarbor(&keySource{id: keyID, secret: hide(keySecret)}, opts)
}

// NewLinkHarborFromFunc returns a client of a workspace whose key can change, as one
// in a secret manager does. It is otherwise like [NewLinkHarbor], and does no I/O.
//
// The workspace's name is yours to choose, and is no secret. It stands in for the key in
// [Client.Identity] and is the default of [WithBudgetName], so the budget, a pause, a
// journal and a sync's base outlive a rotation. Logs and events carry it.
//
// The client calls key whenever it needs a token, and once more if the key is rejected.
// A different key is tried at once. So while the key that it returns is cooling down, each
// call asks again. Calls of key never overlap. It must return when its context ends, which
// is after [WithTimeout], and must not use this client.
//
// An error from key, or an empty id or secret, is an outage: it is retried with backoff, a
// job waits for it to pass, and a token that is still valid stays in use. The call's error
// wraps it, and matches [ErrNoToken] and [ErrNetwork].
func NewLinkHarborFromFunc(workspace string, key func(context.Context) (id, secret string, err error), opts ...Option) (*LinkHarbor, error) {
	workspace = strings.TrimSpace(workspace)
	switch {
	case workspace == "":
		return nil, errors.New("linkharbor: the workspace's name is empty")
	case key == nil:
		return nil, errors.New("linkharbor: the key function is nil")
	}
	return newLinkHarbor(&keySource{workspace: workspace, fetch: key}, opts)
}

func newLinkHarbor(keys *keySource, opts []Option) (*LinkHarbor, error) {
	c, err := NewClient(Service{
		Name:         "linkharbor",
		BaseURL:      cmp.Or(strings.TrimSpace(os.Getenv("LH_BASE_URL")), "https://dock.at-harbor.com"),
		Credential:   Credential{header: "Authorization", prefix: "Bearer ", source: keys},
		Window:       FixedMinute(600),
		FallbackWait: 5 * time.Second,
		bucket:       "user",
		free:         freeAtLinkHarbor,
		probePath:    pagesPath,
	}, opts...)
	if err != nil {
		return nil, err
	}
	return &LinkHarbor{Client: c, Pages: &Pages{c}}, nil
}

// NewLinkHarborFromEnv is [NewLinkHarbor] with the key in LH_KEY_ID and LH_KEY_SECRET.
func NewLinkHarborFromEnv(opts ...Option) (*LinkHarbor, error) {
	for _, name := range []string{"LH_KEY_ID", "LH_KEY_SECRET"} {
		if strings.TrimSpace(os.Getenv(name)) == "" {
			return nil, fmt.Errorf("linkharbor: %s is not set", name)
		}
	}
	return NewLinkHarbor(os.Getenv("LH_KEY_ID"), os.Getenv("LH_KEY_SECRET"), opts...)
}

// freeAtLinkHarbor reports the refusals that the vendor does not charge for.
// Assumption: every validation_failed is from the schema check; if not, the headers correct it.
func freeAtLinkHarbor(e *APIError) bool {
	return e.StatusCode == http.StatusBadRequest || e.Code == CodeInsufficientScope || e.Code == CodeValidationFailed
}

// Service describes what differs between the services behind a [Client]. Most
// programs need none: see [NewLinkHarbor] and the freefiletools and ingest packages.
type Service struct {
	// Name appears in errors and logs.
	Name string
	// BaseURL is the default for [WithBaseURL].
	BaseURL    string
	Credential Credential
	Window     Window
	// FallbackWait is the first wait after a 429 that names none; 5 s if zero.
	FallbackWait time.Duration

	bucket string               // the main bucket's name, if responses name their bucket
	free   func(*APIError) bool // reports errors that are documented to cost nothing

	probePath string // a route to GET in an outage; without one, waiting requests are the probes
}

// A Window is how a service counts requests. The zero value means that no limit
// is known, so only a 429 slows calls down.
type Window struct {
	kind  pace.Kind
	limit int
}

// FixedMinute allows limit requests in each minute of the server's clock. That clock
// is learned from Date. After a busy minute the next opens 0.1 s late, in case the
// clock that counts lags.
func FixedMinute(limit int) Window { return Window{pace.FixedMinute, limit} }

// RollingHour allows limit requests in any hour. A slot comes back an hour after its
// response. Headers show what others have spent, but only a 429 tells when that comes
// back, so an hour that others have filled can cost a 429 for each slot.
func RollingHour(limit int) Window { return Window{pace.RollingHour, limit} }

// A Credential authenticates requests. No fmt verb prints its secret.
type Credential struct {
	header, prefix string
	// One of these is set. Only key ever goes in the header.
	key    secret
	source *keySource
}

// secret returns the credential's secret, or "" if that comes from a function.
func (c Credential) secret() string {
	switch {
	case c.key != nil:
		return c.key()
	case c.source != nil && c.source.secret != nil:
		return c.source.secret()
	}
	return ""
}

// workspace returns the name that was given along with a key function, if any.
func (c Credential) workspace() string {
	if c.source == nil {
		return ""
	}
	return c.source.workspace
}

// identity tells the credential from others: by its workspace's name, its key's id, or else its key.
func (c Credential) identity(baseURL string) string {
	switch {
	case c.workspace() != "":
		return namedBudget(baseURL, c.workspace())
	case c.source != nil:
		return shared.Digest(baseURL, c.source.id)
	}
	return shared.Digest(baseURL, c.secret())
}

func namedBudget(baseURL, name string) string { return shared.Digest(baseURL, "budget", name) }

// HeaderKey sends key in the named header. Space around the key is dropped.
func HeaderKey(header, key string) Credential {
	return Credential{header: http.CanonicalHeaderKey(header), key: hide(strings.TrimSpace(key))}
}

// BearerKey sends key as "Authorization: Bearer key". Space around it is dropped.
func BearerKey(key string) Credential {
	c := HeaderKey("Authorization", key)
	c.prefix = "Bearer "
	return c
}

// secret holds a string where fmt and other users of reflection cannot see it.
type secret func() string

func hide(s string) secret { return func() string { return s } }

func (s Service) check() error {
	c := s.Credential
	switch {
	case c.secret() == "" && c.workspace() == "":
		return errors.New("the credential is empty")
	case !route.IsToken(c.header):
		return fmt.Errorf("the credential's header %q is not a header name", c.header)
	case !route.IsHeaderValue(c.secret()):
		return errors.New("the credential has a line break or another control character inside it")
	case s.Window.kind != pace.None && s.Window.limit < 1:
		return fmt.Errorf("the window's limit is %d; it must be at least 1", s.Window.limit)
	case s.FallbackWait < 0:
		return fmt.Errorf("the fallback wait is %v; it must not be negative", s.FallbackWait)
	}
	return nil
}
