// Package route turns what a user wrote into a URL and headers that are safe to
// send a credential with.
package route

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// MaxTarget is the longest path plus query that LinkHarbor accepts, in bytes.
// Assumption: its "16 KB" is binary, and suits the other services too.
const MaxTarget = 16 << 10

// ParseBase checks a base URL. Its errors leave out the parts that may be secret.
func ParseBase(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case err != nil:
		return nil, errors.Unwrap(err) // The wrapper quotes the whole URL.
	case u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("it must begin with https://")
	case u.Hostname() == "":
		return nil, errors.New("it has no host")
	case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return nil, errors.New("it must not have a user name, query or fragment")
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		return nil, fmt.Errorf("plain http would expose the credential to %q: use https, or a loopback address", u.Host)
	}
	u.Host = strings.ToLower(u.Host)
	u.Path = strings.TrimRight(u.Path, "/")
	u.RawPath = strings.TrimRight(u.RawPath, "/")
	return u, nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Resolve returns the URL of path, which is escaped, may have a query, and is
// either below base or a whole URL of the same origin.
func Resolve(base *url.URL, path string, query url.Values) (*url.URL, error) {
	if len(path) > MaxTarget+len(base.Host)+len("https://") {
		return nil, tooLong(len(path))
	}
	if strings.Contains(path, "#") {
		return nil, errors.New(`the path has a "#": write it as %23`)
	}
	ref, err := url.Parse(path)
	if err != nil {
		return nil, fmt.Errorf("the path is malformed: %w", errors.Unwrap(err))
	}
	escaped := escapedPath(ref)
	for part := range strings.SplitSeq(escaped, "/") {
		part, _ = url.PathUnescape(part)
		if part == "." || part == ".." {
			return nil, fmt.Errorf("the path has a %q segment", part)
		}
	}

	u := *base
	switch {
	case ref.Scheme == "" && ref.Host == "" && !strings.HasPrefix(path, "//"):
		if escaped != "" && escaped[0] != '/' {
			escaped = "/" + escaped
		}
		escaped = base.EscapedPath() + escaped
	case ref.Scheme != base.Scheme || !strings.EqualFold(ref.Host, base.Host) || ref.User != nil:
		return nil, fmt.Errorf("the path would leave the base URL's origin, %s://%s", base.Scheme, base.Host)
	}
	u.RawPath = escaped
	u.Path, err = url.PathUnescape(escaped)
	if err != nil {
		return nil, fmt.Errorf("the path is malformed: %w", err)
	}
	u.RawQuery = escapeStray(ref.RawQuery)
	if more := query.Encode(); more != "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+more, "&")
	}
	if n := len(u.RequestURI()); n > MaxTarget {
		return nil, tooLong(n)
	}
	return &u, nil
}

// Label returns a path with few values, for metrics: each segment with a digit
// becomes {id}, except the first that is a version, such as v1. Assumption: such
// a segment is an id.
func Label(path string) string {
	segments := strings.Split(path, "/")
	versioned := false
	for i, s := range segments {
		switch {
		case !strings.ContainsAny(s, digits):
		case !versioned && strings.TrimRight(s, digits) == "v":
			versioned = true
		default:
			segments[i] = "{id}"
		}
	}
	return strings.Join(segments, "/")
}

// Template returns the path of a template such as /pages/{id}, which is below
// base or a whole URL.
func Template(base *url.URL, template string) string {
	if scheme, rest, whole := strings.Cut(template, "://"); whole && strings.EqualFold(scheme, base.Scheme) {
		_, path, _ := strings.Cut(rest, "/")
		return "/" + path
	}
	return Label(base.EscapedPath()) + "/" + strings.TrimPrefix(template, "/")
}

const digits = "0123456789"

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

func tooLong(n int) error {
	return fmt.Errorf("the path and query are %d bytes long; the limit is %d", n, MaxTarget)
}

// escapedPath is u.EscapedPath, except that it keeps the caller's escapes even
// beside a stray space, where net/url would turn %2F back into a slash.
func escapedPath(u *url.URL) string {
	if u.RawPath != "" {
		return escapeStray(u.RawPath)
	}
	return u.EscapedPath()
}

// escapeStray escapes the bytes that cannot stand in a URL, and leaves the rest,
// escapes included, as they are.
func escapeStray(s string) string {
	stray := func(r rune) bool { return r <= ' ' || r >= 0x7f || strings.ContainsRune("\"<>\\^`{|}", r) }
	if !strings.ContainsFunc(s, stray) {
		return s
	}
	var b strings.Builder
	for _, c := range []byte(s) {
		if stray(rune(c)) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// IsRead reports whether a method changes nothing (RFC 9110, section 9.2.1).
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

// IsIdempotent reports whether a method's second request changes nothing more than its first.
func IsIdempotent(method string) bool {
	return IsRead(method) || method == http.MethodPut || method == http.MethodDelete
}

// IsToken reports whether s can be an HTTP method or a header's name.
func IsToken(s string) bool {
	for _, c := range []byte(s) {
		if !isAlphanumeric(c) && strings.IndexByte("!#$%&'*+-.^_`|~", c) < 0 {
			return false
		}
	}
	return s != ""
}

// IsHeaderValue reports whether s can be sent in a header as it is.
func IsHeaderValue(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// CheckHeader refuses a header that cannot be sent. It never quotes a value.
func CheckHeader(h http.Header) error {
	for name, values := range h {
		if !IsToken(name) {
			return fmt.Errorf("%q is not a header name", name)
		}
		for _, v := range values {
			if !IsHeaderValue(v) {
				return fmt.Errorf("header %s has a line break or another control character", name)
			}
		}
	}
	return nil
}
