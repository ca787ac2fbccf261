package ingest

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/harborkit/harborkit/internal/route"
)

// Config names an integration. Space around a value is dropped. Printed, logged
// or encoded as JSON, a Config shows "[redacted]" for its secrets, unless it is in
// an unexported field, where package fmt cannot call its methods.
type Config struct {
	// URL and Secret are shown in the dashboard. The URL ends in /v1/ingest/{id}. One
	// with no id, or with a literal {id}, is refused.
	URL, Secret string
	// SigningKey, if set, adds an HMAC-SHA256 of each body as X-LinkHarbor-Signature.
	// The server checks a signature only when there is one.
	SigningKey string
}

// shownConfig is a Config without its methods or its secrets.
type shownConfig Config

func (c Config) shown() shownConfig {
	redact := func(s *string) {
		if *s != "" {
			*s = "[redacted]"
		}
	}
	redact(&c.Secret)
	redact(&c.SigningKey)
	if _, err := route.ParseBase(c.URL); err != nil {
		redact(&c.URL) // It may be a secret in the wrong place.
	}
	return shownConfig(c)
}

// Format prints the configuration without its secrets, whatever the verb.
func (c Config) Format(f fmt.State, verb rune) { fmt.Fprintf(f, fmt.FormatString(f, verb), c.shown()) }

// LogValue gives the configuration without its secrets.
func (c Config) LogValue() slog.Value { return slog.AnyValue(c.shown()) }

// MarshalJSON encodes the configuration without its secrets, as a JSON log does
// with a Config inside another value.
func (c Config) MarshalJSON() ([]byte, error) { return json.Marshal(c.shown()) }
