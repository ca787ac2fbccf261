package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
)

// A Client is what a job needs to know of the harborkit client that does its work.
type Client interface {
	// Identity tells one base URL and key, or named workspace, from another. A journal is bound to it.
	Identity() string
	// Estimate returns how long the budget would hold up that many more calls made with ctx.
	Estimate(ctx context.Context, calls int) time.Duration
	// AwaitPermit holds an item back until its first call can go.
	AwaitPermit(ctx context.Context) (_ context.Context, release func(), err error)
}

// A Job says what to do with each item. Only Describe and Do are required.
type Job[T any] struct {
	// Client is the client that Do calls. Leave it nil if Do calls none, or
	// several, as for many workspaces; with a Journal it must then call none.
	//
	// Without it, a refused key, a 403 or a long wait fails only its own item. An item
	// counts as sent for as long as Do runs, so a crash, a panic or a cancellation leaves
	// it [Unknown], and an error from Do is taken to mean that nothing was changed, unless
	// its calls show otherwise. No finishing time is given.
	Client Client
	// Describe names an item. It is called once for each, in order, after those of Arrived.
	Describe func(T) Item
	// Do does an item's work, and must pass ctx to every call that it makes. It
	// runs on several goroutines at once. A panic counts as an error. It may set a
	// deadline: if that is too near for a wait, and it has made no write, it is called
	// again when the wait is over, twice at most. Otherwise only that item fails.
	Do func(ctx context.Context, item T) error
	// Workers is how many items run at once: 4 by default, as LinkHarbor asks for
	// few connections. One keeps all order.
	Workers int

	// Journal is the path of the file that records progress. It is created, with
	// its folder, if need be, and an empty file is a new journal. Without one,
	// nothing is remembered. It holds the items' keys as they are, and no credential,
	// body or error. It appears whole or not at all, and is checked whole before any
	// item runs. If it cannot be written, the job stops, and sends no write that it
	// could not record.
	//
	// With a State, it is a name there instead of a path.
	Journal string
	// State, if set, keeps the journal, so that any machine can resume the job. While
	// another run has it, or if the State cannot be reached, the job ends with [ErrTryLater].
	// After a run has died, an item that it left sent is not run again until 30 s after its
	// turn ran out. The whole journal is held in memory, at about 250 bytes an item.
	State State
	// Restart forgets all that the journal holds, even if it is another client's.
	// It forgets nothing until the service has accepted the key, an item is done, or a
	// write may have been applied: see [Report.Restarted].
	Restart bool
	// Adopt resumes a journal that is another client's, and makes it this one's.
	// Set it only when a new key has replaced an old one of the same account.
	Adopt bool
	// Arrived lists [Unknown] or [Partial] items whose work has been found on the server.
	// They are recorded as done before anything runs, and so end as [Skipped]. If one
	// is neither, none is recorded, and the job ends with [ErrNotUnknown].
	Arrived []T
	// Review is for a job whose items can undo each other's work. Before anything runs, it
	// is given the journal's items, even those that the job no longer has. Those with an
	// [Item.Note] come last, in the order in which they ran. It returns the keys of done
	// items that no longer count as done. That is recorded from the last key to the first,
	// so that after a crash no item runs again without those that were named after it.
	Review func(past []PastItem) (again []string)
	// RerunUnknown runs the items that an earlier run left [Unknown], at the risk
	// of doing their work twice.
	RerunUnknown bool
	// DryRun calls Do for no item, and neither creates nor changes the journal.
	// The items that would run end as [Planned], and the report gives their cost,
	// allowing for what other processes have spent of a shared budget.
	DryRun bool

	// Stop ends the job gently when it is closed. Attempts in flight finish. Items
	// that wait for a permit or a retry end at once and stay to do, except that one
	// which has made a write and is not [Item.Repeatable] runs to its end.
	// Cancelling the context instead cuts off attempts, which may leave them [Unknown].
	// It leaves an item that is between two writes [Partial].
	Stop <-chan struct{}

	// Total is the number of items, skipped ones included, or 0 if it is not
	// known. With it a job that fits into the minute goes at once, and any other
	// leaves room for bursts from the start. It also serves progress and the report.
	Total int
	// OnProgress is called when an item ends and when a wait begins.
	OnProgress func(Progress)
	// OnResult is called when an item ends, but not for one that a stop leaves to
	// do. The job waits for OnProgress and OnResult, and never runs two at once.
	OnResult func(T, Result)
}

// An Item is what a job knows of one piece of work. Only Key is required.
type Item struct {
	// Key names the item in the journal and the report, so it must be the same in
	// every run. It may take 32 KiB. An item whose key has already come up in this
	// run is not run: it fails with [ErrDuplicateKey].
	Key string
	// Name, such as "line 7", stands for Key in the error that ends a job.
	Name string
	// Fingerprint is any text that changes when the item is edited. A done item
	// with a new fingerprint is rerun if Repeatable, and otherwise is [Edited].
	Fingerprint string
	// Repeatable declares that doing the item twice is harmless. Such an item is
	// never [Unknown], [Partial] or [Edited]: it just runs again.
	Repeatable bool
	// Redo runs the item even if it is done, [Edited] or [Partial], as when its
	// output has gone missing. It does not rerun one that is [Unknown].
	Redo bool
	// Note is a short text that the journal keeps, as it is, for [Job.Review].
	Note string

	// Group, if not empty, makes the item wait for the earlier ones of that group.
	// Other groups go on meanwhile, as far as 1,024 waiting items ahead.
	Group string
	// Dependent makes the item [Blocked] if an earlier one of its Group ended
	// neither done nor skipped. Without it the item runs regardless, and a rerun
	// then does the earlier one after it.
	Dependent bool

	// Calls is how many requests the item takes, for estimates. Zero means one,
	// and a negative number none.
	Calls int

	// These are set only for the changes of a sync.
	final    bool   // any failure in the job blocks it
	kind     string // 403s in a row block only the items of the same kind
	listable bool   // if it is left Unknown, a listing will show whether it arrived
}

func (it Item) name() string {
	if it.Name == "" {
		return plain.Quote(it.Key)
	}
	return plain.Short(it.Name, 200)
}

func (it Item) calls() int {
	if it.Calls == 0 {
		return 1
	}
	return max(0, it.Calls)
}

// A PastItem is an item that an earlier run did, or may have changed something for. See [Job.Review].
type PastItem struct {
	Key  string
	Note string // its [Item.Note] when it last ran
	Done bool
}

const defaultWorkers = 4

func (j Job[T]) check() error {
	switch {
	case j.Describe == nil:
		return errors.New("bulk: Job.Describe is nil")
	case j.Do == nil:
		return errors.New("bulk: Job.Do is nil")
	case j.State != nil && j.Journal == "":
		return errors.New("bulk: a job with a State needs a name for its Journal")
	case j.Restart && j.Adopt:
		return errors.New("bulk: a job cannot both restart and adopt its journal")
	case j.Restart && len(j.Arrived) > 0:
		return errors.New("bulk: a job that restarts has no unknown items to mark as arrived")
	case j.Workers < 0:
		return fmt.Errorf("bulk: the number of workers, %d, is negative", j.Workers)
	case j.Total < 0:
		return fmt.Errorf("bulk: the total, %d, is negative", j.Total)
	}
	return nil
}

// Values returns the items of a slice in the form that [Run] and [Sync] take.
func Values[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
