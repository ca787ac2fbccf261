package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/store"
)

// WaitTurn is the reason of a wait for a sync under another API key.
const WaitTurn harborkit.WaitReason = "turn"

// turns keep two syncs of one path from running at once, as each would create the missing
// records. A second sync under the same key is refused. One under another key waits, as that
// may be of the same workspace, unless the two have different budget names.
type turns struct {
	keys, paths []store.Turn // one of each for each path
}

func takeTurns(ctx context.Context, client Client, opts Options, paths []string) (*turns, error) {
	byName := map[string]string{}
	for _, template := range paths {
		name, err := turnName(client.BaseURL(), template)
		if err != nil {
			return nil, err
		}
		byName[name] = template
	}
	t := new(turns)
	for _, name := range slices.Sorted(maps.Keys(byName)) { // In one order, so that two runs cannot wait for each other.
		if err := t.take(ctx, client, opts, name, byName[name]); err != nil {
			t.unlock()
			return nil, err
		}
	}
	return t, nil
}

// Lock takes the turn of a sync of a path, for something else that writes its base.
func Lock(ctx context.Context, client Client, path string, l ledger.Ledger) (_ store.Turn, unlock func(), _ error) {
	opts := Options{Ledger: l, OnWait: func(harborkit.WaitReason, time.Time) {}}
	t, err := takeTurns(ctx, client, opts, []string{path})
	if err != nil {
		return nil, nil, err
	}
	return t.writer(), t.unlock, nil
}

// turnName is alike for all the ways to write a path, whatever its query and its placeholders' names.
func turnName(server, template string) (string, error) {
	wildcards := route.Params{}
	for _, name := range route.Placeholders(template) {
		wildcards[name] = "_"
	}
	path, err := merge.Canonical(server, wildcards.Fill(template))
	return server + " " + route.WithoutQuery(path), err
}

func (t *turns) take(ctx context.Context, client Client, opts Options, name, path string) error {
	state := opts.Ledger.State
	own, err := state.Lock(ctx, "sync "+name+" by "+client.Identity(), "")
	if errors.Is(err, store.ErrBusy) {
		return fmt.Errorf("another sync of %s is running: %w", plain.Quote(path), err)
	}
	if err != nil {
		return err
	}
	t.keys = append(t.keys, own)

	const retry = 200 * time.Millisecond
	for tries := 0; ; tries++ {
		turn, err := state.Lock(ctx, "sync "+name, budgetName(client))
		if err == nil {
			t.paths = append(t.paths, turn)
		}
		if !errors.Is(err, store.ErrBusy) {
			return err
		}
		if tries == 0 {
			opts.OnWait(WaitTurn, time.Time{})
		}
		if err := callctx.Sleep(ctx, retry); err != nil {
			return err
		}
	}
}

func budgetName(client Client) string {
	if named, ok := client.(interface{ BudgetName() string }); ok {
		return named.BudgetName()
	}
	return ""
}

// writer returns the turn through which the base and the history are written.
func (t *turns) writer() store.Turn { return t.paths[0] }

// check returns nil if a request may leave.
func (t *turns) check() error {
	for _, turn := range t.paths {
		if err := turn.Check(); err != nil {
			return err
		}
	}
	return nil
}

// number grows by one for each path when the same turns are taken again, unless another sync has come between.
func (t *turns) number() (sum int64) {
	for _, turn := range t.paths {
		sum += turn.Number()
	}
	return sum
}

// abandoned returns until when a sync that died may have been sending, or the zero time.
func (t *turns) abandoned() (last time.Time) {
	for _, turn := range t.paths {
		last = latest(last, turn.Abandoned())
	}
	return last
}

func (t *turns) unlock() {
	for _, turn := range slices.Concat(t.paths, t.keys) {
		turn.Unlock()
	}
}
