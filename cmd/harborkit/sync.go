package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/internal/plain"
)

type syncFlags struct {
	jobFlags
	sheet.Options
	expect string
	forget []forgetting

	toRemember []setting // the flags that change what the base remembers
}

func newSyncCommand(a *app) *cobra.Command {
	var f syncFlags
	cmd := &cobra.Command{
		Use:   "sync FILE [--path PATH --key COLUMN]",
		Short: "Merge a spreadsheet into a LinkHarbor collection",
		Long: `Sync lists the collection at PATH, matches FILE's rows to its records, and writes
what the file has changed since its last sync or export, which FILE.base remembers.
What others have changed on the server stays. A row whose write might lose somebody's
work is a conflict: it is left, the rest go on, and the exit code is 1. With no base,
new rows are created, and a row that differs from its record is a conflict.

The base also remembers where the file goes and how it is read, so the next sync
needs only FILE. A flag that you give wins, and one that may be repeated is added to
those remembered. No flag that permits a loss is ever remembered, and a dry run or a
check remembers nothing.

Everything is checked before the first write, and the server's records are checked
after the last. To finish after a failure or a kill, run the same command again. To
go back, use undo.

FILE is CSV, TSV, xlsx or JSON Lines, or - for standard input. Its header is the
first row that has the key column. A column has the type that its header ends in
(:text, :number, :bool, :date, :url or :json), or else that of the listed records.
Only the file's columns are compared. A cell that you have emptied sends null, and
one that was always empty leaves its field alone.

PATH may hold {column}. Each value of that column is then a collection of its own,
and the column is not sent. The vendor documents no routes that write, and no
paging: take them from its reference.`,
		Example: `  harborkit sync links.csv --path /demo/records --key slug --dry-run
  harborkit sync links.csv --path '/demo/{page}/links' --key slug --page-param page
  harborkit sync links.xlsx --delete --max-deletes 20
  harborkit sync links.xlsx --check`,
		Args: operands("FILE"),
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if cmd.Flags().Changed("expect") && f.expect == "" { // As when a script's variable is not set.
			return errors.New("--expect is empty; give it the digest that --dry-run prints")
		}
		if err := recallSync(ctx, a, cmd, args[0], &f); err != nil {
			return inFlags(err)
		}
		return inFlags(runSync(ctx, a, args[0], f))
	})
	f.register(cmd)
	groupFlags(cmd, []flagGroup{
		{"Everyday flags", []string{"path", "key", "dry-run", "check", "delete", "max-deletes", "force-conflicts"}},
		{"Reading the file (remembered)", []string{"ignore", "column", "sheet", "encoding"}},
		{"Fields that the server treats in its own way (remembered)", []string{"omit", "write-only", "accept-stored"}},
		{"Routes (remembered)", []string{"update-path", "update-method", "id-field"}},
		{"Paging (remembered)", append(pagingStyles(), "items")},
		{"The base", []string{"base", "forget", "adopt", "restart"}},
		{"What may be written", []string{"expect", "overwrite", "clear-empty", "delete-after-failure", "skip-duplicates"}},
		{"Speed", []string{"workers", "unordered", "per-window", "foreground"}},
	})
	return cmd
}

func (f *syncFlags) register(cmd *cobra.Command) {
	f.registerCommon(cmd)
	registerPaging(cmd, &f.Paging)
	registerMerge(cmd, &f.Base, &f.ForceConflicts, &f.Adopt, &f.DeleteAfterFailure)
	flags := cmd.Flags()
	flags.StringVar(&f.Path, "path", "", "the collection's `path`, listed by GET and added to by POST (remembered)")
	flags.StringVar(&f.Key, "key", "", "the `column` that matches a row to a record (remembered)")
	flags.BoolVar(&f.Check, "check", false, "name what differs on either side, write nothing, and exit with 1 if anything does")
	flags.BoolVar(&f.Delete, "delete", false, "delete the records whose rows have been removed; needs --max-deletes")
	flags.IntVar(&f.MaxDeletes, "max-deletes", 0, "write nothing if there would be more deletes than this")

	flags.StringArrayVar(&f.Ignore, "ignore", nil, "leave this `column` out of every request and comparison; may be repeated")
	flags.Func("column", "read a column as a field of another name, given as `HEADER=FIELD`; may be repeated", f.addColumn)
	flags.StringVar(&f.Sheet, "sheet", "", "the `name` of a workbook's sheet (default: the one visible sheet with the key column)")
	flags.StringVar(&f.Encoding, "encoding", "", "the `name` of a text file's encoding, such as windows-1252 (default: UTF-8)")

	flags.StringSliceVar(&f.Omit, "omit", nil, "leave this `field` out of updates; may be repeated")
	flags.StringArrayVar(&f.WriteOnly, "write-only", nil, "send this `field`, such as a password, when it changes, and never compare or print it; may be repeated")
	flags.StringArrayVar(&f.AcceptStored, "accept-stored", nil, "take whatever the server stores in this `field`, as when it rounds; may be repeated")

	flags.StringVar(&f.UpdatePath, "update-path", "", "the `path` for updates and deletes (default: PATH/{id})")
	flags.StringVar(&f.UpdateMethod, "update-method", "", "the `method`: PATCH or POST sends the changed fields, and PUT the whole record (default: PATCH)")
	flags.StringVar(&f.IDField, "id-field", "", "the listed `field` that fills {id} (default: id)")

	flags.Func("forget", "drop a remembered flag, given as `FLAG[=VALUE]`, as in ignore=notes; may be repeated", f.addForget)
	flags.BoolVar(&f.Restart, "restart", false, "begin a new base for this API key, and keep those of others")

	flags.StringVar(&f.expect, "expect", "", "write only if the plan has this `digest`, which --dry-run prints")
	flags.BoolVar(&f.Overwrite, "overwrite", false, "let the file win everywhere, even where only the server has changed")
	flags.BoolVar(&f.ClearEmpty, "clear-empty", false, "set the field of an empty cell to null, even if the cell was always empty")
	flags.BoolVar(&f.SkipDuplicates, "skip-duplicates", false, "leave alone the keys that the server holds twice")
	flags.BoolVar(&f.Unordered, "unordered", false, "let the creates in one collection overlap, and so lose the file's order")
}

