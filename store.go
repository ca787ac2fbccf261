package harborkit

import (
	"bytes"
	"context"
	"maps"
	"sync"
	"time"
)

// A Store holds small values for clients that share a budget and a token. See
// [NewMemoryStore] and the packages under store; store/storetest checks your own.
type Store interface {
	// Update atomically replaces the value under key with what change returns,
	// and keeps it for ttl. old is nil when there is no value.
	//
	// change may run more than once, but not concurrently and not after Update
	// has returned. If it fails, nothing is written and Update returns an error
	// that wraps its error. That is routine: it is how a client only reads.
	// Update must return promptly when ctx ends.
	Update(ctx context.Context, key string, ttl time.Duration, change func(old []byte) ([]byte, error)) error
}

// NewMemoryStore returns a store for clients in one process. A client that
// shares nothing needs none.
func NewMemoryStore() Store {
	return &memoryStore{entries: map[string]memoryEntry{}}
}

type memoryStore struct {
	mu      sync.Mutex
	entries map[string]memoryEntry
	sweepAt int // the size at which expired entries are next removed
}

type memoryEntry struct {
	value   []byte
	expires time.Time
}

func (s *memoryStore) Update(ctx context.Context, key string, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	var old []byte
	if e := s.entries[key]; now.Before(e.expires) {
		old = bytes.Clone(e.value)
	}
	value, err := change(old)
	if err != nil {
		return err
	}
	s.entries[key] = memoryEntry{append([]byte{}, value...), now.Add(ttl)}
	if len(s.entries) > s.sweepAt {
		maps.DeleteFunc(s.entries, func(_ string, e memoryEntry) bool { return !now.Before(e.expires) })
		s.sweepAt = 2 * len(s.entries)
	}
	return nil
}
