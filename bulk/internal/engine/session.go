package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A Client is what a sync needs of a harborkit client.
type Client interface {
	harborkit.Doer
	BaseURL() string
	Identity() string
	Estimate(ctx context.Context, calls int) time.Duration
}

// A Source is the wanted side of a sync.
type Source interface {
	// Collections returns the values of the path's placeholders, for each collection that has rows.
	Collections() []route.Params
	// Read returns the rows, which may take their fields' names and types from the listed records.
	Read(listed []json.RawMessage) (*merge.Table, error)
}

// Options are as in bulk.Reconciler.
type Options struct {
	Ledger                     ledger.Ledger
	Adopt, Restart             bool
	ForceConflicts, Overwrite  bool
	ClearEmpty, SkipDuplicates bool
	Delete, DeleteAfterFailure bool
	Check, DryRun              bool
	PathParams                 route.Params
	Ignore, AcceptStored       []string // for an undo; a sync's are in its table
	// OnWait is told of each wait outside a job. Its end is zero if that is not known.
	OnWait func(reason harborkit.WaitReason, until time.Time)
}

// A Session is one sync or undo, from its first listing to its last.
type Session struct {
	Options
	reader
	// load fills in the workspace and the collections: that is all in which a sync and an undo differ.
	load   func(ctx context.Context, base *ledger.Base) error
	paths  []string // the templates that it needs the turns of
	undone []*ledger.Sync

	turns      *turns // nil in a dry run
	turnNumber int64
	plannedAt  time.Time

	workspace    ledger.Workspace
	route        *endpoint // the one that the history names
	byCollection map[*merge.Collection]*collection
	collections  []*collection
	otherExports bool // the base is that of another export of the file
	plan         *merge.Plan
	verdicts     []merge.Verdict // those that the history does not have yet
	notes        []*merge.Change
}

// Plan lists the collections, and works out the writes.
func (s *Session) Plan(ctx context.Context) error {
	if !s.DryRun {
		var err error
		s.turns, err = takeTurns(ctx, s.client, s.Options, s.paths)
		if err != nil {
			return err
		}
		defer s.turns.unlock() // A plan may never be applied.
		s.turnNumber = s.turns.number()
	}
	return s.open(ctx)
}

// Start takes the turn again, and returns the run that applies a plan's writes. It tells onEnd
// of each of those and of each conflict, once its outcome is certain. Close the run at the end.
//
// If another sync has had the turn since, or the plan is over a minute old, Start plans again.
// The run then makes only those writes that are still needed, and do no more than was planned.
func (s *Session) Start(ctx context.Context, planned []*merge.Change, onEnd func(*merge.Change, Outcome, error)) (*Run, error) {
	var err error
	s.turns, err = takeTurns(ctx, s.client, s.Options, s.paths)
	if err != nil {
		return nil, err
	}
	cameBetween := s.turns.number() != s.turnNumber+int64(len(s.turns.paths))
	if cameBetween || age(s.plannedAt) > maxReadingAge {
		if err := s.open(ctx); err != nil {
			s.turns.unlock()
			return nil, err
		}
	}
	return newRun(s, planned, onEnd), nil
}

// Latest returns the plan by the latest readings. Its writes come first, and then its conflicts.
func (s *Session) Latest() *merge.Plan { return s.plan }

// Notes returns what the user should know of the writes so far, such as a value that the server respelled.
func (s *Session) Notes() []*merge.Change { return s.notes }

// open reads the base and the listings, settles what an earlier run left, and plans.
func (s *Session) open(ctx context.Context) error {
	s.route = nil
	s.collections = nil
	s.verdicts = nil
	s.notes = nil
	s.byCollection = map[*merge.Collection]*collection{}
	base, err := s.Ledger.ReadBase(ctx)
	if err != nil {
		return err
	}
	if err := s.load(ctx, base); err != nil {
		return err
	}
	for {
		if err := s.planWhole(ctx, true); err != nil {
			return err
		}
		listedAgain, err := s.confirmAbsences(ctx)
		if err != nil {
			return err
		}
		if !listedAgain {
			break
		}
	}
	if err := s.prepareReplacing(ctx); err != nil {
		return err
	}
	s.plannedAt = time.Now()
	s.checkTargets()
	return merge.Invalid(s.plan.Faults.Err())
}

