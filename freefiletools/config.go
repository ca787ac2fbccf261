package freefiletools

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

const (
	// Assumption: the documented 25 MB is binary.
	defaultMaxUploadBytes = 25 << 20
	defaultMaxCacheBytes  = 1 << 30
)

// Config configures a [Client]. Only APIKey is required. When a Config is
// printed, logged or encoded as JSON, its key is masked, unless the Config is in
// an unexported field, where package fmt cannot call its methods.
type Config struct {
	// APIKey begins with "fft_". Space around it is dropped.
	APIKey string
	// MaxUploadBytes caps the files of one request, taken together: 25 MiB if zero.
	// More gives both [harborkit.ErrInvalidRequest] and [harborkit.ErrTooLarge].
	MaxUploadBytes int64
	// CacheDir turns the result cache on, and names its folder, which is made when
	// first needed. Any number of clients and processes may share it.
	CacheDir string
	// MaxCacheBytes bounds the cache: 1 GiB if zero. The results unused for
	// longest are dropped first.
	MaxCacheBytes int64
}

func (c Config) check() error {
	switch {
	case strings.TrimSpace(c.APIKey) == "":
		return errors.New("the API key is empty")
	case c.MaxUploadBytes < 0:
		return fmt.Errorf("MaxUploadBytes is %d; it must not be negative", c.MaxUploadBytes)
	case c.MaxCacheBytes < 0:
		return fmt.Errorf("MaxCacheBytes is %d; it must not be negative", c.MaxCacheBytes)
	case c.MaxCacheBytes > 0 && c.CacheDir == "":
		return errors.New("MaxCacheBytes is set, but CacheDir is not")
	}
	return nil
}

// maskedConfig has Config's fields and none of its methods.
type maskedConfig Config

func (c Config) masked() maskedConfig {
	if c.APIKey != "" {
		c.APIKey = "[redacted]"
	}
	return maskedConfig(c)
}

// Format implements [fmt.Formatter], masking the key.
func (c Config) Format(f fmt.State, verb rune) { fmt.Fprintf(f, fmt.FormatString(f, verb), c.masked()) }

// LogValue implements [slog.LogValuer], masking the key.
func (c Config) LogValue() slog.Value { return slog.AnyValue(c.masked()) }

// MarshalJSON masks the key, since JSON is how slog writes a Config inside another value.
func (c Config) MarshalJSON() ([]byte, error) { return json.Marshal(c.masked()) }
