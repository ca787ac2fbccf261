package bulk

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
)

// A syncClient is what a [Merge] needs of a harborkit client.
type syncClient interface {
	harborkit.Doer
	Client
	BaseURL() string
}

// A session is one sync or undo, from its first listing to its last.
type session struct {
	Reconciler
	client syncClient
	routes harborkit.Routes
	source merge.Source
	undoes string // the id of the run that it reverses, if any

	locks       *locks
	workspace   merge.Workspace
	run         merge.Run
	resumed     bool // run is that of a killed one
	collections []*collection
	plan        *merge.Plan     // by the latest listings
	verdicts    []merge.Verdict // those that the files do not have yet
	normalised  []Edit
}

func newSession(d harborkit.Doer, r Reconciler) (*session, error) {
	client, ok := d.(syncClient)
	if !ok {
		return nil, errors.New("a sync needs a harborkit client, or something that embeds one")
	}
	return &session{Reconciler: r, client: client}, nil
}

func (s *session) historyFile() string {
	if s.Base == "" {
		return ""
	}
	return s.Base + ".history"
}

// begin makes the first plan.
func (s *session) begin(ctx context.Context) (*Merge, error) {
	ctx, release := cancelAtStop(ctx, s.Stop)
	defer release()
	if err := s.planFirst(ctx); err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}
	m := newMerge(ctx, s)
	return m, m.checkDeletes()
}

