package filestate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/store"
)

// private is the mode of a new file, as it holds the user's records.
const private = 0o600

type state struct {
	locks func() locks
}

func (s *state) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	g, err := s.locks().take(ctx, name, scope)
	if err != nil {
		return nil, err
	}
	return &turn{state: s, grant: g}, nil
}

// Read gives the file up to the length that it has now. That part never changes:
// Append only adds to it, and Swap puts another file in its place.
func (s *state) Read(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	// The lock keeps out an Append that is half done. A reader that cannot have it still reads.
	if unlock, err := s.lockFile(ctx, name); err == nil {
		defer unlock()
	}
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		err = &fs.PathError{Op: "read", Path: name, Err: errors.New("it is a folder")}
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, offset, max(0, info.Size()-offset)), f}, nil
}

func (s *state) appendFile(ctx context.Context, name string, data []byte) (offset int64, err error) {
	f, offset, err := s.extend(ctx, name, data)
	if err != nil {
		return 0, err
	}
	// The lock is free again, so workers wait for the disk together.
	err = errors.Join(f.Sync(), f.Close())
	if offset == 0 {
		atomicfile.SyncDir(filepath.Dir(name))
	}
	return offset, err
}

// extend adds all of data to a file or none of it, and returns the file still open.
func (s *state) extend(ctx context.Context, name string, data []byte) (_ *os.File, offset int64, err error) {
	unlock, err := s.lockFile(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	defer unlock()
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, private)
	if err != nil {
		return nil, 0, err
	}
	offset, err = f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	if _, err := f.Write(data); err != nil {
		return nil, 0, errors.Join(err, f.Close(), os.Truncate(name, offset))
	}
	return f, offset, nil
}

func (s *state) swapFile(ctx context.Context, name string, old, data []byte) (swapped bool, err error) {
	unlock, err := s.lockFile(ctx, name)
	if err != nil {
		return false, err
	}
	defer unlock()
	current, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if !bytes.Equal(current, old) {
		return false, nil
	}
	err = atomicfile.Write(name, private, data)
	return err == nil, err
}

// lockFile waits until nobody else is changing a file.
func (s *state) lockFile(ctx context.Context, name string) (unlock func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	path, err := resolve(name)
	if err != nil {
		return nil, err
	}
	unlockHere := lockInProcess(path)
	unlockOthers, err := s.locks().lockFile(ctx, path)
	if err != nil {
		unlockHere()
		return nil, err
	}
	return func() {
		unlockOthers()
		unlockHere()
	}, nil
}

// resolve returns the one path of a file, whichever links lead to its folder.
func resolve(name string) (string, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, filepath.Base(path)), nil
}

// mutexes has a *sync.Mutex for each path that this process has locked.
var mutexes sync.Map

// lockInProcess orders this process's goroutines, so that only another process makes one poll
// for a lock file. In a test, that polling would move the virtual clock.
func lockInProcess(path string) (unlock func()) {
	stored, _ := mutexes.LoadOrStore(path, new(sync.Mutex))
	mu := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}
