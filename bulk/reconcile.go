package bulk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

// A Reconciler holds the settings of [Reconcile] and [Undo].
type Reconciler struct {
	// Base is the file that remembers each record as it was when both sides last agreed.
	// It holds no credential. The history is beside it, as Base + ".history". Without one,
	// nothing is remembered: the wanted records are the truth, and there is no undo.
	Base string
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
	// ClearEmpty makes an empty cell of a file stand for null.
	ClearEmpty bool

	// Delete removes the records that are no longer wanted. It needs MaxDeletes: a plan with
	// more is refused whole, since that is how a cut-off input looks.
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
	// LockDir is the folder through which syncs take turns: by default, one in the user's
	// cache. Tests that run in parallel, each with a fake, should each name their own.
	LockDir string

	// Workers, Stop and OnProgress are as in [Job]. Stop also ends planning, with [ErrStopped].
	Workers    int
	Stop       <-chan struct{}
	OnProgress func(Progress)
	// OnResult is called once for each change and conflict, when its outcome is certain.
	// For a write that was sent, that is after the next listing.
	OnResult func(Edit, Result)
}

// Reconcile lists a collection, and returns the writes that would bring it in line with
// wanted. It writes nothing: print the plan, or call [Merge.Apply]. The collection needs
// a [harborkit.Routes.Key]. Only the fields in a record's JSON are compared, and its id is never sent.
// So a zero value under omitempty or omitzero leaves the server's alone: use a pointer or a
// [harborkit.Opt] for a field that you may clear. A value is equal to the server's if T reads that as it.
//
// Each field is compared with the server's and with the base. What only the wanted record has
// changed is written, and what only the server has changed stays. A record in which both have
// changed one field is a conflict, and is left. So is one that was changed on one side and
// removed on the other. A record is matched by an id that the base knows, or else by its key.
//
// With no base, records that have no ids are the truth. Those that have ids are a copy of
// unknown age, so any difference is a conflict.
//
// While another sync of the path is running under the same API key, the error is
// [ErrTryLater]. One under another key is waited for, unless both have budget names
// and those differ. The other errors are [ErrInvalid], [ErrBaseMismatch], [ErrBaseDamaged]
// and those of [harborkit.All]. With [ErrTooManyDeletes] there is a plan, which cannot be applied.
func Reconcile[T any](ctx context.Context, c *harborkit.Collection[T], wanted []T, r Reconciler) (*Merge, error) {
	source, err := newValues(wanted, c.Routes(), r)
	if err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}
	return ReconcileSource(ctx, c.Doer(), c.Routes(), source, r)
}

// ReconcileSource is [Reconcile] for package bulk/sheet, whose rows take their types from the listing.
func ReconcileSource(ctx context.Context, d harborkit.Doer, routes harborkit.Routes, source merge.Source, r Reconciler) (*Merge, error) {
	s, err := newSession(d, r)
	if err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}
	s.routes, s.source = harborkit.NewCollection[json.RawMessage](d, routes).Routes(), source
	return s.begin(ctx)
}

// Undo returns the plan that reverses the last sync in the history of r.Base, at the
// client's workspace. The routes come from the history. What others have changed since
// stays, as in [Reconcile]. A deleted record is made again from the fields that were
// synced, less r.Ignore, and gets a new id.
//
// Afterwards the sync's changes count as not yet made, so the next one makes them again.
// A second undo finds nothing to do. If there is no sync to undo, the error is [ErrInvalid].
func Undo(ctx context.Context, client harborkit.Doer, r Reconciler) (*Merge, error) {
	r.Delete, r.MaxDeletes, r.SkipDuplicates, r.Restart, r.Overwrite = true, math.MaxInt, true, false, false
	s, err := newSession(client, r)
	if err == nil {
		err = s.chooseUndone()
	}
	if err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}
	return s.begin(ctx)
}

func (r Reconciler) check(routes harborkit.Routes) error {
	switch {
	case routes.Path == "" || routes.Key == "":
		return errors.New("a sync needs Routes.Path and Routes.Key")
	case !route.Fillable(routes.Path) || !route.Fillable(routes.ItemPath):
		return errors.New(`a path may have braces only around a name, and before any "?" (write a plain "{" as %7B)`)
	case !slices.ContainsFunc(route.Placeholders(routes.ItemPath), func(name string) bool {
		return name == "id" || !slices.Contains(route.Placeholders(routes.Path), name)
	}):
		return plain.Errorf("every record would have the same %s: put {id} in it", plain.Option("Routes.ItemPath"))
	case !slices.Contains([]string{http.MethodPatch, http.MethodPut, http.MethodPost}, routes.UpdateMethod):
		return plain.Errorf("the method %s cannot update a record: %s is PATCH, PUT or POST", plain.Quote(routes.UpdateMethod), plain.Option("UpdateMethod"))
	case r.Delete && r.MaxDeletes < 1:
		return plain.Errorf("deleting needs a limit: set %s to 1 or more", plain.Option("MaxDeletes"))
	case r.Adopt && r.Restart:
		return plain.Errorf("a sync cannot have both %s and %s", plain.Option("Adopt"), plain.Option("Restart"))
	case r.Workers < 0:
		return fmt.Errorf("the number of workers, %d, is negative", r.Workers)
	}
	return nil
}