func (s *session) planFirst(ctx context.Context) (err error) {
	if err := s.check(s.routes); err != nil {
		return merge.Invalid(err)
	}
	if !s.DryRun {
		if s.locks, err = newLocks(s); err != nil {
			return err
		}
		unlock, err := s.locks.take(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		s.locks.mark()
	}
	return s.open(ctx)
}

// open reads the files and the listings, settles what an earlier run left, and plans.
func (s *session) open(ctx context.Context) error {
	base, err := merge.ReadBase(s.Base)
	if err != nil {
		return err
	}
	workspaces, err := s.candidates(base)
	if err != nil {
		return err
	}
	listed, err := s.read(ctx)
	if err != nil {
		return err
	}
	if s.workspace, err = s.choose(base, workspaces, listed); err != nil {
		return err
	}
	history, err := merge.ReadHistory(s.historyFile(), s.workspace)
	if err != nil {
		return err
	}
	s.beginRun(history.Last)

	s.verdicts, s.normalised = nil, nil
	for i, c := range s.collections {
		if !s.Restart {
			c.SetBase(base.Section(s.workspace, c.Path()))
		}
		c.Pending = slices.DeleteFunc(slices.Clone(history.Pending), func(w *merge.Write) bool { return w.Path != c.Path() })
		if !s.Restart {
			if listed[i], err = s.makeWhole(ctx, c, listed[i], c.Pending); err != nil {
				return err
			}
		}
		s.settle(c, listed[i])
		if run := history.Undoable(); s.undoes != "" && (run == nil || run.ID != s.undoes) {
			return fmt.Errorf("another sync has run meanwhile: %w", ErrTryLater)
		} else if s.undoes != "" {
			c.Reverse(run.Writes)
		}
	}
	found := s.merge()
	s.checkTargets(found)
	return merge.Invalid(found.Err())
}

// read lists every collection, and then reads the rows.
func (s *session) read(ctx context.Context) (listed []listed, err error) {
	rules := &merge.Rules{
		IDField: s.routes.IDField, ClearEmpty: s.ClearEmpty, Delete: s.Delete, SkipDuplicates: s.SkipDuplicates,
		Force: s.ForceConflicts || s.Overwrite, Overwrite: s.Overwrite, Forgetful: s.Base == "",
	}
	s.collections = nil
	var items [][]json.RawMessage
	for _, params := range s.source.Collections() {
		path, err := merge.Canonical(s.client.BaseURL(), params.Fill(s.routes.Path))
		if err != nil {
			return nil, err
		}
		c := newCollection(merge.NewCollection(rules, path, params))
		l, records, err := s.list(ctx, c)
		if err != nil {
			return nil, err
		}
		s.collections, listed, items = append(s.collections, c), append(listed, l), append(items, records)
	}
	table, err := s.source.Read(slices.Concat(items...))
	if err != nil {
		return nil, err
	}
	rules.Table = *table
	for i, c := range s.collections {
		c.SetRows(table.Rows[i])
		listed[i].Listing = c.Index(items[i])
	}
	return listed, nil
}

var errAdoptWhich = errors.New("it knows several workspaces there, and the records do not show which to adopt")

func (s *session) mismatch(why error) error {
	return plain.Errorf("the base %s: %w: %w", plain.Line(s.Base), ErrBaseMismatch, why)
}

// candidates returns the workspace of the client's key, or those of which it is to adopt one.
func (s *session) candidates(base merge.Base) ([]merge.Workspace, error) {
	server, identity := s.client.BaseURL(), s.client.Identity()
	known := base.Workspaces(server)
	switch i := slices.IndexFunc(known, func(w merge.Workspace) bool { return slices.Contains(w.Clients, identity) }); {
	case i >= 0:
		return known[i : i+1], nil
	case known == nil || s.Restart:
		return []merge.Workspace{{Server: server, Clients: []string{identity}}}, nil
	case !s.Adopt:
		return nil, s.mismatch(plain.Errorf("check the key; if it is a new one for the same workspace, use %s, and to sync another workspace too, use %s",
			plain.Option("Adopt"), plain.Option("Restart")))
	}
	for i := range known {
		known[i].Clients = append(slices.Clip(known[i].Clients), identity)
	}
	return known, nil
}

// choose returns the workspace whose base has most of the listed records.
func (s *session) choose(base merge.Base, workspaces []merge.Workspace, listed []listed) (merge.Workspace, error) {
	if len(workspaces) == 1 {
		return workspaces[0], nil
	}
	shared := make([]int, len(workspaces))
	for i, w := range workspaces {
		for j, c := range s.collections {
			shared[i] += c.Shared(listed[j].Listing, cmp.Or(base.Section(w, c.Path()), new(merge.Section)))
		}
	}
	best := slices.Index(shared, slices.Max(shared))
	if slices.Contains(shared[best+1:], shared[best]) {
		return merge.Workspace{}, s.mismatch(errAdoptWhich)
	}
	return workspaces[best], nil
}

// beginRun continues the history's last entry if that was cut short, and otherwise begins one.
func (s *session) beginRun(last *merge.Run) {
	r := s.routes
	s.run = merge.Run{
		ID: rand.Text()[:12], Server: s.client.BaseURL(), Client: s.client.Identity(), Undoes: s.undoes,
		Path: r.Path, ItemPath: r.ItemPath, UpdateMethod: r.UpdateMethod, IDField: r.IDField, Paging: r.Paging,
	}
	if s.resumed = last != nil && !last.Ended && last.Undoes == s.undoes && last.Path == r.Path; s.resumed {
		s.run.ID = last.ID
	}
}

// logRun writes the line that the run's writes refer to.
func (s *session) logRun() error {
	c := s.collections[0]
	s.run.Time, s.run.Key, s.run.Columns, s.run.Omit = time.Now().UTC(), c.Key, c.Columns, c.Omit
	return merge.Append(s.historyFile(), merge.Line{Run: &s.run})
}

// settle makes l the collection's listing, and returns what it shows of the pending writes.
func (s *session) settle(c *collection, l listed) []merge.Verdict {
	c.take(l)
	verdicts := c.Settle(l.began)
	for _, v := range verdicts {
		if v.Normalised != nil {
			s.normalised = append(s.normalised, editOf(&merge.Change{
				Action: merge.Note, Key: v.Key, Fields: v.Normalised, Note: "stored in another form", Collection: c.Collection,
			}))
		}
	}
	s.verdicts = append(s.verdicts, verdicts...)
	return verdicts
}

// merge plans anew, from the latest listings.
func (s *session) merge() *faults.List {
	s.plan = new(merge.Plan)
	found := new(faults.List)
	for _, c := range s.collections {
		c.Merge(s.plan, found)
	}
	order := []merge.Action{merge.Create, merge.Update, merge.Delete, merge.Conflict, merge.Keep}
	slices.SortStableFunc(s.plan.Changes, func(a, b *merge.Change) int {
		return cmp.Or(slices.Index(order, a.Action)-slices.Index(order, b.Action), a.Row-b.Row)
	})
	return found
}

// save puts the session's sections into the base file, and notes in the history which writes they hold.
func (s *session) save(ctx context.Context) error {
	if s.Base == "" {
		return nil
	}
	unlock, err := s.locks.takeFile(ctx, s.Base) // Syncs of other workspaces may share it.
	if err != nil {
		return err
	}
	defer unlock()
	base, err := merge.ReadBase(s.Base)
	if err != nil {
		return err
	}
	for _, c := range s.collections {
		if section := c.Section(); section != nil {
			base = base.With(s.workspace, section)
		}
	}
	before, after := merge.Results(s.verdicts)
	if err := merge.Append(s.historyFile(), before...); err != nil {
		return err
	}
	if err := base.Write(s.Base); err != nil {
		return err
	}
	s.verdicts = nil
	return merge.Append(s.historyFile(), after...)
}
