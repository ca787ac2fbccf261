package freefiletools

import (
	"net/url"
	"strconv"
)

// CompressParams are the settings of [Client.CompressImage].
type CompressParams struct {
	// Quality runs from 1 to 100; the vendor's samples send 80. Zero sends none,
	// which leaves the choice to the service.
	Quality int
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
