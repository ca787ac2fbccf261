package harborkit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/route"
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
// Failed exchanges lock the key and the IP address. So after any 4xx but a 429,
// exchanges rest for a minute, doubling to an hour, or for the wait that
// api_key_locked names. A call that needs a token meanwhile gets [ErrNoToken]. That
// matches [ErrUnauthorized] only after a 401, or a 400, 403 or 422 with the
// service's JSON.
type LinkHarbor struct {
	*Client
	Pages *Pages
}

// NewLinkHarbor returns a client for an API key. Space around the id and the
// secret is dropped. It does no I/O: the first call fetches a token.
//
// The base URL is that of [WithBaseURL], or else LH_BASE_URL, or else the service's.
func NewLinkHarbor(keyID, keySecret string, opts ...Option) (*LinkHarbor, error) {
	keyID, keySecret = strings.TrimSpace(keyID), strings.TrimSpace(keySecret)
	switch {
	case keyID == "":
		return nil, errors.New("linkharbor: the key id is empty")
	case keySecret == "":
		return nil, errors.New("linkharbor: the key secret is empty")
	}
	c, err := NewClient(Service{
		Name:         "linkharbor",
		BaseURL:      cmp.Or(strings.TrimSpace(os.Getenv("LH_BASE_URL")), "https://dock.at-harbor.com"),
		Credential:   Credential{header: "Authorization", prefix: "Bearer ", pair: &keyPair{keyID, hide(keySecret)}},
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

	bucket string               // the main bucket's name, if answers name their bucket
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
// answer. Headers show what others have spent, but only a 429 tells when that comes
// back, so an hour that others have filled can cost a 429 for each slot.
func RollingHour(limit int) Window { return Window{pace.RollingHour, limit} }

// A Credential authenticates requests. No fmt verb prints its secret.
type Credential struct {
	header, prefix string
	// One of these is set. Only key ever goes in the header.
	key  secret
	pair *keyPair
}

// A keyPair buys tokens.
type keyPair struct {
	id     string
	secret secret
}

// secret returns the credential's secret, of either kind.
func (c Credential) secret() string {
	switch {
	case c.pair != nil:
		return c.pair.secret()
	case c.key != nil:
		return c.key()
	}
	return ""
}

// name is what tells the credential from others: the key's id, or else the key.
func (c Credential) name() string {
	if c.pair != nil {
		return c.pair.id
	}
	return c.secret()
}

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
	switch c := s.Credential; {
	case c.secret() == "":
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
