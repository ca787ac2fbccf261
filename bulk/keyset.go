package bulk

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
)

const (
	keysInMemory = 1 << 14
	slotSize     = 16
	bucketSlots  = 32
	bucketSize   = bucketSlots * slotSize
	firstBuckets = 1 << 12
)

// A keySet is a set of strings whose memory is bounded. It holds digests: the
// first in a map, and the rest in a file of hash tables, each four times the size
// of the one before. A digest goes into the first table where its bucket has room.
type keySet struct {
	mu      sync.Mutex
	memory  map[slot]struct{}
	file    *os.File
	discard func()
	size    int64
	bucket  [bucketSize]byte
}

type slot [slotSize]byte // all zero when free

// add puts key in the set, and reports whether it was there already.
func (s *keySet) add(key string) (bool, error) { return s.visit(key, true) }

func (s *keySet) has(key string) (bool, error) { return s.visit(key, false) }

func (s *keySet) visit(key string, add bool) (found bool, err error) {
	sum := sha256.Sum256([]byte(key))
	digest := slot(sum[:])

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, found = s.memory[digest]; found || len(s.memory) < keysInMemory {
		if s.memory == nil {
			s.memory = map[slot]struct{}{}
		}
		if add {
			s.memory[digest] = struct{}{}
		}
		return found, nil
	}
	found, offset, err := s.search(digest)
	if err == nil && add && !found {
		_, err = s.file.WriteAt(digest[:], offset)
	}
	if err != nil {
		return false, fmt.Errorf("keeping track of keys in a temporary file: %w", err)
	}
	return found, nil
}

// search finds digest in the file, or else the offset of the slot that it would take.
func (s *keySet) search(digest slot) (found bool, offset int64, err error) {
	if s.file == nil {
		if s.file, s.discard, err = newScratch(); err != nil {
			return false, 0, err
		}
	}
	hash := int64(binary.BigEndian.Uint64(digest[:]) >> 1)
	for start, buckets := int64(0), int64(firstBuckets); ; start, buckets = start+buckets*bucketSize, 4*buckets {
		if end := start + buckets*bucketSize; end > s.size {
			if err := s.file.Truncate(end); err != nil {
				return false, 0, err
			}
			s.size = end
		}
		offset = start + hash%buckets*bucketSize
		if _, err := s.file.ReadAt(s.bucket[:], offset); err != nil {
			return false, 0, err
		}
		for i := 0; i < bucketSize; i += slotSize {
			if held := slot(s.bucket[i:]); held == digest || held == (slot{}) {
				return held == digest, offset + int64(i), nil
			}
		}
	}
}

func (s *keySet) close() {
	if s.discard != nil {
		s.discard()
	}
}
