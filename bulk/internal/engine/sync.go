package engine

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/probe"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/shared"
)

// NewSync returns the session that merges a source's rows into the collections at some routes.
func NewSync(client Client, routes harborkit.Routes, source Source, opts Options) *Session {
	s := &Session{Options: opts, reader: reader{client: client}, paths: []string{routes.Path}}
	s.load = func(ctx context.Context, base *ledger.Base) error {
		loader := syncLoader{s}
		return loader.fill(ctx, base, routes, source)
	}
	return s
}

// A syncLoader fills in the session of a sync: its workspace, and its collections with their rows and bases.
type syncLoader struct{ *Session }

func (s *syncLoader) fill(ctx context.Context, base *ledger.Base, routes harborkit.Routes, source Source) error {
	workspaces, err := s.candidates(base)
	if err != nil {
		return err
	}
	e := newEndpoint(routes, &merge.Rules{
		IDField: routes.IDField, ClearEmpty: s.ClearEmpty, Delete: s.Delete, SkipDuplicates: s.SkipDuplicates, Check: s.Check,
		ForceConflicts: s.ForceConflicts, Overwrite: s.Overwrite, NoBase: s.Ledger.Name == "",
	})
	if err := s.readRows(ctx, e, source); err != nil {
		return err
	}
	s.workspace, err = s.choose(base, workspaces)
	if err != nil {
		return err
	}
	if s.Restart {
		return s.probePaging(ctx)
	}
	if err := s.addEmptied(ctx, base, e); err != nil {
		return err
	}
	marks, err := s.setBases(base)
	if err != nil {
		return err
	}
	if err := merge.CheckPaths(slices.Collect(maps.Keys(s.byCollection))); err != nil {
		return err
	}
	e.rules.KnownElsewhere = knownIDs(s.collections)
	if err := s.probePaging(ctx); err != nil {
		return err
	}
	return s.catchUpAll(ctx, marks)
}

// readRows lists each collection that has rows, and then reads those.
func (s *syncLoader) readRows(ctx context.Context, e *endpoint, source Source) error {
	var listings []rawListing
	var all []json.RawMessage
	for _, params := range source.Collections() {
		c, err := s.addCollection(e, params)
		if err != nil {
			return err
		}
		l, err := s.readListing(ctx, c)
		if err != nil {
			return err
		}
		listings = append(listings, l)
		all = append(all, l.items...)
	}
	table, err := source.Read(all)
	if err != nil {
		return err
	}
	e.rules.Table = *table
	s.route = e
	for i, c := range s.collections {
		c.Rows = table.Rows[i]
		c.take(listings[i])
	}
	return nil
}

// choose returns the workspace whose base has most of the listed records.
func (s *syncLoader) choose(base *ledger.Base, workspaces []ledger.Workspace) (ledger.Workspace, error) {
	if len(workspaces) == 1 {
		return workspaces[0], nil
	}
	shared := make([]int, len(workspaces))
	for i, w := range workspaces {
		for _, c := range s.collections {
			section, err := base.Section(w, c.Path)
			if err != nil {
				return w, err
			}
			if section != nil {
				shared[i] += c.Shared(c.Listing(), section)
			}
		}
	}
	best := slices.Index(shared, slices.Max(shared))
	if slices.Contains(shared[best+1:], shared[best]) {
		return ledger.Workspace{}, s.mismatch(errAdoptWhich)
	}
	return workspaces[best], nil
}

// addEmptied lists the collections that the base knows under the path, and whose last row has gone.
func (s *syncLoader) addEmptied(ctx context.Context, base *ledger.Base, e *endpoint) error {
	hasRows := map[string]bool{}
	for _, c := range s.collections {
		hasRows[c.Path] = true
	}
	for _, path := range base.Paths(s.workspace) {
		if hasRows[path] {
			continue
		}
		params, ok := merge.ParamsIn(s.client.BaseURL(), s.PathParams.Fill(e.Path), path)
		if !ok {
			continue
		}
		maps.Copy(params, s.PathParams)
		c, err := s.addCollection(e, params)
		if err != nil {
			return err
		}
		if err := s.list(ctx, c); err != nil && !errors.Is(err, harborkit.ErrNotFound) { // Its parent may be deleted.
			return err
		}
	}
	return nil
}

// knownIDs returns a test of whether a row had an id in any of the collections, as one that has moved did.
func knownIDs(collections []*collection) func(string) bool {
	ids := sync.OnceValue(func() map[string]bool {
		ids := map[string]bool{}
		for _, c := range collections {
			for _, id := range c.RowIDs() {
				ids[id] = true
			}
		}
		return ids
	})
	return func(id string) bool { return len(collections) > 1 && ids()[id] }
}

// probePaging asks for a second page, once for the route, if a first sync has met what may be a first one.
func (s *syncLoader) probePaging(ctx context.Context) error {
	for _, c := range s.collections {
		if c.IsFirstSync() && c.mayBeCutShort() && probe.Suspect(c.report) {
			return s.probe(ctx, c)
		}
	}
	return nil
}

// catchUpAll settles the pending writes, for which it reads only the end of the history.
func (s *syncLoader) catchUpAll(ctx context.Context, marks map[*collection]*merge.Mark) error {
	history := new(ledger.History)
	if len(marks) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Values(marks)), func(a, b *merge.Mark) int { return int(a.Offset - b.Offset) })
		var err error
		history, err = s.Ledger.ReadTail(ctx, s.workspace, first)
		if err != nil {
			return err
		}
	}
	for _, c := range s.collections {
		var pending []*merge.Write
		if mark := marks[c]; mark != nil {
			pending = history.Pending(c.Path, mark)
		}
		if err := s.catchUp(ctx, c, pending); err != nil {
			return err
		}
	}
	return nil
}

// rowsDigest is the same for two runs only if they have the same rows, in any order. It holds no write-only value.
func rowsDigest(collections []*collection) string {
	var digests []string
	for _, c := range collections {
		for _, row := range c.Rows {
			fields := row.Fields()
			words := []string{c.Path, row.ID}
			for _, name := range record.Names(fields) {
				if !slices.Contains(c.WriteOnly, name) {
					words = append(words, name, record.Plain(fields[name]))
				}
			}
			digests = append(digests, shared.Digest(words...))
		}
	}
	slices.Sort(digests)
	return shared.Digest(digests...)
}
