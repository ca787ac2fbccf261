// Package store defines where jobs and syncs keep what they remember. Most programs need
// only an implementation: local files, which are the default, or package store/postgres.
// Packages store/file and store/redis hold something else: a shared budget and token.
package store

import (
	"context"
	"errors"
	"io"
	"time"
)

// A State keeps the journals of jobs, and the bases and histories of syncs, each as bytes
// under a name. It also lets one run at a time have a name. It is safe for concurrent use.
//
// Unlike a budget's store, a State is never bypassed: if it fails, the run stops.
// A name is any text, and may hold any byte. Package storetest checks an implementation.
type State interface {
	// Read returns the bytes under a name from an offset on, as they were at one moment.
	// An offset past the end gives none. If nothing was ever written under the name,
	// the error matches [io/fs.ErrNotExist]. It needs no turn. The reader may go on using ctx,
	// and may fail with [ErrBusy] if the bytes are swapped before it has given them all.
	Read(ctx context.Context, name string, offset int64) (io.ReadCloser, error)

	// Lock takes a turn, or returns [ErrBusy] at once if a rival has one. Two turns are
	// rivals if they have the same name, unless both have a scope and those differ.
	// The names of turns have nothing to do with the names of bytes.
	Lock(ctx context.Context, name, scope string) (Turn, error)
}

// A Turn is a run's right to write. It lasts until Unlock, or until the run dies or loses
// touch with the [State]. A turn that is lost writes nothing: its methods then return
// [ErrTurnLost]. It is safe for concurrent use.
type Turn interface {
	// Append adds data to the bytes under a name, in one piece, and returns the offset at
	// which it begins. It returns once the data would survive a power cut. After an
	// error, the data may or may not have been added. Only a crash can leave a part of it.
	Append(ctx context.Context, name string, data []byte) (offset int64, err error)

	// Swap replaces the bytes under a name, atomically, if they are still old, and reports
	// whether they were. A name that was never written counts as empty.
	Swap(ctx context.Context, name string, old, data []byte) (swapped bool, err error)

	// Check returns nil if the turn is sure to last 10 s more, so that a request may leave.
	// It is called before every attempt, so it is quick while the State is in good health.
	Check() error

	// Number grows by one with each turn that is a rival of this one, or is this one. So a
	// run that takes a turn twice can tell whether another came between.
	Number() int64

	// Abandoned returns the latest time, on this machine's clock, until which an earlier
	// rival that never unlocked may have been sending requests. It is zero if there was none.
	Abandoned() time.Time

	// Unlock ends the turn. A second call does nothing.
	Unlock()
}

var (
	// ErrBusy means that another run has the turn.
	ErrBusy = errors.New("another run has the turn")
	// ErrTurnLost means that a turn has ended, so that another run may have begun.
	ErrTurnLost = errors.New("the run has lost its turn")
	// ErrUnavailable means that a [State] cannot be reached for now, as when its database
	// is down. It is worth trying again later, with nothing changed.
	ErrUnavailable = errors.New("the state cannot be reached")
)
