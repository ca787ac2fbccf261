package proxy

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// linkParts splits a link into its origin, if it has one, its path and the remainder.
var linkParts = regexp.MustCompile(`(?is)^((?:https?:)?//[^/?#]*)?([^?#]*)(.*)`)

// localize returns a link to the service as one to the proxy, so that a caller which
// follows it does not take its local token there. Any other link is returned as it is.
func (rl *relay) localize(link string) string {
	parts := linkParts.FindStringSubmatch(link)
	origin, fullPath, rest := parts[1], parts[2], parts[3]
	base := rl.service.base
	path, ok := strings.CutPrefix(fullPath, base.EscapedPath())
	switch {
	case !ok || path != "" && path[0] != '/': // It is relative, or not below the base URL.
		return link
	case origin == "" && path == fullPath: // It already leads to the proxy.
		return link
	case origin == "" || isSameServer(origin, base):
		return "http://" + rl.host + path + rest
	}
	return link
}

// isSameServer ignores the scheme, as a service behind a gateway often writes http for https.
func isSameServer(origin string, base *url.URL) bool {
	port := func(u *url.URL) string {
		if p := u.Port(); p != "80" && p != "443" {
			return p
		}
		return ""
	}
	u, err := url.Parse(origin)
	return err == nil && strings.EqualFold(u.Hostname(), base.Hostname()) && port(u) == port(base)
}

func (rl *relay) localizeHeader(h http.Header) {
	for _, name := range []string{"Location", "Content-Location"} {
		for i, link := range h[name] {
			h[name][i] = rl.localize(link)
		}
	}
	for i, links := range h["Link"] {
		h["Link"][i] = route.ReplaceLinks(links, rl.localize)
	}
}

// localizeBody replaces the links to a listing's other pages in resp, which holds body,
// and reports whether there were any. Every other byte stays, and none is copied.
func (rl *relay) localizeBody(resp *http.Response, body []byte) (changed bool) {
	var pieces []io.Reader
	done := 0 // how much of body is in pieces
	length := len(body)
	for _, link := range listing.PageLinks(body) {
		local := rl.localize(link.URL)
		if local == link.URL {
			continue
		}
		quoted := record.Encode(local)
		pieces = append(pieces, bytes.NewReader(body[done:link.Start]), bytes.NewReader(quoted))
		done = link.End
		length += len(quoted) - (link.End - link.Start)
	}
	if pieces == nil {
		return false
	}
	resp.Body = io.NopCloser(io.MultiReader(append(pieces, bytes.NewReader(body[done:]))...))
	resp.ContentLength = int64(length)
	resp.Header.Set("Content-Length", strconv.Itoa(length))
	return true
}
