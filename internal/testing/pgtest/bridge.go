package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/postgres"
)

// A Bridge lets code in a [testing/synctest] bubble use a State in PostgreSQL. Sockets and
// database/sql cannot be in a bubble, so each call runs on a goroutine outside it. The
// bubble's clock stands still meanwhile, and leases do not run out by it: see [Kill].
type Bridge struct {
	tb    testing.TB
	db    *sql.DB
	state *postgres.State
	idle  chan *helper
}

// A helper is a goroutine outside any bubble, with channels that were made there too.
type helper struct {
	work chan func()
	done chan struct{}
}

func newBridge(tb testing.TB, db *sql.DB) *Bridge {
	tb.Helper()
	const helpers = 8
	db.SetMaxIdleConns(helpers)
	state, err := postgres.New(db)
	must(tb, err)
	b := &Bridge{tb: tb, db: db, state: state, idle: make(chan *helper, helpers)}
	for range helpers {
		h := &helper{work: make(chan func()), done: make(chan struct{})}
		go func() {
			for work := range h.work {
				work()
				h.done <- struct{}{}
			}
		}()
		tb.Cleanup(func() { close(h.work) })
		b.idle <- h
	}
	return b
}

// outside runs work outside the caller's bubble.
func (b *Bridge) outside(work func()) {
	h := <-b.idle
	h.work <- work
	<-h.done
	b.idle <- h
}

// call runs work outside, unless ctx has ended. A bubble's context cannot go along.
func (b *Bridge) call(ctx context.Context, work func(context.Context) error) error {
	err := ctx.Err()
	if err == nil {
		b.outside(func() { err = work(context.Background()) })
	}
	return err
}

// NewState returns a State that holds nothing yet. It is cheap, and may be called in a bubble.
func (b *Bridge) NewState() store.State { return &bridgedState{bridge: b, prefix: rand.Text() + " "} }

type bridgedState struct {
	bridge *Bridge
	prefix string // keeps its names apart from those of the bridge's other states

	mu    sync.Mutex
	kills []kill
}

// A kill is the end of a turn, by the bubble's clock.
type kill struct {
	name, scope string
	at          time.Time
}

func (s *bridgedState) Read(ctx context.Context, name string, offset int64) (r io.ReadCloser, err error) {
	err = s.bridge.call(ctx, func(ctx context.Context) (err error) {
		r, err = s.bridge.state.Read(ctx, s.prefix+name, offset)
		return err
	})
	return r, err
}

func (s *bridgedState) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	t := &bridgedTurn{state: s, name: name, scope: scope}
	err := s.bridge.call(ctx, func(ctx context.Context) (err error) {
		t.Turn, err = s.bridge.state.Lock(ctx, s.prefix+name, scope)
		return err
	})
	if err != nil {
		return nil, err
	}
	if !t.Turn.Abandoned().IsZero() {
		t.abandoned = s.lastKill(name, scope)
	}
	return t, nil
}

// lastKill returns when a rival of a turn was last killed.
func (s *bridgedState) lastKill(name, scope string) (at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.kills {
		if k.name == name && (k.scope == scope || k.scope == "" || scope == "") {
			at = k.at
		}
	}
	return at
}

type bridgedTurn struct {
	store.Turn
	state       *bridgedState
	name, scope string
	abandoned   time.Time
}

func (t *bridgedTurn) Append(ctx context.Context, name string, data []byte) (offset int64, err error) {
	err = t.state.bridge.call(ctx, func(ctx context.Context) (err error) {
		offset, err = t.Turn.Append(ctx, t.state.prefix+name, data)
		return err
	})
	return offset, err
}

func (t *bridgedTurn) Swap(ctx context.Context, name string, old, data []byte) (swapped bool, err error) {
	err = t.state.bridge.call(ctx, func(ctx context.Context) (err error) {
		swapped, err = t.Turn.Swap(ctx, t.state.prefix+name, old, data)
		return err
	})
	return swapped, err
}

func (t *bridgedTurn) Check() (err error) {
	t.state.bridge.outside(func() { err = t.Turn.Check() })
	return err
}

func (t *bridgedTurn) Abandoned() time.Time { return t.abandoned }

func (t *bridgedTurn) Unlock() { t.state.bridge.outside(t.Turn.Unlock) }

// killSQL leaves a lease run out, in the hands of a holder that will never come back.
const killSQL = `
	UPDATE harborkit_leases SET holder = -1, expires = clock_timestamp()
	WHERE key = sha256($1) AND scope = CASE WHEN $2::bytea = '' THEN '' ELSE sha256($2) END AND holder IS NOT NULL`

// Kill ends a turn of a bridge's State as if its process had died, and its lease had just run
// out. The turn writes nothing more, and its successors get the present time of the bubble
// from Abandoned. It does nothing to a turn that has ended.
func Kill(turn store.Turn) {
	t := turn.(*bridgedTurn)
	if t.Check() != nil {
		return
	}
	s := t.state
	s.mu.Lock()
	s.kills = append(s.kills, kill{t.name, t.scope, time.Now()})
	s.mu.Unlock()
	s.bridge.outside(func() {
		if _, err := s.bridge.db.Exec(killSQL, []byte(s.prefix+t.name), []byte(t.scope)); err != nil {
			s.bridge.tb.Errorf("killing a turn: %v", err)
		}
		t.Turn.Unlock() // The lease is no longer its own, so this only ends its renewals.
	})
}
