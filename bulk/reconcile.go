package bulk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/engine"
	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/internal/trylater"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

// A Reconciler holds the settings of [Reconcile], [Undo] and [History].
type Reconciler struct {
	// Base names what remembers each record as it was when both sides last agreed: a file,
	// or with State a name in that. It holds no credential. The history is beside it, as
	// Base + ".history". With no Base nothing is remembered: wanted records that have no ids
	// are the truth, and there is no undo.
	Base string
	// State keeps the base and the history, and lets one sync of a path run at a time. By
	// default they are local files.
	State State
	// Adopt says that a key which the base does not know is a new one for the same
	// workspace. Restart begins a new base for this key, and keeps those of others.
	Adopt, Restart bool

	// ForceConflicts lets the wanted record win a conflict. Overwrite also reverts
	// what only the server has changed, and with Delete removes what only it has.
	ForceConflicts, Overwrite bool
	// Ignore lists fields that are neither compared nor sent, such as a read-only counter.
	Ignore []string
	// Omit lists fields that only a create sends. A PUT leaves out the server's values too.
	Omit []string
	// WriteOnly lists fields that the server never gives back, such as a password. One is sent
	// when its wanted value changes. It is never printed, and is stored only as a salted hash.
	WriteOnly []string
	// AcceptStored lists fields, which may be dotted, that the server rounds, sanitises or
	// fills in on a write. Whatever it stores there counts as the value that was sent.
	AcceptStored []string
	// ClearEmpty makes a file's empty cell stand for null even if it was always empty.
	ClearEmpty bool

	// Delete removes the records that were wanted once, and are no longer. It needs MaxDeletes:
	// a plan with more is refused whole, since that is how a cut-off input looks.
	Delete     bool
	MaxDeletes int
	// DeleteAfterFailure and SkipDuplicates are as in [Syncer].
	DeleteAfterFailure, SkipDuplicates bool

	// PathParams fills the {names} of the collection's path. A name that it lacks is a
	// field of the wanted records, which is not sent: each value is a collection of its own.
	PathParams map[string]string
	// Unordered lets the creates in one collection overlap. Otherwise they start one at a time, in order.
	Unordered bool

	// DryRun gives a plan that cannot be applied, and so need not wait for another sync.
	DryRun bool
	// Check is DryRun, but also reads each record that the listing hides or shows only in
	// part. The two sides then agree if the plan has no changes, conflicts, differences or duplicates.
	Check bool
	// LockDir is the folder through which syncs with no State take turns: by default, one in the
	// user's cache, or else in the temporary folder. A client of harbortest's needs none, and nor
	// does a sync with no Base.
	LockDir string

	// Workers, Stop and OnProgress are as in [Job]. Stop also ends planning, with [ErrStopped].
	Workers    int
	Stop       <-chan struct{}
	OnProgress func(Progress)
	// OnResult is called once for each change and conflict, when its outcome is certain.
	// For a write that was sent, that is after its record has been read again.
	OnResult func(Edit, Result)
}

// WaitTurn is the [Progress.WaitReason] of a run that waits for another to end.
const WaitTurn = engine.WaitTurn

// Reconcile lists a collection, and returns the writes that would bring it in line with
// wanted. It writes nothing: print the plan, or call [Merge.Apply]. The collection needs
// a [harborkit.Routes.Key]. docs/sync.md has the rules, which are the same for a file.
//
// Each field is compared, at any depth, with the server's and with the base. What only the
// wanted record has changed is written, and what only the server has changed stays. A record
// in which both have changed one field is a conflict, and is left. So is any other write
// that would replace a value which the base does not show you had. If the base is missing,
// new records are created, equal ones adopted, and the rest are conflicts.
//
// Only what T can hold is compared, and a value is equal to the server's if T reads that as
// it. The id is never sent. A field that omitempty or omitzero leaves out, and that had a
// value at the last sync, is set to its zero value. An absent [harborkit.Opt] leaves its
// field alone. If T is a map, a key that no wanted record has any more is left alone too.
//
// While another sync of the path is running under the same API key, the error is
// [ErrTryLater]. One under another key is waited for, unless both have budget names
// and those differ. The other errors are [ErrInvalid], [ErrBaseMismatch], [ErrBaseDamaged]
// and those of [harborkit.All]. With [ErrTooManyDeletes] there is a plan, which cannot be applied.
func Reconcile[T any](ctx context.Context, c *harborkit.Collection[T], wanted []T, r Reconciler) (*Merge, error) {
	if err := r.checkRoutes(c.Routes()); err != nil {
		return nil, fmt.Errorf("bulk: %w", merge.Invalid(err))
	}
	source, err := engine.Values(wanted, c.Routes(), r.PathParams, merge.Table{Unsent: r.Ignore, Omit: r.Omit, WriteOnly: r.WriteOnly, AcceptStored: r.AcceptStored})
	if err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}
	return ReconcileSource(ctx, c.Doer(), c.Routes(), source, r)
}

