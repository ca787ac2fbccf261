package bulk

import (
	"errors"
	"fmt"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/engine"
	"github.com/harborkit/harborkit/bulk/internal/journal"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/internal/trylater"
	"github.com/harborkit/harborkit/internal/callctx"
)

// How a job can end. See [Run].
var (
	// ErrIncomplete means that the job reached its end, and [Report.Failures] is not empty.
	ErrIncomplete = errors.New("some items are not done")
	// ErrStopped means that [Job.Stop] ended the job with items left to do.
	ErrStopped = callctx.ErrStopped
	// ErrTryLater means that the service cannot be used for now: the key is locked,
	// no token came, a wait is too long, or there is an outage. Or else another run
	// has the turn, or the [State] cannot be reached. It wraps the cause.
	ErrTryLater = trylater.Err
	// ErrFatal is for [Job.Do] to wrap in an error that every item would meet. The
	// job then stops, and returns that error.
	ErrFatal = errors.New("the job cannot go on")
)

// Why a journal is refused. It is left as it was.
var (
	// ErrJournalBusy means that another job has the journal open. [Run]'s error then matches [ErrTryLater] too.
	ErrJournalBusy = journal.ErrBusy
	// ErrJournalMismatch means that the journal holds work of another [Client.Identity].
	// Use another journal, [Job.Restart] or [Job.Adopt].
	ErrJournalMismatch = journal.ErrMismatch
	// ErrJournalDamaged means that the journal is damaged, or is something else. Not
	// even [Job.Restart] overwrites it: delete it to start again.
	ErrJournalDamaged = journal.ErrDamaged
	// ErrJournalVersion means that a later release wrote the journal.
	ErrJournalVersion = journal.ErrVersion
	// ErrJournalInFile means that [Job.State] lacks the journal, and that a file of its name
	// exists, which may record work. Finish that job with no State, or set [Job.Restart].
	ErrJournalInFile = journal.ErrInFile
)

var (
	// ErrDuplicateKey means that two items of a run, or two records on one side of a sync, have one key.
	ErrDuplicateKey = merge.ErrDuplicateKey
	// ErrNotUnknown means that an item of [Job.Arrived] is neither [Unknown] nor [Partial], and that nothing ran.
	ErrNotUnknown = errors.New("it is not unknown")
	// ErrTooManyDeletes means that a plan has more deletes than [Syncer.MaxDeletes].
	ErrTooManyDeletes = errors.New("too many deletes")
)

// Why [Reconcile] gives no plan. Nothing has been written.
var (
	// ErrInvalid means that only a change to the wanted records, the settings or the
	// listed records can put the sync right.
	ErrInvalid = merge.ErrInvalid
	// ErrBaseMismatch means that the base knows the base URL, and not the API key. Check
	// the key, and then set [Reconciler.Adopt] or [Reconciler.Restart].
	ErrBaseMismatch = engine.ErrMismatch
	// ErrBaseDamaged means that the base or its history cannot be read. It is left as it is.
	ErrBaseDamaged = ledger.ErrDamaged
)

var errUnbound = fmt.Errorf("%w: it has a journal and calls a harborkit client, so it needs Job.Client", ErrFatal)

// fatalError returns the job's error if the rest of the items would fail as this one did.
// That is known of a key or a budget only if all items use one client, and never of an
// item that was out of its own time.
func fatalError(it Item, err error, oneClient, outOfTime bool) error {
	switch {
	case errors.Is(err, ErrFatal), oneClient && errors.Is(err, harborkit.ErrUnauthorized):
		return fmt.Errorf("at %s: %w", it.name(), err)
	case oneClient && isHeldBack(err) && !outOfTime:
		return fmt.Errorf("%w: at %s: %w", ErrTryLater, it.name(), err)
	}
	return nil
}

// isHeldBack reports a client that cannot send for now, though its key may be good.
func isHeldBack(err error) bool {
	return !errors.Is(err, harborkit.ErrUnauthorized) &&
		(errors.Is(err, harborkit.ErrKeyLocked) || errors.Is(err, harborkit.ErrNoToken) || errors.Is(err, harborkit.ErrWaitTooLong))
}

// A panicError is a panic in [Job.Do].
type panicError struct {
	value string
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %s\n%s", e.value, e.stack) }
