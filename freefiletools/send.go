package freefiletools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
)

// errStored stops an attempt whose result has appeared in the cache.
var errStored = errors.New("the result is in the cache")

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

// refuse is the error of a call that is refused without a request.
func refuse(cause error) error {
	return fmt.Errorf("freefiletools: %w: %w", harborkit.ErrInvalidRequest, cause)
}

// interrupted is the error of a call whose context has ended.
func interrupted(ctx context.Context) error { return fmt.Errorf("freefiletools: %w", callctx.Err(ctx)) }
