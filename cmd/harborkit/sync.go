package main

import (
	"context"
	"errors"
	"fmt"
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
	check  bool
	expect string
}

func (a *app) syncCommand() *cobra.Command {
	f := syncFlags{Options: sheet.Options{Columns: map[string]string{}}}
	cmd := &cobra.Command{
		Use:   "sync FILE --path PATH --key COLUMN",
		Short: "Merge a spreadsheet into a LinkHarbor collection",
		Long: `Sync lists the collection at PATH, matches FILE's rows to its records, and writes
what the file has changed since its last sync or export, which FILE.base remembers.
What others have changed on the server stays. A row that both sides have changed is
a conflict: it is left, the rest go on, and the exit code is 1. With no base, a file
that has no ids is the truth.

Everything is checked before the first write, and the server's records are checked
after the last. To finish after a failure or a kill, run the same command again. To
go back, use undo.

FILE is CSV, TSV, xlsx or JSON Lines, or - for standard input. Its header is the
first row that has the key column. A column has the type that its header ends in
(:text, :number, :bool, :date, :url or :json). With none, it holds numbers or
booleans if the listed records do, and otherwise text. Only the file's columns are
compared, and an empty cell is neither compared nor sent.

PATH may hold {column}. Each value of that column is then a collection of its own,
and the column is not sent. The vendor documents no routes that write, and no
paging: take them from its reference.`,
		Example: `  harborkit sync links.csv --path /demo/records --key slug --dry-run
  harborkit sync links.xlsx --path /demo/records --key slug --delete --max-deletes 20
  harborkit sync links.xlsx --path /demo/records --key slug --check
  harborkit sync links.csv --path '/demo/{page}/links' --key slug --page-param page`,
		Args: operands("FILE"),
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if cmd.Flags().Changed("expect") && f.expect == "" { // As when a script's variable is not set.
			return errors.New("--expect is empty; give it the digest that --dry-run prints")
		}
		return inFlags(a.sync(ctx, args[0], f))
	})
	f.registerCommon(cmd)
	registerPaging(cmd, &f.Paging)
	flags := cmd.Flags()
	registerMerge(cmd, &f.Base, &f.ForceConflicts, &f.Adopt)
	flags.BoolVar(&f.check, "check", false, "name what differs on either side, write nothing, and exit with 1 if anything does")
	flags.StringVar(&f.expect, "expect", "", "write only if the plan has this `digest`, which --dry-run prints")
	flags.BoolVar(&f.Overwrite, "overwrite", false, "let the file win everywhere, even where only the server has changed")
	flags.BoolVar(&f.Restart, "restart", false, "begin a new base for this API key, and keep those of others")
	flags.StringArrayVar(&f.Ignore, "ignore", nil, "leave this `column` out of every request and comparison; may be repeated")
	flags.Func("column", "read a column as a field of another name, given as `HEADER=FIELD`; may be repeated", func(text string) error {
		i := strings.LastIndexByte(text, '=')
		if i < 0 {
			return errors.New("write HEADER=FIELD, as in 'Link text=title'")
		}
		f.Columns[text[:i]] = text[i+1:]
		return nil
	})
	flags.StringVar(&f.Path, "path", "", "the collection's `path`, listed by GET and added to by POST (required)")
	flags.StringVar(&f.Key, "key", "", "the `column` that matches a row to a record (required)")
	flags.StringVar(&f.UpdatePath, "update-path", "", "the `path` for updates and deletes (default: PATH/{id})")
	flags.StringVar(&f.UpdateMethod, "update-method", "PATCH", "the `method`: PATCH or POST sends the changed fields, and PUT the whole record")
	flags.StringVar(&f.IDField, "id-field", "id", "the listed `field` that fills {id}")
	flags.StringSliceVar(&f.Omit, "omit", nil, "leave this `field` out of updates; may be repeated")
	flags.BoolVar(&f.ClearEmpty, "clear-empty", false, "set the field of an empty cell to null")
	flags.BoolVar(&f.Unordered, "unordered", false, "let the creates in one collection overlap, and so lose the file's order")
	flags.BoolVar(&f.Delete, "delete", false, "delete the records that no row has; needs --max-deletes")
	flags.IntVar(&f.MaxDeletes, "max-deletes", 0, "write nothing if there would be more deletes than this")
	flags.BoolVar(&f.DeleteAfterFailure, "delete-after-failure", false, "go on with deletes after a write has failed")
	flags.BoolVar(&f.SkipDuplicates, "skip-duplicates", false, "leave alone the keys that the server holds twice")
	flags.StringVar(&f.Encoding, "encoding", "", "the `name` of a text file's encoding, such as windows-1252 (default: UTF-8)")
	flags.StringVar(&f.Sheet, "sheet", "", "the `name` of a workbook's sheet (default: the one visible sheet with the key column)")
	_ = errors.Join(cmd.MarkFlagRequired("path"), cmd.MarkFlagRequired("key")) // The flags exist.
	return cmd
}

// registerMerge adds the flags that sync and undo share.
func registerMerge(cmd *cobra.Command, base *string, force, adopt *bool) {
	flags := cmd.Flags()
	flags.Lookup("dry-run").Usage = "print the plan and its cost, and write nothing"
	flags.StringVar(base, "base", "", "the `file` that remembers the last sync (default: FILE.base)")
	flags.BoolVar(force, "force-conflicts", false, "write even what somebody else has changed too")
	flags.BoolVar(adopt, "adopt", false, "say that this API key, which the base does not know, is of the same workspace")
}

func (a *app) sync(ctx context.Context, file string, f syncFlags) error {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	if f.dryRun = f.dryRun || f.check; f.Restart {
		f.oneOff = append(f.oneOff, "--restart")
	}
	run := &mergeRun{app: a, jobFlags: f.jobFlags, check: f.check, reviewable: !f.check, expect: f.expect}
	f.DryRun, f.Workers, f.Stop, f.OnProgress, f.OnResult = f.dryRun, f.workers, a.stopping.Done(), run.progress, run.add
	table, err := a.readTable(file, f.Options)
	if err != nil {
		return err
	}
	name := inputName(file)
	if run.hidden = table.Hidden(); table.Sheet() != "" {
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

func (a *app) readTable(file string, opts sheet.Options) (*sheet.Table, error) {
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
