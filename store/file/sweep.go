package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	sweepEvery = time.Minute
	// A damaged file has no expiry to go by. It stays this long for its client to find and report.
	keepDamaged = 24 * time.Hour
)

// sweep removes expired and damaged files, at a store's first write and
// now and then after it. The caller holds the lock. What cannot be removed now
// is left for the next sweep.
func (s *Store) sweep(ctx context.Context) {
	if time.Since(s.sweptAt) < sweepEvery {
		return
	}
	s.sweptAt = time.Now()
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		if ctx.Err() != nil {
			return
		}
		path := filepath.Join(s.dir, e.Name())
		if valueName.MatchString(e.Name()) && isGarbage(path) {
			_ = os.Remove(path)
		}
	}
}

// isGarbage reports whether a value's file has expired, or has been damaged for long.
func isGarbage(path string) bool {
	r, err := readRecord(path)
	if errors.Is(err, errDamaged) {
		info, err := os.Stat(path)
		return err == nil && time.Since(info.ModTime()) >= keepDamaged
	}
	return err == nil && r.expired()
}
