package harborkit

import (
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

// WithMachine puts a client on a named machine whose wall clock is off by offset().
func WithMachine(host string, offset func() time.Duration) Option {
	return func(c *config) error {
		c.clock = shared.Clock{
			Host: func() string { return host },
			Now:  func() time.Time { return time.Now().UTC().Add(offset()) },
		}
		return nil
	}
}
