package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
)

func (a *app) listCommand() *cobra.Command {
	var paging harborkit.Paging
	var out sheet.Export
	cmd := &cobra.Command{
		Use:   "list PATH",
		Short: "Print a LinkHarbor collection, or save it as a workbook to edit and sync",
		Long: `List reads every page of a route that returns {"items": [...]}, a bare array, or
a list that --items names. It prints each item as a line of JSON, or with --json all
as one array. If the listing cannot be read whole, it prints and saves nothing.

A workbook's headers carry the columns' types, so that sync reads it back as the
same records. Beside the file goes FILE.base, by which sync tells your edits from
those of others. A file whose edits are not yet synced is not replaced.`,
		Example: `  harborkit list /demo/records
  harborkit list /demo/records --out links.xlsx
  harborkit list /demo/records --cursor next_cursor:cursor`,
		Args:              operands("PATH"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, args []string) error { return a.list(ctx, args[0], paging, out) }),
	}
	registerPaging(cmd, &paging)
	cmd.Flags().StringVarP(&out.File, "out", "o", "", "save to this `file`, named .xlsx or .jsonl")
	cmd.Flags().BoolVar(&out.Overwrite, "overwrite", false, "replace the file even if it has edits that are not synced")
	return cmd
}

func (a *app) list(ctx context.Context, path string, paging harborkit.Paging, export sheet.Export) error {
	out := export.File
	if out != "" && !slices.Contains([]string{".xlsx", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(out))) {
		return fmt.Errorf("--out is %s; its name must end in .xlsx or .jsonl", out)
	}
	if _, err := os.Stat(filepath.Dir(out)); err != nil { // Before the listing spends any budget.
		return err
	}
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	records, err := a.readListing(ctx, client, path, paging)
	switch {
	case err != nil:
		return err
	case out == "":
		return printItems(a, records)
	}
	export.Path = path
	if err := export.Save(client, records); err != nil {
		return workError{fmt.Errorf("%s was not saved: %w", out, inFlags(err))}
	}
	if a.json {
		return a.screen.json(struct {
			Records int    `json:"records"`
			Out     string `json:"out"`
		}{len(records), out})
	}
	a.screen.result("Records saved in %s: %d", out, len(records))
	return nil
}
