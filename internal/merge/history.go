package merge

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A Line is one of a history file. It has one field. Lines name their run or write, as
// those of several workspaces may be mixed.
type Line struct {
	Run    *Run    `json:"run,omitzero"`
	Write  *Write  `json:"write,omitzero"`
	Result *Result `json:"result,omitzero"`
	End    string  `json:"end,omitzero"` // the id of a run that reached its end
}

// A Run is an entry of the history: a sync or an undo, with all that undoing it needs.
type Run struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Server string    `json:"server"`
	Client string    `json:"client"`
	Undoes string    `json:"undoes,omitzero"`

	Path         string           `json:"path"`
	ItemPath     string           `json:"item_path"`
	UpdateMethod string           `json:"update_method"`
	IDField      string           `json:"id_field"`
	Key          string           `json:"key"`
	Paging       harborkit.Paging `json:"paging"`
	Columns      []string         `json:"columns"`
	Omit         []string         `json:"omit,omitzero"`

	Writes []*Write `json:"-"`
	Ended  bool     `json:"-"`
}

// A Write is a request that is about to be sent.
type Write struct {
	ID     string       `json:"id"`
	Run    string       `json:"run"`
	Time   time.Time    `json:"time"`
	Action Action       `json:"action"`
	Path   string       `json:"path"`
	Params route.Params `json:"params,omitzero"`
	Key    string       `json:"key"`
	RowID  string       `json:"row_id,omitzero"`

	Old  json.RawMessage `json:"old,omitzero"`  // the whole record
	Base *Entry          `json:"base,omitzero"` // and its base
	Sent record.Fields   `json:"sent,omitzero"` // the fields that are set

	Result `json:"-"`
	// Until is when a write with no state can no longer be running.
	Until time.Time `json:"-"`

	before    map[string]*Record // the listing that it was planned from, unless that was in an earlier run
	responded bool               // Record came as its response, and so the history has it
}

// A Result is what came of a write. A later one adds to it.
type Result struct {
	Of     string          `json:"of"`
	State  State           `json:"state,omitzero"`
	Record json.RawMessage `json:"record,omitzero"` // as the write left it
	// Settled means that the base file holds the write's effect.
	Settled bool `json:"settled,omitzero"`
}

// A State says whether a write was applied. It is empty while that is unknown.
type State string

// The states of a write.
const (
	Applied    State = "applied"
	NotApplied State = "not_applied"
	Unclear    State = "unclear" // and no listing will tell
)

// A History is what a history file holds of one workspace.
type History struct {
	Last    *Run
	Pending []*Write // those that are not settled

	lastSync *Run // before Last
	runs     map[string]*Run
	writes   map[string]*Write
}

// ReadHistory reads a history file. One that does not exist is empty.
func ReadHistory(file string, w Workspace) (*History, error) {
	h := &History{runs: map[string]*Run{}, writes: map[string]*Write{}}
	f, err := os.Open(file)
	if file == "" || errors.Is(err, fs.ErrNotExist) {
		return h, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // It was only read.
	for r, n := bufio.NewReader(f), 1; ; n++ {
		text, err := r.ReadBytes('\n')
		switch {
		case err != nil && !errors.Is(err, io.EOF):
		case len(text) == 0:
			h.Pending = slices.DeleteFunc(h.Pending, isSettled)
			return h, nil
		case n == 1:
			err = checkVersion(text, "harborkit_history")
		default:
			err = h.add(text, w)
		}
		if err != nil {
			return nil, fmt.Errorf("the history %s, line %d: %w", plain.Line(file), n, err)
		}
	}
}

func isSettled(w *Write) bool { return w.Settled }

func (h *History) add(text []byte, w Workspace) error {
	var l Line
	switch err := json.NewDecoder(bytes.NewReader(bytes.TrimSpace(text))).Decode(&l); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		// A full disk or a power cut tore the line. Its write was never sent, or counts as unknown.
	case err != nil:
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	case l.Run != nil && w.has(l.Run.Server, l.Run.Client):
		if earlier := h.runs[l.Run.ID]; earlier != nil {
			l.Run.Writes = earlier.Writes
			*earlier, l.Run = *l.Run, earlier
		}
		h.Pending = slices.DeleteFunc(h.Pending, isSettled)
		h.lastSync = h.Undoable()
		h.runs[l.Run.ID], h.Last = l.Run, l.Run
	case l.Write != nil && h.runs[l.Write.Run] != nil:
		run := h.runs[l.Write.Run]
		l.Write.Until = l.Write.Time.Add(record.LateWrite)
		h.writes[l.Write.ID], h.Pending, run.Writes = l.Write, append(h.Pending, l.Write), append(run.Writes, l.Write)
	case l.Result != nil && h.writes[l.Result.Of] != nil:
		write := h.writes[l.Result.Of]
		write.State, write.Settled = cmp.Or(l.Result.State, write.State), l.Result.Settled
		if l.Result.Record != nil {
			write.Record = l.Result.Record
		}
		if write.Settled {
			delete(h.writes, write.ID)
		}
	case h.runs[l.End] != nil:
		h.runs[l.End].Ended = true
		delete(h.runs, l.End)
	}
	return nil
}

// Undoable returns the last sync that may have changed something, or nil.
func (h *History) Undoable() *Run {
	if r := h.Last; r != nil && r.Undoes == "" && slices.ContainsFunc(r.Writes, func(w *Write) bool { return w.State != NotApplied }) {
		return r
	}
	return h.lastSync
}

// Append adds lines to a history file in one piece, so several processes may share it. For
// a [Write] it waits for the disk. A new file is for its owner alone.
func Append(file string, lines ...Line) error {
	if file == "" || len(lines) == 0 {
		return nil
	}
	f, err := os.OpenFile(file, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("writing the history: %w", err)
	}
	var data []byte
	last := []byte{'\n'}
	if size, _ := f.Seek(0, io.SeekEnd); size == 0 {
		data = versionLine("harborkit_history")
		defer atomicfile.SyncDir(filepath.Dir(file))
	} else if _, _ = f.ReadAt(last, size-1); last[0] != '\n' { // A torn line must not spoil the next.
		data = []byte{'\n'}
	}
	for _, l := range lines {
		text, _ := plain.JSONLine(l) // Strings, and JSON that has been parsed, cannot fail.
		data = append(data, text...)
	}
	_, err = f.Write(data)
	if err == nil && lines[0].Write != nil {
		err = f.Sync()
	}
	if err := cmp.Or(err, f.Close()); err != nil {
		return fmt.Errorf("writing the history: %w", err)
	}
	return nil
}
