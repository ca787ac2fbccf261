// Package ledger reads and writes what a sync remembers: its base, which is replaced whole,
// and its history, which only grows. docs/formats.md describes both.
package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/harborkit/harborkit/store"
)

// ErrDamaged means that a base or a history cannot be read. Package bulk exports it.
var ErrDamaged = errors.New("it is damaged")

var errNewer = fmt.Errorf("%w, or from a later release", ErrDamaged)

// withRemedy adds to an error what to do about it, if it is one of damage.
func withRemedy(err, remedy error) error {
	switch {
	case errors.Is(err, errNewer):
		return fmt.Errorf("%w; use that release", err)
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("%w; %w", err, remedy)
	}
	return err
}

// A Ledger is a base and its history in a state. With no Name it is empty, and keeps nothing.
type Ledger struct {
	State store.State
	Name  string // of the base
}

// HistoryName returns the name of the history.
func (l Ledger) HistoryName() string { return l.Name + ".history" }

// A format is a kind of file, which its first line names.
type format struct {
	name    string
	version int // the one that is written
}

var (
	baseFormat    = format{"harborkit_base", 2}
	historyFormat = format{"harborkit_history", 1}
)

func (f format) firstLine() []byte { return fmt.Appendf(nil, "{%q:%d}\n", f.name, f.version) }

// check returns the version that a first line names.
func (f format) check(line []byte) (int, error) {
	var versions map[string]int
	_ = json.Unmarshal(line, &versions) // A line that cannot be read has no version.
	version := versions[f.name]
	switch {
	case version > f.version:
		return 0, fmt.Errorf("%w: its format is %d, and this release reads %d", errNewer, version, f.version)
	case version < 1:
		return 0, fmt.Errorf("%w, or another kind of file: its first line is not %s", ErrDamaged, bytes.TrimSpace(f.firstLine()))
	}
	return version, nil
}

// A Workspace is a server, and the identities that are known to reach one workspace there.
type Workspace struct {
	Server  string
	Clients []string
}

// Has reports whether any of the identities at a server is of this workspace.
func (w Workspace) Has(server string, clients ...string) bool {
	return server == w.Server && slices.ContainsFunc(clients, func(c string) bool { return slices.Contains(w.Clients, c) })
}
