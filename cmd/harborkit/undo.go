package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/plain"
)

type undoFlags struct {
	jobFlags
	bulk.Reconciler
	to string
}

func newUndoCommand(a *app) *cobra.Command {
	var f undoFlags
	cmd := &cobra.Command{
		Use:   "undo FILE",
		Short: "Reverse a file's last sync",
		Long: `Undo reverses the last sync of FILE that wrote anything, by the history in
FILE.base.history, which also has the routes. It touches only what that sync wrote.
A field that somebody has changed since is a conflict, and so is a created record
that anybody has changed. Run again, it only finishes the same undo. To go further
back, take an id from "harborkit history FILE", and give it to --to.

A deleted record is made again with a new id, and without any times outside the file's
columns. If the server refuses one of its fields, undo again, and name that with --ignore.

FILE itself is not touched, so the next sync makes its changes again. To take them out
of an export, use "harborkit list --out FILE --overwrite".`,
		Example: `  harborkit undo links.xlsx --dry-run
  harborkit undo links.xlsx --ignore clicks
  harborkit undo links.xlsx --to MYEQYEOOH3EA`,
		Args: operands("FILE"),
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if cmd.Flags().Changed("to") && f.to == "" { // As when a script's variable is not set.
			return errors.New("--to is empty; give it an id that history prints")
		}
		return inFlags(runUndo(ctx, a, args[0], f))
	})
	f.registerCommon(cmd)
	registerMerge(cmd, &f.Base, &f.ForceConflicts, &f.Adopt, &f.DeleteAfterFailure)
	cmd.Flags().StringVar(&f.to, "to", "", "reverse the sync with this `id`, and all after it")
	cmd.Flags().StringArrayVar(&f.Ignore, "ignore", nil, "leave this `field` out of every request; may be repeated")
	return cmd
}

// openHistory fills in where a file's history is.
func openHistory(ctx context.Context, a *app, file string, r *bulk.Reconciler) (err error) {
	r.State, r.Base, err = openBase(ctx, a, file, r.Base)
	if err == nil && r.Base == "" {
		return errors.New("standard input has no history, unless its sync had --base: name that here too")
	}
	return err
}

func runUndo(ctx context.Context, a *app, file string, f undoFlags) error {
	r := f.Reconciler
	if err := openHistory(ctx, a, file, &r); err != nil {
		return err
	}
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	run := &mergeRun{app: a, jobFlags: f.jobFlags}
	r.DryRun = f.dryRun
	r.Workers = f.workers
	r.Stop = a.stopping.Done()
	r.OnProgress = run.progress
	r.OnResult = run.add

	what := "the last sync"
	makePlan := func(ctx context.Context) (*bulk.Merge, error) { return bulk.Undo(ctx, client, r) }
	if f.to != "" {
		what = "the sync " + plain.Short(f.to, 100) + " and all later ones"
		makePlan = func(ctx context.Context) (*bulk.Merge, error) { return bulk.UndoTo(ctx, client, f.to, r) }
	}
	run.announce("Reversing "+what+" of "+inputName(file), client)
	return run.do(ctx, func(ctx context.Context) (*bulk.Merge, string, error) {
		plan, err := makePlan(ctx)
		if plan == nil {
			return nil, "", err
		}
		hasWork := plan.Requests > 0 || slices.Collect(plan.Conflicts()) != nil
		if !hasWork && !a.json {
			a.screen.note(`Nothing is left to undo of %s. To go further back, take an id from "harborkit history", and give it to --to.`, what)
		}
		return plan, plan.Summary(), err
	})
}
