package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/store"
)

// A Line is one of a history. Lines name their run or write, as those of several workspaces may be mixed.
type Line struct {
	Run    *Run          `json:"run,omitzero"`
	Write  *merge.Write  `json:"write,omitzero"`
	Result *merge.Result `json:"result,omitzero"`
	// End is the id of a run that has reached its end, and Complete means that it left nothing to do.
	End      string `json:"end,omitzero"`
	Complete bool   `json:"complete,omitzero"`
}

// A Run is one run of a sync or an undo. Its line is repeated before each round of writes.
type Run struct {
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Server    string    `json:"server"`
	Client    string    `json:"client"`
	Workspace string    `json:"workspace,omitzero"` // its name, if the client has one

	// Sync is the id of the first run of its sync. An undo has Reverses in its place, and
	// Todo with the records that it found work for. An earlier release wrote neither, but Undoes.
	Sync     string   `json:"sync,omitzero"`
	Reverses []string `json:"reverses,omitzero"`
	Todo     []string `json:"todo,omitzero"`
	Undoes   string   `json:"undoes,omitzero"`

	Route

	Writes          []*merge.Write `json:"-"`
	Ended, Complete bool           `json:"-"`

	offset  int64   // of its first line
	offsets []int64 // of each write's line
	format1 bool
}

// WorkspaceName returns the workspace's name or, if it has none, enough of the client's identity to tell it from others.
func (run *Run) WorkspaceName() string {
	return cmp.Or(run.Workspace, fmt.Sprintf("%.8s", run.Client))
}

func (run *Run) mayHaveWritten() bool {
	return slices.ContainsFunc(run.Writes, func(w *merge.Write) bool { return w.State != merge.NotApplied })
}

// A Route is all that undoing a run's writes needs.
type Route struct {
	Path         string           `json:"path"`
	ItemPath     string           `json:"item_path"`
	UpdateMethod string           `json:"update_method"`
	IDField      string           `json:"id_field"`
	Key          string           `json:"key"`
	Paging       harborkit.Paging `json:"paging"`
	Columns      []string         `json:"columns"`
	Omit         []string         `json:"omit,omitzero"`
	WriteOnly    []string         `json:"write_only,omitzero"`
	AcceptStored []string         `json:"accept_stored,omitzero"`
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

// checkHistoryVersion accepts the first line of a history, and whatever a crash may have left of it.
func checkHistoryVersion(line []byte) error {
	written, _, _ := bytes.Cut(line, []byte{0})
	if bytes.HasPrefix(historyFormat.firstLine(), bytes.TrimSpace(written)) {
		return nil
	}
	_, err := historyFormat.check(line)
	return err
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

func encodeLines(lines ...Line) (data []byte) {
	for _, line := range lines {
		text, _ := plain.JSONLine(line) // Strings, and JSON that has been parsed, cannot fail.
		data = append(data, text...)
	}
	return data
}

func (l Ledger) wrapHistory(err error) error {
	remedy := errors.New("mend or remove that line (of a merge, remove the marks and keep both sides), " +
		"or move the history aside, after which the syncs so far cannot be undone")
	return fmt.Errorf("the history %s: %w", plain.Line(l.HistoryName()), withRemedy(err, remedy))
}
