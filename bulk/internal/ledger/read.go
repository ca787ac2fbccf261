package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/harborkit/harborkit/bulk/internal/merge"
)

// A reader gathers the runs of a history, line by line.
type reader struct {
	history   *History
	workspace *Workspace // nil for all

	runs   map[string]*Run
	writes map[string]*merge.Write
}

var errMoved = errors.New("the history has been edited or replaced, and the mark is not at its run")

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
	w.Settled = result.Settled
	w.Partial = result.Partial
	isUnclear := result.State == merge.Unclear // Then the record of an earlier result is not known to be the write's.
	if offset >= r.history.wholeFrom && (result.Record != nil || isUnclear) {
		w.Record = result.Record
		merge.Reveal(w, result.Record)
	}
}
