package freefiletools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
)

// maxOpenFiles is how many of a client's calls work on files at once, so that thousands
// that start together do not run out of file descriptors.
const maxOpenFiles = 8

// A Client calls FreeFileTools with one key. It is safe for concurrent use. Make
// one and keep it: it holds what is known of the hour's budget.
type Client struct {
	api       *harborkit.Client
	maxUpload int64
	disk      *semaphore.Weighted // see maxOpenFiles
	cache     *cache              // nil if off
	flights   [2]flights          // by priority, so that no foreground call waits behind a job
}

// New returns a client. It does no I/O. As a tool may work for long in silence,
// [harborkit.WithTimeout] is 2 minutes unless opts set it.
//
// The base URL is that of [harborkit.WithBaseURL], or else FFT_BASE_URL, or else the service's.
func New(c Config, opts ...harborkit.Option) (*Client, error) {
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("freefiletools: %w", err)
	}
	maxUpload := min(cmp.Or(c.MaxUploadBytes, defaultMaxUploadBytes), 1<<60) // Sums must not overflow.
	// A result can be larger than its input, and refusing it would waste the request.
	maxResponse := 2 * max(maxUpload, defaultMaxUploadBytes)
	defaults := []harborkit.Option{harborkit.WithMaxResponseBytes(maxResponse), harborkit.WithTimeout(2 * time.Minute)}
	api, err := harborkit.NewClient(harborkit.Service{
		Name:         "freefiletools",
		BaseURL:      cmp.Or(strings.TrimSpace(os.Getenv("FFT_BASE_URL")), "https://freefiletools.io"),
		Credential:   harborkit.HeaderKey("X-Api-Key", c.APIKey),
		Window:       harborkit.RollingHour(50),
		FallbackWait: time.Minute,
	}, append(defaults, opts...)...)
	if err != nil {
		return nil, err
	}
	client := &Client{api: api, maxUpload: maxUpload, disk: semaphore.NewWeighted(maxOpenFiles)}
	if c.CacheDir != "" {
		client.cache = &cache{dir: c.CacheDir, maxBytes: cmp.Or(c.MaxCacheBytes, defaultMaxCacheBytes), disk: client.disk}
	}
	return client, nil
}

// NewFromEnv is [New] with the key in FFT_API_KEY, unless c has one.
func NewFromEnv(c Config, opts ...harborkit.Option) (*Client, error) {
	c.APIKey = cmp.Or(c.APIKey, strings.TrimSpace(os.Getenv("FFT_API_KEY")))
	if c.APIKey == "" {
		return nil, errors.New("freefiletools: FFT_API_KEY is not set")
	}
	return New(c, opts...)
}

// HTTPClient returns an [http.Client] whose requests carry the key and share the
// hour's budget. They bypass the cache. See [harborkit.Client.HTTPClient].
func (c *Client) HTTPClient(opts ...harborkit.CallOption) *http.Client {
	return c.api.HTTPClient(opts...)
}

// BaseURL returns the service's address, without a trailing slash.
func (c *Client) BaseURL() string { return c.api.BaseURL() }

// Remaining returns the hour's budget as last seen. It does no I/O.
func (c *Client) Remaining() harborkit.Remaining { return c.api.Remaining() }

// LoadRemaining is [Client.Remaining] after reading the [harborkit.Store], so it
// includes what other processes have spent. It sends no request.
func (c *Client) LoadRemaining(ctx context.Context) (harborkit.Remaining, error) {
	return c.api.LoadRemaining(ctx)
}

// Estimate returns how long pacing would hold up that many further requests.
// See [harborkit.Client.Estimate].
func (c *Client) Estimate(ctx context.Context, calls int) time.Duration {
	return c.api.Estimate(ctx, calls)
}

// AwaitPermit waits until a call could go at once. See [harborkit.Client.AwaitPermit].
func (c *Client) AwaitPermit(ctx context.Context) (_ context.Context, release func(), err error) {
	return c.api.AwaitPermit(ctx)
}

// Identity is a digest of the base URL and the key. See [harborkit.Client.Identity].
func (c *Client) Identity() string { return c.api.Identity() }

// String names the service and its address.
func (c *Client) String() string { return c.api.String() }

// Close closes idle connections. It is optional, and the client remains usable.
func (c *Client) Close() { c.api.Close() }
