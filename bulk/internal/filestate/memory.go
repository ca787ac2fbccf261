package filestate

import (
	"context"
	"sync"

	"github.com/harborkit/harborkit/store"
)

// memory keeps turns within this process. They end with it, so none is ever found abandoned.
type memory struct {
	server   string // the name of a test's fake, or "" for all real servers
	noFolder error  // why files cannot be locked against other processes, if they need to be
}

type memoryKey struct{ server, name string }

var (
	memoryMu      sync.Mutex
	memoryLedgers = map[memoryKey]ledger{}
)

func (m memory) take(_ context.Context, name, scope string) (grant, error) {
	memoryMu.Lock()
	defer memoryMu.Unlock()
	key := memoryKey{m.server, name}
	if memoryLedgers[key] == nil {
		memoryLedgers[key] = ledger{}
	}
	l := memoryLedgers[key]
	for _, rival := range l.rivals(scope) {
		if rival.Open {
			return grant{}, store.ErrBusy
		}
	}
	g := l.begin(scope)
	g.release = func() {
		memoryMu.Lock()
		defer memoryMu.Unlock()
		l[scope].Open = false
	}
	return g, nil
}

func (m memory) lockFile(context.Context, string) (unlock func(), err error) {
	return func() {}, m.noFolder
}
