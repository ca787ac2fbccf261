package freefiletools

import (
	"context"
)

// HasCompressed reports whether the cache has the result that [Client.CompressImage] would
// return, so that the call would cost no request. It makes none itself.
func (c *Client) HasCompressed(ctx context.Context, f File, p CompressParams) bool {
	if c.cache == nil {
		return false
	}
	u, err := c.newUpload(ctx, compressRequest(f, p))
	return err == nil && c.cache.get(ctx, keyOf(c.api.BaseURL(), u, acceptImage)) != nil
}
