package bulk

import (
	"crypto/sha256"
	"sync"
)

// A keySet is a set of strings. It holds their digests, so that a long key costs
// no more than a short one.
type keySet struct {
	mu      sync.Mutex
	digests map[digest]struct{}
}

// A digest is the start of a SHA-256.
type digest [16]byte

func digestOf(s string) digest {
	sum := sha256.Sum256([]byte(s))
	return digest(sum[:])
}

func newKeySet() *keySet { return &keySet{digests: map[digest]struct{}{}} }

func (s *keySet) add(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.digests[digestOf(key)] = struct{}{}
}

func (s *keySet) has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.digests[digestOf(key)]
	return found
}
