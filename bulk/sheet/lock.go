package sheet

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/route"
)

// Lock keeps other processes that use dir from syncing the table's path at the
// client's base URL. Two syncs at once would each create the missing records, so
// take it before [Table.Plan]. It lasts until unlock is called or the process ends.
//
// If another has the lock, the error matches [bulk.ErrTryLater]. /{page}/links and
// /home/links count as different paths.
func (t *Table) Lock(dir string, client Client) (unlock func(), err error) {
	base, err := route.ParseBase(client.BaseURL())
	if err != nil {
		return nil, fmt.Errorf("the base URL: %w", err)
	}
	// Neither the columns' names nor the path's spelling make it another path.
	u, err := route.Resolve(base, placeholder.ReplaceAllString(t.opts.Path, "*"), nil)
	if err != nil {
		return nil, invalidError{err}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(u.Host + filepath.Clean("/"+u.Path)))
	lock := flock.New(filepath.Join(dir, fmt.Sprintf("sync-%x.lock", sum[:16])))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf("another sync of %s is running: %w", quote(t.opts.Path), bulk.ErrTryLater)
	}
	return func() { _ = lock.Unlock() }, nil // The process's end releases it too.
}