// setBases gives each collection its base, and returns the marks of those that may have pending writes.
func (s *Session) setBases(base *ledger.Base) (map[*collection]*merge.Mark, error) {
	marks := map[*collection]*merge.Mark{}
	s.otherExports = false
	for _, c := range s.collections {
		section, err := base.Section(s.workspace, c.Path)
		switch {
		case err != nil:
			return nil, err
		case section == nil:
			continue
		case c.Stamp != "" && c.Stamp != section.Stamp:
			s.otherExports = true
			continue
		case section.History != nil:
			marks[c] = section.History
		}
		c.SetBase(section)
	}
	return marks, nil
}

// catchUp waits for a listing that shows the last run's writes, and settles those that it left pending.
func (s *Session) catchUp(ctx context.Context, c *collection, pending []*merge.Write) error {
	if until := c.LagsUntil(); !until.IsZero() {
		if err := s.sleepUntil(ctx, earliest(until, time.Now().Add(record.Lag))); err != nil { // Another machine's clock may be ahead.
			return err
		}
		if err := s.list(ctx, c); err != nil {
			return err
		}
	}
	for _, w := range pending {
		w.Until = earliest(s.untilOf(w), time.Now().Add(record.LateWrite))
	}
	c.Pending = pending
	return s.settle(ctx, c)
}

// untilOf returns when a reading is sure to show an earlier run's write. One that was in
// flight at a kill lost its response then.
func (s *Session) untilOf(w *merge.Write) time.Time {
	until := cmp.Or(w.Until, w.Time.Add(record.LateWrite))
	if w.State != "" || s.turns == nil {
		return until
	}
	return latest(until, earliest(s.turns.abandoned(), until).Add(record.LateWrite))
}

