package filestate

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/store"
)

const (
	// pollEvery is for locks that another process holds only for a moment.
	pollEvery = 2 * time.Millisecond
	// A turn touches its lock file this often. So one that is found dead has died
	// within two such periods of the file's time, and its successor need not assume "just now".
	beatEvery = 5 * time.Second
)

// A folder keeps turns as lock files, which the system releases when a process dies.
// For each name it has these, where the capitals stand for digests:
//
//	turn-NAME.lock        held exclusively by a turn with no scope, and shared by those with one
//	turn-NAME-SCOPE.lock  held by the turn of that scope, which keeps its time fresh
//	turn-NAME.json        the ledger, which is changed under turn-NAME.json.lock
type folder string

func (f folder) lockFile(ctx context.Context, path string) (unlock func(), err error) {
	return f.await(ctx, filepath.Join(string(f), "file-"+shared.Digest(path)+".lock"))
}

// await waits for a lock file.
func (f folder) await(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, pollEvery); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil // It fails only for a file that is not open.
}

func (f folder) take(ctx context.Context, name, scope string) (grant, error) {
	if scope != "" {
		scope = shared.Digest(scope)
	}
	t := &folderTurn{folder: f, stem: filepath.Join(string(f), "turn-"+shared.Digest(name)), scope: scope}
	t.nameLock = flock.New(t.stem + ".lock")
	t.scopeLock = flock.New(t.scopeFile(scope))

	var g grant
	err := t.editLedger(ctx, func(l ledger) error {
		if err := t.tryLocks(); err != nil {
			return err
		}
		t.noteDeaths(l)
		g = l.begin(scope)
		return nil
	})
	if err != nil {
		t.unlock()
		return grant{}, err
	}
	t.beat()
	g.release = t.release
	return g, nil
}

// A folderTurn is the files of one turn.
type folderTurn struct {
	folder              folder
	stem, scope         string
	nameLock, scopeLock *flock.Flock

	mu       sync.Mutex
	nextBeat *time.Timer
	released bool
}

func (t *folderTurn) scopeFile(scope string) string { return t.stem + "-" + scope + ".lock" }

func (t *folderTurn) tryLocks() error {
	tryName := t.nameLock.TryRLock
	if t.scope == "" {
		tryName = t.nameLock.TryLock
	}
	for _, try := range []func() (bool, error){tryName, t.scopeLock.TryLock} {
		locked, err := try()
		if err != nil {
			return err
		}
		if !locked {
			return store.ErrBusy
		}
	}
	return nil
}

func (t *folderTurn) unlock() {
	_ = t.scopeLock.Unlock() // They fail only for a file that is not open.
	_ = t.nameLock.Unlock()
}

// noteDeaths closes the rivals that are still open. They are dead, as t has the locks.
func (t *folderTurn) noteDeaths(l ledger) {
	now := time.Now()
	for scope, rival := range l.rivals(t.scope) {
		if rival.Open {
			rival.Open = false
			rival.Abandoned = now
			if info, err := os.Stat(t.scopeFile(scope)); err == nil {
				rival.Abandoned = info.ModTime().Add(2 * beatEvery)
			}
		}
		if rival.Abandoned.After(now) {
			rival.Abandoned = now
		}
	}
}

// beat shows that the turn is alive, now and until it is released.
func (t *folderTurn) beat() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.released {
		return
	}
	_ = os.Chtimes(t.scopeLock.Path(), time.Time{}, time.Now()) // If the file is gone, a successor assumes the worst.
	t.nextBeat = time.AfterFunc(beatEvery, t.beat)
}

func (t *folderTurn) release() {
	t.mu.Lock()
	t.released = true
	t.nextBeat.Stop()
	t.mu.Unlock()

	// If this fails, the turn looks abandoned, which costs its successor only a wait.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = t.editLedger(ctx, func(l ledger) error {
		if own := l[t.scope]; own != nil {
			own.Open = false
		}
		return nil
	})
	t.unlock()
}

// editLedger saves what edit makes of the ledger, unless edit fails.
//
// The ledger matters only to runs that are alive or have just died. So it is not synced to
// the disk, and one that a power cut has damaged counts as empty.
func (t *folderTurn) editLedger(ctx context.Context, edit func(ledger) error) error {
	path := t.stem + ".json"
	defer lockInProcess(path)()
	unlock, err := t.folder.await(ctx, path+".lock")
	if err != nil {
		return err
	}
	defer unlock()

	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var l ledger
	if json.Unmarshal(text, &l) != nil || l == nil {
		l = ledger{}
	}
	maps.DeleteFunc(l, func(_ string, t *tally) bool { return t == nil })
	if err := edit(l); err != nil {
		return err
	}
	text, _ = json.Marshal(l) // Numbers and the times of files cannot fail.
	if err := os.WriteFile(path+".tmp", text, private); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
