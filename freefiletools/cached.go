package freefiletools

import (
	"context"
	"net/url"
	"strconv"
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

func compressRequest(f File, p CompressParams) Request {
	req := Request{Path: "/api/image-compress", Files: []Part{{Field: "file", File: f}}}
	if p.Quality != 0 {
		req.Fields = url.Values{"quality": {strconv.Itoa(p.Quality)}}
	}
	return req
}
