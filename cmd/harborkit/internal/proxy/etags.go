package proxy

import (
	"crypto/sha256"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// maxTags is how many of the latest tags a tagSet is sure to remember.
const maxTags = 50_000

// A tagSet holds the entity tags that the proxy has weakened. A weak tag never satisfies
// If-Match, so a caller's conditional write needs the service's own tag back.
type tagSet struct {
	mu sync.Mutex
	// Hashes of the tags. When newer is full it becomes older, and the oldest are forgotten.
	newer, older map[[sha256.Size]byte]bool
}

// weaken corrects the header of a body whose bytes are no longer the service's:
// it drops the digests, and weakens the ETag.
func (s *tagSet) weaken(h http.Header) {
	for _, name := range []string{"Content-Digest", "Repr-Digest", "Digest", "Content-MD5"} {
		h.Del(name)
	}
	tag := h.Get("ETag")
	if tag == "" || strings.HasPrefix(tag, "W/") {
		return
	}
	h.Set("ETag", "W/"+tag)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newer == nil || len(s.newer) == maxTags {
		s.older = s.newer
		s.newer = map[[sha256.Size]byte]bool{}
	}
	s.newer[sha256.Sum256([]byte(tag))] = true
}

var weakTag = regexp.MustCompile(`W/("[^"]*"|[^\s,]+)`) // Some servers leave out the quotes.

// restore undoes weaken for the tags in a request's conditions.
func (s *tagSet) restore(h http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range []string{"If-Match", "If-None-Match"} {
		for i, list := range h[name] {
			h[name][i] = weakTag.ReplaceAllStringFunc(list, func(weak string) string {
				tag := strings.TrimPrefix(weak, "W/")
				if sum := sha256.Sum256([]byte(tag)); s.newer[sum] || s.older[sum] {
					return tag
				}
				return weak
			})
		}
	}
}
