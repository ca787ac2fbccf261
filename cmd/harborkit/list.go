package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/internal/route"
)

func newListCommand(a *app) *cobra.Command {
	var export sheet.Export
	cmd := &cobra.Command{
		Use:   "list [PATH]",
		Short: "Print a LinkHarbor collection, or save it as a workbook to edit and sync",
		Long: `List reads every page of a route that returns {"items": [...]}, a bare array, or
a list that --items names. It prints each item as a line of JSON, or with --json all
as one array. If the listing cannot be read whole, it prints and saves nothing.

A workbook's headers carry the columns' types, so that sync reads it back as the
same records. Beside the file goes FILE.base, by which sync tells your edits from
those of others. It remembers the path and the paging, so the next export needs only
--out. A file is replaced only if its base shows that this would lose nothing.`,
		Example: `  harborkit list /demo/records
  harborkit list /demo/records --cursor next_cursor:cursor --out links.xlsx
  harborkit list --out links.xlsx`,
		Args:              operands("[PATH]"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			export.Path = args[0]
		}
		if export.File != "" {
			if err := prepareExport(ctx, a, cmd, &export); err != nil {
				return inFlags(err)
			}
		}
		if export.Path == "" {
			return errors.New("PATH is missing")
		}
		return runList(ctx, a, export)
	})
	registerPaging(cmd, &export.Paging)
	registerBase(cmd, &export.Base)
	cmd.Flags().StringVarP(&export.File, "out", "o", "", "save to this `file`, named .xlsx or .jsonl")
	cmd.Flags().BoolVar(&export.Overwrite, "overwrite", false, "replace the file even if that loses something which it holds")
	return cmd
}

// prepareExport checks the file's name before the listing spends any budget, and recalls where it comes from.
func prepareExport(ctx context.Context, a *app, cmd *cobra.Command, export *sheet.Export) (err error) {
	if !slices.Contains([]string{".xlsx", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(export.File))) {
		return fmt.Errorf("--out is %s; its name must end in .xlsx or .jsonl", export.File)
	}
	if _, err := os.Stat(filepath.Dir(export.File)); err != nil {
		return err
	}
	export.State, export.Base, err = openBase(ctx, a, export.File, export.Base)
	if err != nil {
		return err
	}
	recalled, err := sheet.Recall(ctx, export.State, export.Base)
	if err != nil {
		return workError{err}
	}

	var settings []setting
	if export.Path == "" && strings.Contains(recalled.Path, "{") {
		return fmt.Errorf("%s is synced with several collections, at %s, and an export holds one: name its PATH", export.File, recalled.Path)
	}
	if export.Path == "" && recalled.Path != "" {
		export.Path = recalled.Path
		settings = append(settings, setting{"path", recalled.Path})
	}
	if route.WithoutQuery(export.Path) == route.WithoutQuery(recalled.Path) {
		settings = append(settings, pagingSettings(recalled.Paging)...)
	}
	return setRecalled(a.screen, cmd, export.Base, slices.DeleteFunc(settings, func(s setting) bool { return isGiven(cmd, s) }))
}

func runList(ctx context.Context, a *app, export sheet.Export) error {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	records, err := readListing(ctx, a, client, export.Path, export.Paging)
	switch {
	case err != nil:
		return err
	case export.File == "":
		return printItems(a, records)
	}
	if err := export.Save(client, records); err != nil {
		return workError{fmt.Errorf("%s was not saved: %w", export.File, inFlags(err))}
	}
	if a.json {
		return a.screen.json(struct {
			Records int    `json:"records"`
			Out     string `json:"out"`
		}{len(records), export.File})
	}
	a.screen.result("Records saved in %s: %d", export.File, len(records))
	return nil
}
