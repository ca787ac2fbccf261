package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
)

func newPagesCommand(a *app) *cobra.Command {
	var paging harborkit.Paging
	cmd := &cobra.Command{
		Use:   "pages",
		Short: "List LinkHarbor's pages",
		Long: `Pages prints the pages of GET /v1/pages, each as a line of JSON, or with --json as
one array. The vendor documents no paging, so only next links are followed unless
a flag names another style. If the listing cannot be read whole, it prints nothing.`,
		Example: `  harborkit pages
  harborkit pages --json | jq length`,
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: action(func(ctx context.Context, _ []string) error {
			return runList(ctx, a, sheet.Export{Path: "/v1/pages", Paging: paging})
		}),
	}
	registerPaging(cmd, &paging)
	return cmd
}
