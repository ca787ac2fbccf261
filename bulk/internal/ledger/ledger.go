// Package ledger reads and writes what a sync remembers: its base, which is replaced whole,
// and its history, which only grows. docs/formats.md describes both.
package ledger

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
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

// ReadBase returns the base. One that does not exist has no sections.
func (l Ledger) ReadBase(ctx context.Context) (*Base, error) {
	b, _, err := l.readBase(ctx)
	return b, err
}

func (l Ledger) readBase(ctx context.Context) (_ *Base, data []byte, err error) {
	b := &Base{name: l.Name}
	if l.Name == "" {
		return b, nil, nil
	}
	r, err := l.State.Read(ctx, l.Name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil, nil
	}
	if err != nil {
		return nil, nil, b.wrap(err)
	}
	defer r.Close() //nolint:errcheck // It was only read.
	data, err = io.ReadAll(r)
	if err == nil {
		err = b.parse(data)
	}
	if err != nil {
		return nil, nil, b.wrap(err)
	}
	return b, data, nil
}

// UpdateBase lets change alter the latest base, and stores the result atomically. It may
// call change again, as a sync of another workspace can share the base.
func (l Ledger) UpdateBase(ctx context.Context, turn store.Turn, change func(*Base)) error {
	for l.Name != "" {
		b, old, err := l.readBase(ctx)
		if err != nil {
			return err
		}
		change(b)
		data := b.encode()
		if bytes.Equal(data, old) {
			return nil
		}
		swapped, err := turn.Swap(ctx, l.Name, old, data)
		if err != nil {
			return fmt.Errorf("saving the base: %w", err)
		}
		if swapped {
			return nil
		}
	}
	return nil
}

// ReadOutline returns the history of a workspace, or of all if that is nil. Its writes hold no records.
func (l Ledger) ReadOutline(ctx context.Context, w *Workspace) (*History, error) {
	return l.read(ctx, w, new(merge.Mark), math.MaxInt64)
}

// ReadFrom is ReadOutline, but the writes of a sync that an outline has, and all later ones, are whole.
func (l Ledger) ReadFrom(ctx context.Context, w *Workspace, first *Sync) (*History, error) {
	return l.read(ctx, w, new(merge.Mark), first.Runs[0].offset)
}

// ReadSync returns the sync with an id at any workspace, with whole writes, or nil.
func (l Ledger) ReadSync(ctx context.Context, id string) (*Sync, error) {
	h, err := l.ReadOutline(ctx, nil)
	if err != nil {
		return nil, err
	}
	outlined := h.Find(id)
	if outlined == nil {
		return nil, nil
	}
	h, err = l.ReadFrom(ctx, nil, outlined)
	if err != nil {
		return nil, err
	}
	return h.Find(id), nil
}

// ReadTail returns the history of a workspace from a mark on, so its cost does not grow with the history.
func (l Ledger) ReadTail(ctx context.Context, w Workspace, from *merge.Mark) (*History, error) {
	h, err := l.read(ctx, &w, from, 0)
	if errors.Is(err, errMoved) {
		return l.read(ctx, &w, new(merge.Mark), 0)
	}
	return h, err
}

func (l Ledger) read(ctx context.Context, w *Workspace, from *merge.Mark, wholeFrom int64) (*History, error) {
	r := &reader{history: &History{wholeFrom: wholeFrom}, workspace: w, runs: map[string]*Run{}, writes: map[string]*merge.Write{}}
	if l.Name == "" {
		return r.history, nil
	}
	data, err := l.State.Read(ctx, l.HistoryName(), from.Offset)
	if errors.Is(err, fs.ErrNotExist) {
		return r.history, nil
	}
	if err != nil {
		return nil, l.wrapHistory(err)
	}
	defer data.Close() //nolint:errcheck // It was only read.
	if err := r.readLines(bufio.NewReader(data), from); err != nil {
		return nil, l.wrapHistory(err)
	}
	r.history.nameSyncs()
	return r.history, nil
}

// Prepare readies the history for a run's lines. It begins one that is empty, and ends a last
// line that a crash has torn, which would otherwise spoil the next.
func (l Ledger) Prepare(ctx context.Context, turn store.Turn) error {
	if l.Name == "" {
		return nil
	}
	err := l.checkFirstLine(ctx, turn)
	if err == nil {
		err = l.endLastLine(ctx, turn)
	}
	if err != nil {
		return l.wrapHistory(err)
	}
	return nil
}

// checkFirstLine begins a history that is empty, and refuses one of another kind.
func (l Ledger) checkFirstLine(ctx context.Context, turn store.Turn) error {
	line, err := l.readLine(ctx, 0)
	switch {
	case err != nil:
		return err
	case len(line) == 0:
		_, err = turn.Swap(ctx, l.HistoryName(), nil, historyFormat.firstLine()) // Unless another sync has been quicker.
		return err
	}
	return checkHistoryVersion(line)
}

func (l Ledger) endLastLine(ctx context.Context, turn store.Turn) error {
	size, err := turn.Append(ctx, l.HistoryName(), nil)
	if err != nil || size == 0 {
		return err
	}
	last, err := l.readLine(ctx, size-1)
	if err != nil || string(last) == "\n" {
		return err
	}
	_, err = turn.Append(ctx, l.HistoryName(), []byte("\n"))
	return err
}

// readLine returns the history from an offset to the end of that line, or enough of it to know its kind.
func (l Ledger) readLine(ctx context.Context, offset int64) ([]byte, error) {
	r, err := l.State.Read(ctx, l.HistoryName(), offset)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	const enough = 4 << 10
	line, err := bufio.NewReader(io.LimitReader(r, enough)).ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		return line, nil
	}
	return line, err
}

// Begin appends a run's line, and returns where it is.
func (l Ledger) Begin(ctx context.Context, turn store.Turn, run *Run) (*merge.Mark, error) {
	if l.Name == "" {
		return nil, nil
	}
	offset, err := turn.Append(ctx, l.HistoryName(), encodeLines(Line{Run: run}))
	if err != nil {
		return nil, l.wrapHistory(err)
	}
	return &merge.Mark{Offset: offset, Run: run.ID}, nil
}

// Append adds lines to the history in one piece, and returns once they would survive a power cut.
func (l Ledger) Append(ctx context.Context, turn store.Turn, lines ...Line) error {
	if l.Name == "" || len(lines) == 0 {
		return nil
	}
	if _, err := turn.Append(ctx, l.HistoryName(), encodeLines(lines...)); err != nil {
		return l.wrapHistory(err)
	}
	return nil
}

func (l Ledger) wrapHistory(err error) error {
	remedy := errors.New("mend or remove that line (of a merge, remove the marks and keep both sides), " +
		"or move the history aside, after which the syncs so far cannot be undone")
	return fmt.Errorf("the history %s: %w", plain.Line(l.HistoryName()), withRemedy(err, remedy))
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
