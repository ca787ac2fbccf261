package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/plain"
)

func newHistoryCommand(a *app) *cobra.Command {
	var r bulk.Reconciler
	cmd := &cobra.Command{
		Use:   "history FILE [ID]",
		Short: "List a file's syncs, or show what one of them changed",
		Long: `History lists the syncs of FILE that wrote anything, oldest first. Given an id, it
shows what that sync changed, with the whole of each record that it deleted. It makes
no request, and needs no API key. "harborkit undo FILE --to ID" goes back to before a sync.

A workspace is shown by its --budget-name, or else by a digest of its API key.`,
		Example: `  harborkit history links.xlsx
  harborkit history links.xlsx MYEQYEOOH3EA --json`,
		Args: operands("FILE", "[ID]"),
		RunE: action(func(ctx context.Context, args []string) error {
			if err := openHistory(ctx, a, args[0], &r); err != nil {
				return err
			}
			if err := checkExists(ctx, args[0], r); err != nil {
				return err
			}
			if len(args) > 1 {
				return inFlags(showSync(ctx, a, args[1], r))
			}
			return inFlags(listSyncs(ctx, a, r))
		}),
	}
	registerBase(cmd, &r.Base)
	return cmd
}

// checkExists refuses a misspelt name, which would pass for a file that was never synced.
// A file that has been deleted is still known by its base or its history.
func checkExists(ctx context.Context, file string, r bulk.Reconciler) error {
	if file == "-" || !isMissing(file) {
		return nil
	}
	for _, name := range []string{r.Base, r.Base + ".history"} {
		if has, err := isStored(ctx, r.State, name); has || err != nil {
			return err
		}
	}
	return fmt.Errorf("there is no file %s, and no base %s", file, r.Base)
}

// isStored reports whether a state has a name or, if state is nil, whether that is a file.
func isStored(ctx context.Context, state bulk.State, name string) (bool, error) {
	if state == nil {
		return !isMissing(name), nil
	}
	return stateHas(ctx, state, name)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func listSyncs(ctx context.Context, a *app, r bulk.Reconciler) error {
	syncs, err := bulk.History(ctx, r)
	switch {
	case err != nil:
		return workError{err}
	case a.json:
		return a.screen.json(append([]bulk.PastSync{}, syncs...))
	case syncs == nil:
		a.screen.note("The history of %s has no sync that wrote anything.", r.Base)
		return nil
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tTIME\tWORKSPACE\tPATH\tCREATED\tUPDATED\tDELETED\tUNDONE")
	for _, s := range syncs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%d\t%s\n", plain.Line(s.ID), s.Time.Local().Format(time.DateTime),
			plain.Line(s.Workspace+" at "+s.Server), plain.Line(s.Path), s.Creates, s.Updates, s.Deletes, undoneWord(s))
	}
	_ = table.Flush() // A builder cannot fail.
	a.screen.raw([]byte(text.String()))
	return nil
}

func undoneWord(s bulk.PastSync) string {
	switch {
	case s.Undone:
		return "yes"
	case s.PartlyUndone:
		return "in part"
	}
	return "no"
}

func showSync(ctx context.Context, a *app, id string, r bulk.Reconciler) error {
	edits, err := bulk.HistoryOf(ctx, id, r)
	if err != nil {
		return workError{err}
	}
	if !a.json {
		for _, e := range edits {
			showEdit(a.screen, e)
		}
		return nil
	}
	items := []changeResult{}
	for _, e := range edits {
		items = append(items, resultOf(e, bulk.Result{}))
	}
	return a.screen.json(items)
}
