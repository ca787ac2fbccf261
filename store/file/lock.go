package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockName = "harborkit.lock"
	nextName = "harborkit.next"
	// A wait inside the kernel could not be cancelled, so locks are polled. The one
	// process that is next looks about as often as an update takes. Those behind it
	// look less often, or a crowd of them would slow the one that they wait for.
	pollLock = 500 * time.Microsecond
	pollNext = 4 * time.Millisecond
)

// lockDir waits for the directory's lock, which the system releases if the process dies.
//
// With one lock, a busy process would take it again before any other had looked.
// So it may be taken only by the holder of a second lock, which means "I am next".
func lockDir(ctx context.Context, dir string) (unlock func(), err error) {
	leave, err := lockFile(ctx, filepath.Join(dir, nextName), pollNext)
	if err != nil {
		return nil, err
	}
	defer leave()
	return lockFile(ctx, filepath.Join(dir, lockName), pollLock)
}

// lockFile waits for the lock on a file, and tries it about every poll.
func lockFile(ctx context.Context, path string, poll time.Duration) (unlock func(), err error) {
	lock := flock.New(path, flock.SetPermissions(fileMode))
	poll = poll/2 + rand.N(poll) // Waiters differ, so that none always looks just after another.
	_, err = lock.TryLockContext(ctx, poll)
	if errors.Is(err, fs.ErrNotExist) { // The directory was deleted.
		if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
			return nil, err
		}
		_, err = lock.TryLockContext(ctx, poll)
	}
	if err != nil {
		return nil, fmt.Errorf("waiting for %q: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil // It fails only for a file that is not open.
}
