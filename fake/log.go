package fake

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxLoggedBody = 64 << 10

// Call is one request as a fake saw it. It holds no header, nor the body of a
// token exchange, and so no credential.
type Call struct {
	Time   time.Time // when it arrived, by the fake's clock
	Method string
	Path   string // decoded
	Query  string // as sent, without the "?"

	// Status is the response's status, even if a fault then kept the response from
	// the client. It is 0 if the request ended before there was one.
	Status int
	Code   string // the "error" field of a refusal

	Workspace string // its name, if the token is of one from [LinkHarbor.AddWorkspace]
	Bucket    string // the LinkHarbor bucket that it was counted against, if any
	Charged   bool   // whether it used up a unit of the budget

	Body       string // the request's body, up to 64 KiB of it
	BodySize   int    // how much of that body was read
	BodySHA256 string // of those bytes, in hex; empty if there were none
}

// Stats counts what a fake has seen, whatever the size of its log.
type Stats struct {
	Requests      int // all of them, token exchanges included
	RateLimited   int // 429s, injected ones included
	Unauthorized  int // 401s, injected ones included
	Exchanges     int // tokens issued by LinkHarbor
	ExpiredTokens int // requests to LinkHarbor with a token past its lifetime
}

// Calls returns the log, in the order in which the responses were decided.
func (s *server) Calls() []Call {
	return s.calls.all()
}

// Stats returns the counters.
func (s *server) Stats() Stats {
	s.statsMu.Lock()
	defer s.statsMu.Unlock()
	return s.stats
}

// count adds one to a field of s.stats.
func (s *server) count(counter *int) {
	s.statsMu.Lock()
	defer s.statsMu.Unlock()
	*counter++
}

func (s *server) countStatus(status int) {
	switch status {
	case http.StatusTooManyRequests:
		s.count(&s.stats.RateLimited)
	case http.StatusUnauthorized:
		s.count(&s.stats.Unauthorized)
	}
}

func (s *server) record(r *request, w *response) {
	s.count(&s.stats.Requests)
	if s.calls.off() {
		return
	}
	body := r.body.Bytes()
	if strings.HasSuffix(r.URL.Path, tokenPath) { // Also under a mistaken base URL.
		body = nil
	}
	s.calls.add(Call{
		Time: r.arrived, Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery,
		Status: w.status, Code: w.code(), Workspace: w.workspace, Bucket: w.bucket, Charged: w.charged,
		Body: string(body[:min(len(body), maxLoggedBody)]), BodySize: r.body.Len(), BodySHA256: digest(r.body.Bytes()),
	})
}

func digest(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// history keeps the latest entries: all if size is 0, none if it is negative.
type history[T any] struct {
	size int

	mu      sync.Mutex
	entries []T
}

func (h *history[T]) off() bool { return h.size < 0 }

func (h *history[T]) add(entry T) {
	if h.off() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.size > 0 && len(h.entries) == h.size {
		h.entries = h.entries[1:]
	}
	h.entries = append(h.entries, entry)
}

func (h *history[T]) all() []T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.entries)
}
