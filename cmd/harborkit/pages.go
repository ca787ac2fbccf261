package main

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

// registerPaging adds the flags that set p.
func registerPaging(cmd *cobra.Command, p *harborkit.Paging) {
	by := func(style func(string) harborkit.Paging) func(string) error {
		return func(param string) error {
			if *p = style(param); param == "" {
				return errors.New("name a query parameter")
			}
			return nil
		}
	}
	cmd.Flags().Func("cursor", "page by sending each answer's FIELD back in the query, given as `FIELD:PARAM`", func(text string) error {
		field, param, _ := strings.Cut(text, ":")
		if *p = harborkit.ByCursor(field, param); field == "" || param == "" {
			return errors.New("write FIELD:PARAM, as in next_cursor:cursor")
		}
		return nil
	})
	cmd.Flags().Func("page-param", "page by counting from 1 in this query `parameter`", by(harborkit.ByPage))
	cmd.Flags().Func("offset-param", "page by sending the number of items read in this query `parameter`", by(harborkit.ByOffset))
	cmd.MarkFlagsMutuallyExclusive("cursor", "page-param", "offset-param")
}

// asFlags turns the Go names in a listing's error into the flags that set them.
var asFlags = strings.NewReplacer("ByCursor, ByPage or ByOffset", "--cursor FIELD:PARAM, --page-param or --offset-param")

func (a *app) pagesCommand() *cobra.Command {
	var paging harborkit.Paging
	cmd := &cobra.Command{
		Use:   "pages",
		Short: "List LinkHarbor's pages",
		Long: `Pages prints the pages of GET /v1/pages, each as a line of JSON, or with --json as
one array. The vendor documents no paging, so only Link headers are followed unless
a flag names another style. It warns if the last answer shows that there is more.`,
		Example: `  harborkit pages
  harborkit pages --json | jq length`,
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, _ []string) error { return a.pages(ctx, paging) }),
	}
	registerPaging(cmd, &paging)
	return cmd
}

func (a *app) pages(ctx context.Context, paging harborkit.Paging) error {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	pages, err := collect(ctx, a, client, func(ctx context.Context) iter.Seq2[harborkit.Page, error] {
		return client.Pages.All(ctx, paging)
	})
	switch {
	case errors.Is(err, harborkit.ErrTruncated):
		defer a.screen.note("warning: there are more pages: %v", err)
	case err != nil:
		return err
	case len(pages) == 0 && !a.json:
		a.screen.note("There are no pages.")
	}
	return printItems(a, pages)
}

// collect reads a listing under [app.once]. With an error it returns the items that came before.
func collect[T any](ctx context.Context, a *app, client bulk.Client, list func(context.Context) iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	err := a.once(ctx, client, func(ctx context.Context) error {
		for item, err := range list(ctx) {
			if err != nil {
				return err
			}
			items = append(items, item)
		}
		return nil
	})
	return items, inFlags(err)
}

// printItems prints JSON Lines, or with --json one array.
func printItems[T any](a *app, items []T) (err error) {
	if a.json {
		return a.screen.json(items)
	}
	for _, item := range items {
		err = errors.Join(err, a.screen.json(item))
	}
	return err
}