func earliest(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (s *Session) sleepUntil(ctx context.Context, until time.Time) error {
	s.OnWait(harborkit.WaitBackoff, until)
	return callctx.Sleep(ctx, time.Until(until))
}

// replan decides anew, by the readings at hand.
func (s *Session) replan() {
	s.plan = new(merge.Plan)
	for _, c := range s.collections {
		s.plan.Add(c.Collection)
	}
	order := []merge.Action{merge.Create, merge.Update, merge.Delete, merge.Conflict, merge.Keep, merge.Note}
	slices.SortStableFunc(s.plan.Changes, func(a, b *merge.Change) int {
		return cmp.Or(slices.Index(order, a.Action)-slices.Index(order, b.Action), a.Row-b.Row)
	})
}

// planWhole plans, and reads the records that a decision depends on, until none is left.
func (s *Session) planWhole(ctx context.Context, isFirst bool) error {
	for {
		s.replan()
		if isFirst && s.plan.Faults.Err() != nil {
			return merge.Invalid(s.plan.Faults.Err())
		}
		if s.plan.Unread == nil {
			return nil
		}
		if err := s.readAll(ctx, s.plan.Unread, isFirst); err != nil {
			return err
		}
	}
}

// readAll reads records by id. It returns early once it has learnt something of a route
// that may make the rest needless.
func (s *Session) readAll(ctx context.Context, records []merge.Unread, isFirst bool) error {
	for _, unread := range records {
		c := s.byCollection[unread.Collection]
		isListed := c.Listing().Has(unread.ID)
		if isListed && c.isDetailOpen() {
			if err := s.learnDetail(ctx, c, unread); err != nil || !c.isDetailOpen() {
				return err
			}
			continue
		}
		if err := s.fetch(ctx, c, unread); err != nil || c.NoReadByID {
			return err
		}
		rec := c.Record(unread.ID)
		if isFirst && !isListed && rec != nil && c.mayBePagedUnseen() && !s.Check && s.undone == nil {
			return errUnlisted(c, rec)
		}
	}
	return nil
}

// confirmAbsences lists a collection again if a create in it rests on a listing that may lack its record.
func (s *Session) confirmAbsences(ctx context.Context) (listedAgain bool, err error) {
	creating := map[*merge.Collection]bool{}
	for _, ch := range s.plan.Changes {
		creating[ch.Collection] = creating[ch.Collection] || ch.Action == merge.Create
	}
	var quiet time.Time // With no base, nothing says which creates a dead run had under way.
	if s.turns != nil && !s.turns.abandoned().IsZero() {
		quiet = s.turns.abandoned().Add(record.LateWrite)
	}
	for _, c := range s.collections {
		switch {
		case !creating[c.Collection]:
			continue
		case !c.HasBase() && c.Listing().At.Before(quiet):
			if err := s.sleepUntil(ctx, quiet); err != nil {
				return false, err
			}
			err = s.list(ctx, c)
		case c.Listing().MaySkip:
			err = s.listToConfirm(ctx, c)
		default:
			continue
		}
		if err != nil {
			return false, err
		}
		listedAgain = true
	}
	return listedAgain, nil
}

// prepareReplacing finds out how much a route's listing shows, if a write could lose what it leaves out.
func (s *Session) prepareReplacing(ctx context.Context) error {
	for _, ch := range s.plan.Changes {
		c := s.byCollection[ch.Collection]
		var err error
		switch {
		case s.DryRun || c.NoReadByID || !c.needsWhole(ch):
		case c.isDetailOpen() && !ch.Record.Fetched && (ch.Action == merge.Update || ch.HasUnlistedField()):
			err = s.learnDetail(ctx, c, merge.Unread{ID: ch.Record.ID, Known: ch.Record.JSON})
		case ch.Action == merge.Delete:
			err = s.learnUnlisted(ctx, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkTargets finds the records that a write could not address.
func (s *Session) checkTargets() {
	for _, ch := range s.plan.Changes {
		if ch.Action != merge.Update && ch.Action != merge.Delete {
			continue
		}
		c := s.byCollection[ch.Collection]
		err := c.checkTarget(s.client.BaseURL(), ch.Record)
		switch {
		case err == nil:
		case ch.Row > 0:
			s.plan.Faults.At(ch.Row, c.Key, "the record %s cannot be updated: %w", plain.Quote(ch.Key), err)
		default:
			s.plan.Faults.Add("the record %s cannot be %sd: %w", plain.Quote(ch.Key), ch.Action, err)
		}
	}
}

// ErrMismatch means that the base knows the server, and not the API key. Package bulk exports it.
var ErrMismatch = errors.New("it records a sync under another API key")

var errAdoptWhich = errors.New("it knows several workspaces there, and the records do not show which to adopt")

func (s *Session) mismatch(why error) error {
	return plain.Errorf("the base %s: %w: %w", plain.Line(s.Ledger.Name), ErrMismatch, why)
}

// candidates returns the workspace of the client's key, or those of which it is to adopt one.
func (s *Session) candidates(base *ledger.Base) ([]ledger.Workspace, error) {
	server := s.client.BaseURL()
	identity := s.client.Identity()
	known := base.Workspaces(server)
	isKnown := slices.ContainsFunc(known, func(w ledger.Workspace) bool { return w.Has(server, identity) })
	switch {
	case isKnown || known == nil || s.Restart:
		return []ledger.Workspace{base.WorkspaceOf(server, identity)}, nil
	case !s.Adopt:
		return nil, s.mismatch(plain.Errorf("check the key; if it is a new one for the same workspace, use %s, and to sync another workspace too, use %s",
			plain.Option("Adopt"), plain.Option("Restart")))
	}
	for i := range known {
		known[i].Clients = append(slices.Clip(known[i].Clients), identity)
	}
	return known, nil
}

func (s *Session) addCollection(e *endpoint, params route.Params) (*collection, error) {
	path, err := merge.Canonical(s.client.BaseURL(), params.Fill(e.Path))
	if err != nil {
		return nil, err
	}
	c := newCollection(e, path, params)
	s.collections = append(s.collections, c)
	s.byCollection[c.Collection] = c
	return c, nil
}

var errRespelled = errors.New("stored in another form")

// settle reads, and waits where it must, until it is known what came of each pending write.
func (s *Session) settle(ctx context.Context, c *collection) error {
	first := len(s.verdicts)
	for c.Pending != nil {
		verdicts, needs := merge.Settle(c.Collection)
		s.verdicts = append(s.verdicts, verdicts...)
		for _, v := range verdicts {
			if v.Respelled != nil {
				s.notes = append(s.notes, &merge.Change{Action: merge.Note, Collection: c.Collection, Key: v.Key, Fields: v.Respelled, Why: errRespelled})
			}
		}

		due := slices.DeleteFunc(slices.Clone(needs), func(n merge.Need) bool { return n.After.After(time.Now()) })
		if len(due) == 0 && needs != nil {
			if s.DryRun { // The writes may be those of a sync that is running now.
				return nil
			}
			last := slices.MaxFunc(needs, func(a, b merge.Need) int { return a.After.Compare(b.After) })
			if err := s.sleepUntil(ctx, last.After); err != nil {
				return err
			}
			due = needs
		}
		if err := s.satisfy(ctx, c, due); err != nil {
			return err
		}
	}
	return s.confirmLost(ctx, c, s.verdicts[first:])
}

// confirmLost makes sure that no create counts as lost because the listing is only a first page.
// A sync then stops and asks for the paging, and its writes stay pending. An undo cannot be
// given a paging, so there the verdicts on those creates become unclear.
func (s *Session) confirmLost(ctx context.Context, c *collection, verdicts []merge.Verdict) error {
	isLost := func(v merge.Verdict) bool { return v.Action == merge.Create && v.Missing }
	if s.Check || !c.mayBePagedUnseen() || !slices.ContainsFunc(verdicts, isLost) {
		return nil
	}
	err := s.checkWhole(ctx, c)
	if s.undone == nil || !errors.Is(err, harborkit.ErrTruncated) {
		return err
	}
	for i, v := range verdicts {
		if isLost(v) {
			v.State = merge.Unclear
			verdicts[i] = merge.Verdict{Write: v.Write, Err: fmt.Errorf("the listing may be only a first page: %w", merge.ErrUnclear)}
		}
	}
	return nil
}

// checkWhole fails if there is a sign that a listing is only a first page.
func (s *Session) checkWhole(ctx context.Context, c *collection) error {
	if err := s.probe(ctx, c); err != nil {
		return err
	}
	if len(c.Unlisted()) == 0 {
		return nil
	}
	if err := s.sleepUntil(ctx, time.Now().Add(record.Lag)); err != nil { // The listing may only lag.
		return err
	}
	if err := s.list(ctx, c); err != nil {
		return err
	}
	for _, unlisted := range c.Unlisted() {
		if err := s.fetch(ctx, c, unlisted); err != nil {
			return err
		}
		if rec := c.Record(unlisted.ID); rec != nil {
			return errUnlisted(c, rec)
		}
		if c.NoReadByID {
			return errPagedUnseen(c, plain.Errorf("it lacks the record with the id %s, and no read by id can show that it was deleted", plain.Quote(unlisted.ID)))
		}
	}
	return nil
}

// satisfy makes the readings that some writes need, or the first of them: one listing may serve for all.
func (s *Session) satisfy(ctx context.Context, c *collection, needs []merge.Need) error {
	count := map[merge.Means]int{}
	for _, need := range needs {
		count[need.By]++
	}
	// With no base, the next run has only the listing to tell it which records exist.
	mustBeListed := c.NoBase && slices.ContainsFunc(c.Pending, func(w *merge.Write) bool { return w.Action != merge.Update })
	switch {
	case len(needs) == 0:
		return nil
	case count[merge.ByDetail] > 0 && c.isDetailOpen():
		first := slices.IndexFunc(needs, func(n merge.Need) bool { return n.By == merge.ByDetail })
		return s.learnDetail(ctx, c, needs[first].Unread)
	case count[merge.ByTwoListings] > 0:
		return s.listToConfirm(ctx, c)
	case count[merge.ByListing] > 0, c.NoReadByID:
		return s.list(ctx, c)
	case count[merge.ByEither] > 0 && !c.shifts && (mustBeListed || c.report.Responses <= count[merge.ByEither]):
		if err := s.list(ctx, c); !errors.Is(err, listing.ErrChanged) {
			return err
		}
	}
	for _, need := range needs {
		if err := s.fetch(ctx, c, need.Unread); err != nil || c.NoReadByID {
			return err
		}
	}
	return nil
}
