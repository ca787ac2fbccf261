package engine

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/store"
)

// NewUndo returns the session that reverses the sync with an id and all after it or, if the
// id is empty, the last one. It reads the base and the history, and makes no request.
func NewUndo(ctx context.Context, client Client, to string, opts Options) (*Session, error) {
	opts.Restart = false
	opts.Overwrite = false
	s := &undoLoader{&Session{Options: opts, reader: reader{client: client}}}
	outline, err := s.findWorkspace(ctx)
	if err != nil {
		return nil, err
	}
	s.undone = chosen(outline, to)
	switch {
	case s.Ledger.Name == "":
		return nil, merge.Invalid(plain.Errorf("there is nothing to undo, as only a sync with %s has a history", plain.Option("Base")))
	case len(s.undone) == 0 && to != "":
		return nil, merge.Invalid(fmt.Errorf("%s records no sync %s at this workspace", plain.Quote(s.Ledger.HistoryName()), plain.Quote(to)))
	case len(s.undone) == 0:
		return nil, merge.Invalid(fmt.Errorf("there is nothing to undo: %s records no sync that wrote to this workspace", plain.Quote(s.Ledger.HistoryName())))
	}
	for _, run := range outline.Runs(s.undone) {
		s.paths = append(s.paths, run.Path)
	}
	s.load = func(ctx context.Context, base *ledger.Base) error { return s.fill(ctx, base, to) }
	return s.Session, nil
}

// An undoLoader fills in the session of an undo: its workspace, and the collections that its syncs wrote to.
type undoLoader struct{ *Session }

// findWorkspace sets the workspace of an undo, and returns its history in outline. A key that
// has synced needs no base, which may have been removed, or replaced by an export under another key.
func (s *undoLoader) findWorkspace(ctx context.Context) (*ledger.History, error) {
	base, err := s.Ledger.ReadBase(ctx)
	if err != nil {
		return nil, err
	}
	s.workspace = base.WorkspaceOf(s.client.BaseURL(), s.client.Identity())
	outline, err := s.Ledger.ReadOutline(ctx, &s.workspace)
	if err != nil || len(outline.Syncs()) > 0 {
		return outline, err
	}

	workspaces, err := s.candidates(base)
	switch {
	case err != nil: // Its advice is for a sync.
		return nil, s.mismatch(plain.Errorf("check the key, and if it is a new one for the same workspace, use %s", plain.Option("Adopt")))
	case len(workspaces) > 1:
		return nil, s.mismatch(errAdoptWhich)
	}
	s.workspace = workspaces[0]
	return s.Ledger.ReadOutline(ctx, &s.workspace)
}

// chosen returns the syncs that an undo reverses.
func chosen(h *ledger.History, to string) []*ledger.Sync {
	if to == "" {
		return h.Last()
	}
	if first := h.Find(to); first != nil {
		return h.Since(first)
	}
	return nil
}

func idsOf(syncs []*ledger.Sync) (ids []string) {
	for _, sync := range syncs {
		ids = append(ids, sync.ID)
	}
	return ids
}

func (s *undoLoader) fill(ctx context.Context, base *ledger.Base, to string) error {
	history, err := s.Ledger.ReadFrom(ctx, &s.workspace, s.undone[0])
	if err != nil {
		return err
	}
	syncs := chosen(history, to)
	if !slices.Equal(idsOf(syncs), idsOf(s.undone)) {
		return fmt.Errorf("another sync has run meanwhile: %w", store.ErrBusy)
	}
	s.undone = syncs

	runs := history.Runs(syncs)
	if err := s.addWrittenTo(runs); err != nil {
		return err
	}
	for _, c := range s.collections {
		if err := s.list(ctx, c); err != nil {
			return err
		}
	}
	marks, err := s.setBases(base)
	if err != nil {
		return err
	}
	var writes []*merge.Write
	for _, run := range runs {
		writes = append(writes, run.Writes...)
	}
	for _, c := range s.collections {
		if err := s.catchUp(ctx, c, history.Pending(c.Path, marks[c])); err != nil {
			return err
		}
		merge.Reverse(c.Collection, writes, history.Undos())
	}
	return nil
}

// addWrittenTo adds the collections that some runs wrote to, each with the route of the last that did.
func (s *undoLoader) addWrittenTo(runs []*ledger.Run) error {
	endpoints := map[harborkit.Routes]*endpoint{}
	byPath := map[string]*collection{}
	for _, run := range slices.Backward(runs) {
		routes := harborkit.Routes{Path: run.Path, ItemPath: run.ItemPath, UpdateMethod: run.UpdateMethod, IDField: run.IDField, Key: run.Key, Paging: run.Paging}
		if endpoints[routes] == nil {
			endpoints[routes] = newEndpoint(routes, &merge.Rules{
				IDField: run.IDField, ForceConflicts: s.ForceConflicts, UpdatesReplace: run.UpdateMethod == http.MethodPut,
				Table: merge.Table{Key: run.Key, Shape: record.Columns{}, Unsent: s.Ignore, Omit: run.Omit, AcceptStored: s.AcceptStored},
			})
		}
		if s.route == nil {
			s.route = endpoints[routes]
		}
		for _, w := range run.Writes {
			if byPath[w.Path] == nil {
				c, err := s.addCollection(endpoints[routes], w.Params)
				if err != nil {
					return err
				}
				byPath[w.Path] = c
			}
			byPath[w.Path].AddColumns(run.Columns, w)
		}
		for _, c := range s.collections {
			c.WriteOnly = union(c.WriteOnly, run.WriteOnly)
			c.AcceptStored = union(c.AcceptStored, run.AcceptStored)
		}
	}
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
