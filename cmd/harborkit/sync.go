package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
)

type syncFlags struct {
	jobFlags
	sheet.Options
}

func (a *app) syncCommand() *cobra.Command {
	var f syncFlags
	cmd := &cobra.Command{
		Use:   "sync FILE --path PATH --key COLUMN",
		Short: "Make a LinkHarbor collection match a spreadsheet",
		Long: `Sync lists the collection at PATH, matches FILE's rows to its records by the key
column, and creates and updates what differs. Everything is checked before the
first write. To finish after a failure or a kill, run the same command again.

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
  harborkit sync links.csv --path '/demo/{page}/links' --key slug --page-param page`,
		Args: operands("FILE"),
		RunE: action(func(ctx context.Context, args []string) error { return inFlags(a.sync(ctx, args[0], f)) }),
	}
	f.registerCommon(cmd)
	registerPaging(cmd, &f.Paging)
	flags := cmd.Flags()
	flags.Lookup("dry-run").Usage = "print the plan and its cost, and write nothing"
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

func (a *app) sync(ctx context.Context, file string, f syncFlags) error {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	out := &syncOutput{app: a, items: []changeResult{}}
	f.Workers, f.Stop, f.OnProgress, f.OnResult = f.workers, a.stopping.Done(), a.meter.update, out.add
	table, err := a.readTable(file, f.Options)
	if err != nil {
		return err
	}
	out.hidden = table.Hidden()
	if !f.dryRun {
		unlock, err := table.Lock(lockDir(), client)
		if errors.Is(err, bulk.ErrTryLater) {
			return workError{err}
		} else if err != nil {
			return err
		}
		defer unlock()
	}

	var plan *sheet.Plan
	err = a.whileListing(ctx, func(ctx context.Context) (err error) {
		plan, err = table.Plan(ctx, client)
		return err
	})
	if plan == nil {
		return fmt.Errorf("nothing was written:\n%w", inFlags(err))
	}
	out.showPlan(plan, f.dryRun)
	report := bulk.Report{Total: plan.Requests}
	switch {
	case f.dryRun:
		report.Planned, report.Requests, report.Estimate = plan.Requests, plan.Requests, plan.Estimate
	case err == nil:
		report, err = a.supervise(ctx, plan.Requests, plan.Apply)
	}
	out.showEnd(plan, report, f.dryRun, err)
	return withAdvice(err, report, f.jobFlags, adviseOnSync(report, err)...)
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

// lockDir is in the cache folder or, for an account that has none, the temporary one.
func lockDir() string {
	dir, err := cacheDir("locks")
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return filepath.Join(os.TempDir(), fmt.Sprint("harborkit-locks-", os.Getuid()))
	}
	return dir
}

func adviseOnSync(r bulk.Report, err error) (advice []string) {
	if errors.Is(err, bulk.ErrTooManyDeletes) {
		advice = append(advice, "Nothing was written. If the deletes that --dry-run lists are meant, raise --max-deletes.")
	}
	if r.Unknown+r.Partial > 0 {
		advice = append(advice, "A change with no clear response may have been applied. The next sync sees whether it was, and sends it only if not.")
	}
	if r.Blocked > 0 {
		advice = append(advice, "Deletes are withheld after a failure. To let them go on, add --delete-after-failure.")
	}
	return advice
}
