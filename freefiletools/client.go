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
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/form"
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

// CompressImage returns a smaller version of an image, by POST /api/image-compress.
// The call is safe to repeat, so it is retried after a 429, a 5xx or a lost response.
//
// A file that cannot be sent gives [harborkit.ErrInvalidRequest], and costs no
// request. A response that is empty, cut off, or is text, JSON or markup other
// than SVG, is never returned: it gives [harborkit.ErrBadResponse]. One that begins
// like an image is accepted whatever its declared type, and so are bytes of no known
// format. A JPEG, PNG, GIF or WebP that lacks its end counts as cut off, unless too
// little is left to tell it from a mock's signature and filler.
func (c *Client) CompressImage(ctx context.Context, f File, p CompressParams) (*Result, error) {
	// Assumption: quality is a percentage. The vendor gives no range.
	if p.Quality < 0 || p.Quality > 100 {
		return nil, refuse(fmt.Errorf("the quality is %d; it must be from 1 to 100, or 0 for none", p.Quality))
	}
	return c.run(ctx, compressRequest(f, p), acceptImage)
}

// Call posts a multipart form to any tool, and is checked, retried and cached as
// [Client.CompressImage] is. Take the route and the fields from the vendor's reference.
//
// Assumption: every tool is safe to repeat, and equal input gives an equivalent result.
func (c *Client) Call(ctx context.Context, req Request) (*Result, error) {
	if strings.TrimSpace(req.Path) == "" {
		return nil, refuse(errors.New("the path is empty"))
	}
	if req.AllowHTML {
		return c.run(ctx, req, acceptAnything)
	}
	return c.run(ctx, req, acceptFile)
}

// HasCompressed reports whether the cache has the result that [Client.CompressImage] would
// return, so that the call would cost no request. It makes none itself.
func (c *Client) HasCompressed(ctx context.Context, f File, p CompressParams) bool {
	if c.cache == nil {
		return false
	}
	u, err := c.newUpload(ctx, compressRequest(f, p))
	return err == nil && c.cache.get(ctx, keyOf(c.api.BaseURL(), u, acceptImage)) != nil
}

// run is one call from start to end.
func (c *Client) run(ctx context.Context, req Request, a accept) (*Result, error) {
	u, err := c.newUpload(ctx, req)
	switch {
	case ctx.Err() != nil:
		return nil, interrupted(ctx)
	case err != nil:
		return nil, refuse(err)
	case c.cache == nil:
		return c.send(ctx, u, a)
	}
	k := keyOf(c.api.BaseURL(), u, a)
	priority := harborkit.Foreground
	if callctx.IsBackground(ctx) {
		priority = harborkit.Background
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < c.Estimate(ctx, 1) {
		// Behind an identical call, it would wait until its deadline instead of failing at once.
		return c.sendUnlessStored(ctx, k, u, a)
	}
	return c.flights[priority].do(ctx, k, func() (*Result, error) { return c.sendUnlessStored(ctx, k, u, a) })
}

// sendUnlessStored returns the cached result, or else makes the request and caches its result.
func (c *Client) sendUnlessStored(ctx context.Context, k key, u *upload, a accept) (*Result, error) {
	stored := c.cache.get(ctx, k)
	if stored != nil {
		return stored, nil
	}
	// The permit may be an hour off, and another process may store the result by then.
	lookAgain := callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		stored = c.cache.get(ctx, k)
		if stored != nil {
			return nil, errStored
		}
		return nil, nil
	}}
	result, err := c.send(callctx.WithHooks(ctx, lookAgain), u, a)
	if stored != nil {
		return stored, nil
	}
	if err != nil {
		return nil, err
	}
	// The request is spent, so its result is stored even if the caller has given up.
	if err := c.cache.put(context.WithoutCancel(ctx), k, result); err != nil {
		result.CacheErr = fmt.Errorf("freefiletools: caching the result: %w", err)
	}
	return result, nil
}

func (c *Client) send(ctx context.Context, u *upload, a accept) (*Result, error) {
	resp, err := c.api.Send(ctx, harborkit.Request{
		Method: http.MethodPost, Path: u.path, Body: u.body(),
		Repeat: harborkit.RepeatAlways, Decode: a.check,
	})
	if err != nil {
		return nil, err
	}
	return newResult(resp), nil
}

func (c *Client) newUpload(ctx context.Context, req Request) (*upload, error) {
	f, err := form.New(req.Fields)
	if err != nil {
		return nil, err
	}
	room := c.maxUpload
	for _, p := range req.Files {
		switch {
		case p.File.load == nil:
			return nil, errors.New("a File is unset: make it with FromPath, FromBytes or FromReader")
		case p.File.name == "":
			return nil, errors.New("a file's name or path is empty")
		}
		file := &form.File{Field: p.Field, Path: p.File.name}
		if err := c.load(ctx, file, p.File, room); err != nil {
			return nil, file.Named(err)
		}
		f.Files = append(f.Files, file)
		room -= file.Size
	}
	return &upload{req.Path, f}, nil
}

// load gives file the content of source, which may take room bytes, and works out its type and digest.
func (c *Client) load(ctx context.Context, file *form.File, source File, room int64) (err error) {
	file.Content, err = source.load(ctx, room)
	switch {
	case errors.Is(err, form.ErrNotRegular):
		return fmt.Errorf("%w; a pipe or a device needs FromReader", err)
	case err != nil:
		return err
	case file.Size == 0:
		return errors.New("it is empty")
	case file.Size > room:
		return tooLarge(c.maxUpload)
	}
	if err := c.disk.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.disk.Release(1)
	return file.Fingerprint()
}

// errStored stops an attempt whose result has appeared in the cache.
var errStored = errors.New("the result is in the cache")

// refuse is the error of a call that is refused without a request.
func refuse(cause error) error {
	return fmt.Errorf("freefiletools: %w: %w", harborkit.ErrInvalidRequest, cause)
}

// interrupted is the error of a call whose context has ended.
func interrupted(ctx context.Context) error { return fmt.Errorf("freefiletools: %w", callctx.Err(ctx)) }
