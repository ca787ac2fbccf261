package fake

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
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
