package harborkit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/window"
)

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
}

// A Window is how a service counts requests. The zero value means that no limit
// is known, so only a 429 slows calls down.
type Window struct {
	kind  window.Kind
	limit int
}

// FixedMinute allows limit requests in each minute of the server's clock.
func FixedMinute(limit int) Window { return Window{window.FixedMinute, limit} }

// RollingHour allows limit requests in any hour.
func RollingHour(limit int) Window { return Window{window.RollingHour, limit} }

// A Credential authenticates requests. No fmt verb prints its secret.
type Credential struct {
	header, prefix string
	keyID          string // set if the secret buys tokens instead of being sent
	secret         secret
}

// HeaderKey sends key in the named header. Space around the key is dropped.
func HeaderKey(header, key string) Credential {
	return Credential{header: http.CanonicalHeaderKey(header), secret: hide(strings.TrimSpace(key))}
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
	case c.secret == nil || c.secret() == "":
		return errors.New("the credential is empty")
	case !route.IsToken(c.header):
		return fmt.Errorf("the credential's header %q is not a header name", c.header)
	case !route.IsHeaderValue(c.secret()):
		return errors.New("the credential has a line break or another control character inside it")
	case s.Window.kind != window.None && s.Window.limit < 1:
		return fmt.Errorf("the window's limit is %d; it must be at least 1", s.Window.limit)
	case s.FallbackWait < 0:
		return fmt.Errorf("the fallback wait is %v; it must not be negative", s.FallbackWait)
	}
	return nil
}

// digest names a list of strings without revealing them.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
