// Package file is a [harborkit.Store] in a directory, for processes on one
// machine. It needs no server, and outlives the programs that use it, so a short
// command knows what the last one spent.
//
// The directory should be on a local disk: locks on network file systems are not
// dependable, and a file operation that hangs there cannot be cancelled. Its
// layout is described in docs/formats.md.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
)

const (
	dirMode  = 0o700
	fileMode = 0o600
	// Only the holder of the lock writes, so one name serves every writer, and
	// what a killed one leaves is gone with the next write.
	tempName = "harborkit.tmp"
)

// A Store keeps each value in a file that only its owner can read. It is safe
// for concurrent use. Between updates it holds no file and runs no goroutine, so
// it needs no closing, and it works in a [testing/synctest] bubble.
type Store struct {
	dir     string
	queue   *semaphore.Weighted // spares this store's goroutines from polling for the lock
	sweptAt time.Time           // guarded by queue
}

var _ harborkit.Store = (*Store)(nil)

// New returns the store in dir, and creates the directory if need be. Stores of
// one directory share their values, in one process or many.
func New(dir string) (*Store, error) {
	if dir == "" {
		return nil, errors.New("file store: no directory given")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, dirMode)
	}
	if err != nil {
		return nil, fmt.Errorf("file store: %w", err)
	}
	return &Store{dir: dir, queue: semaphore.NewWeighted(1)}, nil
}

// Update implements [harborkit.Store]. change runs under a lock on the whole
// directory, so it must be quick and must not use the store.
//
// A damaged file reads as an empty value that is not nil, which a client reports
// and replaces. A file of a newer format is an error, and is left as it is.
func (s *Store) Update(ctx context.Context, key string, ttl time.Duration, change func(old []byte) ([]byte, error)) error {
	if err := s.update(ctx, filepath.Join(s.dir, fileName(key)), ttl, change); err != nil {
		return fmt.Errorf("file store: %w", err)
	}
	return nil
}

func (s *Store) update(ctx context.Context, path string, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	if err := s.queue.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.queue.Release(1)
	unlock, err := lockDir(ctx, s.dir)
	if err != nil {
		return err
	}
	defer unlock()

	old, err := load(path)
	if err != nil {
		return err
	}
	value, err := change(old)
	if err != nil {
		return err
	}
	if err := s.save(path, record{value, time.Now().Add(ttl)}); err != nil {
		return err
	}
	s.sweep(ctx)
	return nil
}

// load returns the value that change is shown.
func load(path string) ([]byte, error) {
	r, err := readRecord(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, errDamaged):
		return []byte{}, nil
	case err != nil:
		return nil, err
	case r.expired():
		return nil, nil
	}
	return r.value, nil
}

// save replaces the file in one step. It does not wait for the disk, because
// every other process would wait too: all that a power cut can do is leave an
// older value, or one that fails its checksum, and clients recover from both.
func (s *Store) save(path string, r record) error {
	temp := filepath.Join(s.dir, tempName)
	_ = os.Remove(temp) // Usually there is none, and one that stays fails the next step.
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = f.Write(r.encode())
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return replace(temp, path)
}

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

const (
	sweepEvery = time.Minute
	// A damaged file has no expiry to go by. It stays this long for its client to find and report.
	keepDamaged = 24 * time.Hour
)

// isGarbage reports whether a value's file has expired, or has been damaged for long.
func isGarbage(path string) bool {
	r, err := readRecord(path)
	if errors.Is(err, errDamaged) {
		info, err := os.Stat(path)
		return err == nil && time.Since(info.ModTime()) >= keepDamaged
	}
	return err == nil && r.expired()
}
