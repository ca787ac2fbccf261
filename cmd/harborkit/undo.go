package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

func (a *app) undoCommand() *cobra.Command {
	var f jobFlags
	var r bulk.Reconciler
	cmd := &cobra.Command{
		Use:   "undo FILE",
		Short: "Reverse a file's last sync",
		Long: `Undo reverses the last sync of FILE that wrote anything, by the history in
FILE.base.history, which also has the routes. What others have changed since stays,
and a field that both have changed is a conflict.

A deleted record is made again from the columns that the file had, and gets a new
id. The history keeps the rest of it. FILE itself is not touched, so the next sync
makes its changes again.`,
		Example: `  harborkit undo links.xlsx --dry-run
  harborkit undo links.xlsx --ignore clicks`,
		Args: operands("FILE"),
		RunE: action(func(ctx context.Context, args []string) error { return inFlags(a.undo(ctx, args[0], f, r)) }),
	}
	f.registerCommon(cmd)
	registerMerge(cmd, &r.Base, &r.ForceConflicts, &r.Adopt)
	cmd.Flags().StringArrayVar(&r.Ignore, "ignore", nil, "leave this `field` out of every request; may be repeated")
	return cmd
}

func (a *app) undo(ctx context.Context, file string, f jobFlags, r bulk.Reconciler) error {
	if file == "-" && r.Base == "" {
		return errors.New("standard input has no history, unless its sync had --base: name that here too")
	}
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	run := &mergeRun{app: a, jobFlags: f}
	r.Base = cmp.Or(r.Base, file+".base")
	r.DryRun, r.Workers, r.Stop, r.OnProgress, r.OnResult = f.dryRun, f.workers, a.stopping.Done(), run.progress, run.add
	run.announce("Reversing the last sync of "+inputName(file), client)
	return run.do(ctx, func(ctx context.Context) (*bulk.Merge, string, error) {
		plan, err := bulk.Undo(ctx, client, r)
		if plan == nil {
			return nil, "", err
		}
		return plan, plan.Summary(), err
	})
}
