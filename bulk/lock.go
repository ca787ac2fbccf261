package bulk

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/shared"
)

// WaitTurn is the [Progress.WaitReason] of a sync that waits for one under another API key.
const WaitTurn harborkit.WaitReason = "turn"

// locks keep two syncs of one path from running at once, as each would create the missing
// records. Two keys may be of one workspace, unless their budget names differ.
//
// They are held while a plan is made and while it is applied, but not in between, as a plan
// may never be applied. Instead each sync that applies one leaves a mark.
type locks struct {
	dir, path, identity, budget string
	name                        string // of the path, for files
	waiting                     func(Progress)
	marks                       string
}

func newLocks(s *session) (*locks, error) {
	wildcards := route.Params{}
	for _, name := range route.Placeholders(s.routes.Path) {
		wildcards[name] = "*"
	}
	path, err := merge.Canonical(s.client.BaseURL(), wildcards.Fill(s.routes.Path))
	if err != nil {
		return nil, err
	}
	path, _, _ = strings.Cut(path, "?")
	l := &locks{dir: s.LockDir, path: s.routes.Path, identity: s.client.Identity(), name: shared.Digest(s.client.BaseURL(), path), waiting: s.OnProgress}
	if c, ok := s.client.(interface{ BudgetName() string }); ok && c.BudgetName() != "" {
		l.budget = shared.Digest(c.BudgetName())
	}
	if l.dir == "" {
		if l.dir, err = atomicfile.CacheDir("locks"); err != nil || os.MkdirAll(l.dir, 0o700) != nil { // The account has no home.
			l.dir = filepath.Join(os.TempDir(), fmt.Sprint("harborkit-locks-", os.Getuid()))
		}
	}
	return l, os.MkdirAll(l.dir, 0o700)
}

func (l *locks) file(suffix string) string { return filepath.Join(l.dir, "sync-"+l.name+suffix) }

// take returns once the sync has its turn. The process's end releases the locks too.
func (l *locks) take(ctx context.Context) (unlock func(), err error) {
	own, path, budget := flock.New(l.file("-key-"+l.identity+".lock")), flock.New(l.file(".lock")), flock.New(l.file("-"+l.budget+".lock"))
	unlock = func() { _, _, _ = budget.Unlock(), path.Unlock(), own.Unlock() }
	switch locked, err := own.TryLock(); {
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf("another sync of %s is running: %w", plain.Quote(l.path), ErrTryLater)
	}
	turns := []func() (bool, error){path.TryLock}
	if l.budget != "" {
		turns = []func() (bool, error){budget.TryLock, path.TryRLock}
	}
	for _, try := range turns {
		if err := await(ctx, try, l.waiting); err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

// takeFile locks a file that is replaced, and so cannot hold a lock itself.
func (l *locks) takeFile(ctx context.Context, file string) (unlock func(), err error) {
	if file, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(l.dir, "base-"+shared.Digest(file)+".lock"))
	return func() { _ = lock.Unlock() }, await(ctx, lock.TryLock, nil)
}

func await(ctx context.Context, try func() (bool, error), waiting func(Progress)) error {
	const retry = 200 * time.Millisecond
	for ctx.Err() == nil {
		if locked, err := try(); locked || err != nil {
			return err
		}
		if waiting != nil {
			waiting(Progress{WaitReason: WaitTurn})
			waiting = nil
		}
		_ = callctx.Sleep(ctx, retry) // The loop sees the end of ctx.
	}
	return callctx.Err(ctx)
}

// use leaves the mark of a sync that is about to write.
func (l *locks) use() error {
	return os.WriteFile(l.file("-"+l.budget+".mark"), []byte(rand.Text()), 0o600)
}

// mark remembers the marks that are there now.
func (l *locks) mark() { l.marks = l.readMarks() }

func (l *locks) usedSinceMark() bool { return l.readMarks() != l.marks }

// readMarks returns those of the syncs that may be of this workspace.
func (l *locks) readMarks() string {
	entries, _ := os.ReadDir(l.dir) // The locks are there, so it can be read.
	var marks []byte
	for _, e := range entries {
		budget, ours := strings.CutPrefix(e.Name(), "sync-"+l.name+"-")
		if budget, isMark := strings.CutSuffix(budget, ".mark"); ours && isMark && (l.budget == "" || slices.Contains([]string{"", l.budget}, budget)) {
			mark, _ := os.ReadFile(filepath.Join(l.dir, e.Name()))
			marks = append(marks, mark...)
		}
	}
	return string(marks)
}
