// Package filestate is the default [store.State], which needs no set-up. The names of
// bytes are paths of files. Turns are locks in a folder apart, so that no lock file
// appears beside the user's own.
package filestate

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/store"
)

// For returns the State of a sync through client, which may be nil. It does no I/O.
// Its locks are in the first of these places that applies:
//
//   - lockDir, unless that is empty;
//   - memory, apart for each fake, if the client is one of harbortest's;
//   - the user's cache, or else the temporary folder, if it can be written;
//   - memory. Other processes cannot see those turns, so they refuse to write files.
func For(client harborkit.Doer, lockDir string) store.State {
	return &state{locks: sync.OnceValue(func() locks { return chooseLocks(client, lockDir) })}
}

// Or returns state, unless that is nil, and otherwise what [For] does.
func Or(state store.State, client harborkit.Doer, lockDir string) store.State {
	if state != nil {
		return state
	}
	return For(client, lockDir)
}

// locks are where runs keep out of each other's way.
type locks interface {
	// take begins a turn, or returns [store.ErrBusy].
	take(ctx context.Context, name, scope string) (grant, error)
	// lockFile waits until no other process is changing the file at a resolved path.
	lockFile(ctx context.Context, path string) (unlock func(), err error)
}

// A grant is a turn as the locks know it.
type grant struct {
	number    int64
	abandoned time.Time
	release   func()
}

func chooseLocks(client harborkit.Doer, lockDir string) locks {
	if lockDir != "" {
		return folder(lockDir)
	}
	if server := inProcessServer(client); server != "" {
		return memory{server: server}
	}
	if dir, err := atomicfile.CacheDir("locks"); err == nil && probe(dir) == nil {
		return folder(dir)
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprint("harborkit-locks-", os.Getuid()))
	if err := probe(dir); err != nil {
		return memory{noFolder: fmt.Errorf("no folder for locks can be written, so name one in HARBORKIT_CACHE_DIR: %w", err)}
	}
	return folder(dir)
}

// inProcessServer returns the name of the fake or mock that a client of harbortest's talks to, or "".
func inProcessServer(client harborkit.Doer) string {
	c, ok := client.(interface {
		HTTPClient(...harborkit.CallOption) *http.Client
	})
	if !ok {
		return ""
	}
	paced, ok := c.HTTPClient().Transport.(interface{ Unwrap() http.RoundTripper })
	if !ok {
		return ""
	}
	transport, ok := paced.Unwrap().(interface{ InProcessServer() string })
	if !ok {
		return ""
	}
	return transport.InProcessServer()
}

// probe makes dir if need be, and fails unless a file can be made in it.
func probe(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "probe-")
	if err != nil {
		return err
	}
	_ = f.Close() // Nothing was written.
	return os.Remove(f.Name())
}

// A turn is lost only by Unlock, or with its process.
type turn struct {
	state *state
	grant grant

	mu    sync.RWMutex // A write holds it for reading, so that Unlock waits for the write.
	ended bool
}

func (t *turn) Append(ctx context.Context, name string, data []byte) (offset int64, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.ended {
		return 0, store.ErrTurnLost
	}
	return t.state.appendFile(ctx, name, data)
}

func (t *turn) Swap(ctx context.Context, name string, old, data []byte) (swapped bool, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.ended {
		return false, store.ErrTurnLost
	}
	return t.state.swapFile(ctx, name, old, data)
}

func (t *turn) Check() error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.ended {
		return store.ErrTurnLost
	}
	return nil
}

func (t *turn) Number() int64 { return t.grant.number }

func (t *turn) Abandoned() time.Time { return t.grant.abandoned }

func (t *turn) Unlock() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.ended = true
		t.grant.release()
	}
}
