package bulk

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/engine"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/internal/trylater"
	"github.com/harborkit/harborkit/internal/plain"
)

// Undo returns the plan that reverses the last sync in the history of r.Base, at the client's
// workspace. A sync is a run together with the runs before it that had the same records and
// left work to do. The routes come from the history.
//
// It touches only what that sync wrote, and goes by the records' ids. A field that somebody
// has changed since is a conflict, and so is a created record that anybody has changed. A
// deleted record is made again with a new id: whole, less r.Ignore and any times outside
// the synced fields, which the plan names. If the server refuses that, it is made from the fields
// that were synced, and its error names the rest. The next undo puts those back, less r.Ignore.
//
// A write-only value is never put back, as nothing keeps it. The first undo reports that as a conflict,
// and reverses the rest. Where updates are PUTs, which may clear such a value, it leaves the whole record.
//
// Afterwards the sync's changes count as not yet made, so the next one makes them again.
// A second undo only finishes the first. If there is no sync to undo, the error is [ErrInvalid].
func Undo(ctx context.Context, client harborkit.Doer, r Reconciler) (*Merge, error) {
	return planUndo(ctx, r, client, "")
}

// UndoTo is [Undo] for the sync with an id that [History] gave, and all the syncs after it.
func UndoTo(ctx context.Context, client harborkit.Doer, id string, r Reconciler) (*Merge, error) {
	if id == "" {
		return nil, fmt.Errorf("bulk: %w: the id of the sync to go back to is empty", ErrInvalid)
	}
	return planUndo(ctx, r, client, id)
}

func planUndo(ctx context.Context, r Reconciler, client harborkit.Doer, to string) (*Merge, error) {
	r.MaxDeletes = math.MaxInt
	return r.plan(ctx, client, func(ctx context.Context, client engine.Client, opts engine.Options) (*engine.Session, error) {
		return engine.NewUndo(ctx, client, to, opts)
	})
}

// A PastSync is one sync of a history.
type PastSync struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"` // when its first run began
	// Workspace is the budget name of the sync's client or, if that had none, the start of its identity.
	Workspace string `json:"workspace"`
	Server    string `json:"server"`
	Path      string `json:"path"`

	Creates int `json:"creates"`
	Updates int `json:"updates"`
	Deletes int `json:"deletes"`

	// Undone means that an undo has reversed all of it, and PartlyUndone that one has left work to do.
	Undone       bool `json:"undone"`
	PartlyUndone bool `json:"partly_undone"`
}

// History returns the syncs in the history of r.Base that wrote anything, at any workspace,
// oldest first. It makes no request, and uses only r.Base and r.State.
func History(ctx context.Context, r Reconciler) ([]PastSync, error) {
	history, err := r.ledger(nil).ReadOutline(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("bulk: %w", trylater.Mark(err))
	}
	var syncs []PastSync
	for _, sync := range history.Syncs() {
		syncs = append(syncs, pastSyncOf(sync))
	}
	return syncs, nil
}

func pastSyncOf(sync *ledger.Sync) PastSync {
	first := sync.Runs[0]
	counts := sync.Counts()
	return PastSync{
		ID: sync.ID, Time: first.Time, Workspace: first.WorkspaceName(), Server: first.Server, Path: first.Path,
		Creates: counts[merge.Create], Updates: counts[merge.Update], Deletes: counts[merge.Delete],
		Undone: sync.IsUndone(), PartlyUndone: !sync.IsUndone() && sync.Undos != nil,
	}
}

// HistoryOf returns the writes of the sync with an id that [History] gave, in the order in which
// they were sent. A delete has all the old record's fields. An unknown id gives [ErrInvalid].
func HistoryOf(ctx context.Context, id string, r Reconciler) ([]Edit, error) {
	sync, err := r.ledger(nil).ReadSync(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("bulk: %w", trylater.Mark(err))
	}
	if sync == nil {
		return nil, fmt.Errorf("bulk: %w", merge.Invalid(fmt.Errorf("the history of %s has no sync %s", plain.Quote(r.Base), plain.Quote(id))))
	}
	var edits []Edit
	for _, w := range sync.Writes() {
		edits = append(edits, newEdit(w.Path, w.AsChange()))
	}
	return edits, nil
}
