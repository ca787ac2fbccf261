package harborkit

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
)

// LinkHarbor is a client of the LinkHarbor API. It has [Client]'s methods, of
// which [Client.Do] reaches the routes that have no typed call.
type LinkHarbor struct {
	*Client
	Pages *Pages
}

// NewLinkHarbor returns a client for an API key. Space around the id and the
// secret is dropped. It does no I/O: the first call fetches a token.
func NewLinkHarbor(keyID, keySecret string, opts ...Option) (*LinkHarbor, error) {
	cred := BearerKey(keySecret)
	cred.keyID = strings.TrimSpace(keyID)
	switch {
	case cred.keyID == "":
		return nil, errors.New("linkharbor: the key id is empty")
	case cred.secret() == "":
		return nil, errors.New("linkharbor: the key secret is empty")
	}
	c, err := NewClient(Service{
		Name:         "linkharbor",
		BaseURL:      "https://dock.at-harbor.com",
		Credential:   cred,
		Window:       FixedMinute(600),
		FallbackWait: 5 * time.Second,
		bucket:       "user",
		free:         freeAtLinkHarbor,
	}, opts...)
	if err != nil {
		return nil, err
	}
	return &LinkHarbor{Client: c, Pages: &Pages{c}}, nil
}

// NewLinkHarborFromEnv is [NewLinkHarbor] with the key in LH_KEY_ID and
// LH_KEY_SECRET, and optionally the base URL in LH_BASE_URL, which opts overrule.
func NewLinkHarborFromEnv(opts ...Option) (*LinkHarbor, error) {
	for _, name := range []string{"LH_KEY_ID", "LH_KEY_SECRET"} {
		if strings.TrimSpace(os.Getenv(name)) == "" {
			return nil, fmt.Errorf("linkharbor: %s is not set", name)
		}
	}
	if base := strings.TrimSpace(os.Getenv("LH_BASE_URL")); base != "" {
		opts = append([]Option{WithBaseURL(base)}, opts...)
	}
	return NewLinkHarbor(os.Getenv("LH_KEY_ID"), os.Getenv("LH_KEY_SECRET"), opts...)
}

// freeAtLinkHarbor reports the refusals that the vendor does not charge for.
// Assumption: every validation_failed is from the schema check; if not, the headers correct it.
func freeAtLinkHarbor(e *APIError) bool {
	return e.StatusCode == http.StatusBadRequest || e.Code == CodeInsufficientScope || e.Code == CodeValidationFailed
}