func (f *syncFlags) addColumn(text string) error {
	i := strings.LastIndexByte(text, '=')
	if i < 0 {
		return errors.New("write HEADER=FIELD, as in 'Link text=title'")
	}
	if f.Columns == nil {
		f.Columns = map[string]string{}
	}
	f.Columns[text[:i]] = text[i+1:]
	return nil
}

func (f *syncFlags) addForget(text string) error {
	parsed, err := parseForget(text)
	if err != nil {
		return err
	}
	f.forget = append(f.forget, parsed)
	return nil
}

// registerMerge adds the flags that sync and undo share.
func registerMerge(cmd *cobra.Command, base *string, force, adopt, deleteAfterFailure *bool) {
	flags := cmd.Flags()
	flags.Lookup("dry-run").Usage = "print the whole plan and its cost, and write nothing"
	registerBase(cmd, base)
	flags.BoolVar(force, "force-conflicts", false, "write even what is in conflict")
	flags.BoolVar(adopt, "adopt", false, "say that this API key, which the base does not know, is of the same workspace")
	flags.BoolVar(deleteAfterFailure, "delete-after-failure", false, "go on with deletes after a write has failed")
}

func registerBase(cmd *cobra.Command, base *string) {
	cmd.Flags().StringVar(base, "base", "", "the `file` that remembers the last sync, or its name in --state (default: FILE.base)")
}

// openBase returns the state, which is nil for local files, and the name of a file's base in it.
// That is empty for input which is no file in a folder, unless one is given.
func openBase(ctx context.Context, a *app, file, given string) (_ bulk.State, name string, _ error) {
	state, err := openState(ctx, a, "--base", given)
	if given != "" || file == "-" {
		return state, given, err
	}
	return state, sheet.BaseOf(file), err
}

func runSync(ctx context.Context, a *app, file string, f syncFlags) error {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	f.dryRun = f.dryRun || f.Check
	if f.Restart {
		f.oneOff = append(f.oneOff, "--restart")
	}
	if slices.ContainsFunc(f.forget, func(dropped forgetting) bool { return dropped.hasValue }) {
		f.oneOff = append(f.oneOff, "--forget") // The value is then no longer remembered.
	}
	run := &mergeRun{app: a, jobFlags: f.jobFlags, check: f.Check, deleting: f.Delete, reviewable: !f.Check, expect: f.expect}
	if f.dryRun && f.toRemember != nil {
		run.reminder = "These flags were not remembered, as this run stores nothing, so give them again when you sync: " + joinSettings(f.toRemember)
	}
	f.DryRun = f.dryRun
	f.Workers = f.workers
	f.Stop = a.stopping.Done()
	f.OnProgress = run.progress
	f.OnResult = run.add
	table, err := readTable(a, file, f.Options)
	if err != nil {
		return err
	}
	run.hidden = table.Hidden()
	name := inputName(file)
	if table.Sheet() != "" {
		name += ", sheet " + plain.Quote(table.Sheet()) + ","
	}
	run.announce("Comparing "+name+" with "+f.Path, client)
	return run.do(ctx, func(ctx context.Context) (*bulk.Merge, string, error) {
		plan, err := table.Plan(ctx, client)
		if plan == nil {
			return nil, "", err
		}
		return plan.Merge, plan.Summary(), err
	})
}

func readTable(a *app, file string, opts sheet.Options) (*sheet.Table, error) {
	r, err := a.open(file)
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	table, err := sheet.Read(r, opts)
	switch {
	case err != nil:
		return nil, fmt.Errorf("nothing was sent, as %s cannot be synced:\n%w", inputName(file), err)
	case table.Len() == 0:
		a.screen.note("warning: %s holds no rows", inputName(file))
	}
	return table, nil
}