// ReconcileSource is [Reconcile] for package bulk/sheet, whose rows take their types from the listing.
func ReconcileSource(ctx context.Context, d harborkit.Doer, routes harborkit.Routes, source engine.Source, r Reconciler) (*Merge, error) {
	routes = harborkit.NewCollection[json.RawMessage](d, routes).Routes()
	return r.plan(ctx, d, func(_ context.Context, client engine.Client, opts engine.Options) (*engine.Session, error) {
		return engine.NewSync(client, routes, source, opts), merge.Invalid(r.checkRoutes(routes))
	})
}

// A syncClient is what a [Merge] needs of a harborkit client.
type syncClient interface {
	engine.Client
	Client
}

// plan returns the plan of the session that begin makes.
func (r Reconciler) plan(ctx context.Context, d harborkit.Doer, begin func(context.Context, engine.Client, engine.Options) (*engine.Session, error)) (*Merge, error) {
	client, ok := d.(syncClient)
	if !ok {
		return nil, errors.New("bulk: a sync needs a harborkit client, or something that embeds one")
	}
	if err := r.check(); err != nil {
		return nil, fmt.Errorf("bulk: %w", merge.Invalid(err))
	}
	r.DryRun = r.DryRun || r.Check
	ctx, release := cancelAtStop(ctx, r.Stop)
	defer release()

	m := &Merge{settings: r, client: client, tally: newTally(nil, 0, nil)}
	session, err := begin(ctx, client, engine.Options{
		Ledger: r.ledger(client), Adopt: r.Adopt, Restart: r.Restart, ForceConflicts: r.ForceConflicts, Overwrite: r.Overwrite,
		ClearEmpty: r.ClearEmpty, SkipDuplicates: r.SkipDuplicates, Delete: r.Delete, DeleteAfterFailure: r.DeleteAfterFailure,
		Check: r.Check, DryRun: r.DryRun, PathParams: r.PathParams, Ignore: r.Ignore, AcceptStored: r.AcceptStored,
		OnWait: func(reason harborkit.WaitReason, until time.Time) {
			m.progress(Progress{WaitReason: reason, WaitUntil: until}, m.tally.counts)
		},
	})
	if err == nil {
		err = session.Plan(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("bulk: %w", trylater.Mark(err))
	}
	m.take(ctx, session)
	return m, m.checkDeletes()
}

// ledger returns the base and the history. The client may be nil.
func (r Reconciler) ledger(client harborkit.Doer) ledger.Ledger {
	return ledger.Ledger{State: filestate.Or(r.State, client, r.LockDir), Name: r.Base}
}

func (r Reconciler) check() error {
	switch {
	case r.Delete && r.MaxDeletes < 1:
		return plain.Errorf("deleting needs a limit: set %s to 1 or more", plain.Option("MaxDeletes"))
	case r.Adopt && r.Restart:
		return plain.Errorf("a sync cannot have both %s and %s", plain.Option("Adopt"), plain.Option("Restart"))
	case r.Workers < 0:
		return fmt.Errorf("the number of workers, %d, is negative", r.Workers)
	}
	return nil
}

func (r Reconciler) checkRoutes(routes harborkit.Routes) error {
	tellsRecordsApart := func(name string) bool { return name == "id" || !slices.Contains(route.Placeholders(routes.Path), name) }
	switch {
	case routes.Path == "" || routes.Key == "":
		return errors.New("a sync needs Routes.Path and Routes.Key")
	case !route.Fillable(routes.Path) || !route.Fillable(routes.ItemPath):
		return errors.New(`a path may have braces only around a name, and before any "?" (write a plain "{" as %7B)`)
	case !slices.ContainsFunc(route.Placeholders(routes.ItemPath), tellsRecordsApart):
		return plain.Errorf("every record would have the same %s: put {id} in it", plain.Option("Routes.ItemPath"))
	case !slices.Contains([]string{http.MethodPatch, http.MethodPut, http.MethodPost}, routes.UpdateMethod):
		return plain.Errorf("the method %s cannot update a record: %s is PATCH, PUT or POST", plain.Quote(routes.UpdateMethod), plain.Option("UpdateMethod"))
	case slices.Contains(r.WriteOnly, routes.Key), slices.Contains(r.WriteOnly, routes.IDField):
		return plain.Errorf("the key and the id say which record a row is, so %s cannot name them", plain.Option("WriteOnly"))
	}
	return nil
}
