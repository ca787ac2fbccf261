package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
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

func encodeLines(lines ...Line) (data []byte) {
	for _, line := range lines {
		text, _ := plain.JSONLine(line) // Strings, and JSON that has been parsed, cannot fail.
		data = append(data, text...)
	}
	return data
}
