package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/harborkit/harborkit/bulk/internal/merge"
)

// A reader gathers the runs of a history, line by line.
type reader struct {
	history   *History
	workspace *Workspace // nil for all

	runs   map[string]*Run
	writes map[string]*merge.Write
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

var errMoved = errors.New("the history has been edited or replaced, and the mark is not at its run")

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

func (r *reader) readLines(lines *bufio.Reader, from *merge.Mark) error {
	offset := from.Offset
	for number := 1; ; number++ {
		text, err := lines.ReadBytes('\n')
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case number == 1 && from.Offset > 0 && !hasPrefix(text, `{"run":{"id":"`+from.Run+`"`):
			return errMoved
		case len(text) == 0:
			return nil
		case offset == 0:
			err = checkHistoryVersion(text)
		default:
			err = r.add(text, offset)
		}
		if err != nil && from.Offset > 0 { // A reading of the whole can name the line.
			return errMoved
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		offset += int64(len(text))
	}
}

// add takes in a line, unless a crash has torn it. The write of a torn line was never sent,
// and one whose result is torn counts as unknown.
func (r *reader) add(text []byte, offset int64) error {
	lastNUL := bytes.LastIndexByte(text, 0) // A power cut can leave NULs in place of what was written.
	var line Line
	err := json.NewDecoder(bytes.NewReader(bytes.TrimSpace(text[lastNUL+1:]))).Decode(&line)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), err != nil && lastNUL >= 0: // It is empty or torn.
	case err != nil:
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	case line.Run != nil:
		r.addRun(line.Run, offset)
	case line.Write != nil:
		r.addWrite(line.Write, offset)
	case line.Result != nil:
		r.addResult(line.Result, offset)
	case r.runs[line.End] != nil:
		r.runs[line.End].Ended = true
		r.runs[line.End].Complete = line.Complete
	}
	return nil
}

func (r *reader) addRun(run *Run, offset int64) {
	run.format1 = run.Sync == "" && run.Reverses == nil
	isNextRound := r.runs[run.ID] != nil && !run.format1
	if isNextRound || r.workspace != nil && !r.workspace.Has(run.Server, run.Client) {
		return
	}
	run.offset = offset
	r.runs[run.ID] = run
	r.history.runs = append(r.history.runs, run)
}

func (r *reader) addWrite(w *merge.Write, offset int64) {
	run := r.runs[w.Run]
	if run == nil {
		return
	}
	if offset < r.history.wholeFrom {
		w = &merge.Write{ID: w.ID, Time: w.Time, Action: w.Action, Path: w.Path, Key: w.Key}
	}
	if run.format1 && w.Base != nil {
		w.Base.FromFormat1()
	}
	w.Of = w.ID
	r.writes[w.ID] = w
	run.Writes = append(run.Writes, w)
	run.offsets = append(run.offsets, offset)
}

func (r *reader) addResult(result *merge.Result, offset int64) {
	w := r.writes[result.Of]
	if w == nil {
		return
	}
	w.State = cmp.Or(result.State, w.State)
	w.Until = cmp.Or(result.Until, w.Until)
	w.Settled, w.Partial = result.Settled, result.Partial
	isUnclear := result.State == merge.Unclear // Then the record of an earlier result is not known to be the write's.
	if offset >= r.history.wholeFrom && (result.Record != nil || isUnclear) {
		w.Record = result.Record
	}
}
