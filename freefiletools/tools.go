package freefiletools

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// CompressParams are the settings of [Client.CompressImage].
type CompressParams struct {
	// Quality runs from 1 to 100; the vendor's samples send 80. Zero sends none,
	// which leaves the choice to the service.
	Quality int
}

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

func compressRequest(f File, p CompressParams) Request {
	req := Request{Path: "/api/image-compress", Files: []Part{{Field: "file", File: f}}}
	if p.Quality != 0 {
		req.Fields = url.Values{"quality": {strconv.Itoa(p.Quality)}}
	}
	return req
}

// A Request is the input of [Client.Call], which does not modify it.
type Request struct {
	// Path is the tool's route below the base URL, already escaped.
	Path string
	// Fields are the form's text fields.
	Fields url.Values
	// Files are sent in this order. Several may have the same field.
	Files []Part
	// AllowHTML accepts a web page as the result, for a tool that makes one.
	// Otherwise it is taken for a proxy's or a portal's, and is an error.
	AllowHTML bool
}

// A Part is a file in a form.
type Part struct {
	Field string
	File  File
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
