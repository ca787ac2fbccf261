package main

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/probe"
)

// registerPaging adds the flags that set p.
func registerPaging(cmd *cobra.Command, p *harborkit.Paging) {
	var items string // It may come before or after the style.
	by := func(style func(string) harborkit.Paging) func(string) error {
		return func(param string) error {
			if param == "" {
				return errors.New("name a query parameter")
			}
			*p = style(param).In(items)
			return nil
		}
	}
	flags := cmd.Flags()
	flags.Func("cursor", "page by sending each response's FIELD back in the query, given as `FIELD:PARAM`", func(text string) error {
		field, param, _ := strings.Cut(text, ":")
		if field == "" || param == "" {
			return errors.New("write FIELD:PARAM, as in next_cursor:cursor")
		}
		*p = harborkit.ByCursor(field, param).In(items)
		return nil
	})
	flags.Func("page-param", "page by counting, from 0 or 1 as the server does, in this query `parameter`", by(harborkit.ByPage))
	flags.Func("offset-param", "page by sending the number of items to skip in this query `parameter`", by(harborkit.ByOffset))
	flags.Func("after-param", "page by sending the last item's id, or its FIELD, in the query, given as `[FIELD:]PARAM`", by(byLastID))
	flags.BoolFunc("unpaged", "take one response for the whole listing, even if it looks paged", func(text string) error {
		on, err := strconv.ParseBool(text)
		if on {
			*p = harborkit.Unpaged().In(items)
		}
		return err
	})
	flags.Func("items", "the `field` that holds the list, which may be dotted (default: items, or a bare array)", func(field string) error {
		items = field
		*p = p.In(field)
		return nil
	})
	cmd.MarkFlagsMutuallyExclusive("cursor", "page-param", "offset-param", "after-param", "unpaged")
}

// byLastID reads the value of --after-param.
func byLastID(text string) harborkit.Paging {
	if field, param, ok := strings.Cut(text, ":"); ok {
		return harborkit.ByLastID(param).IDField(field)
	}
	return harborkit.ByLastID(text)
}

// reportListingEvery is how often a long listing gets a line of progress.
const reportListingEvery = 5 * time.Second

// whileListing runs read under [app.call], and shows its progress if it takes long.
func whileListing(ctx context.Context, a *app, read func(context.Context) error) error {
	responses := 0
	shownAt := time.Now()
	count := func(e harborkit.Event) {
		call, ok := e.(harborkit.CallEvent)
		if !ok || call.Err != nil {
			return
		}
		responses++
		if responses > 1 && time.Since(shownAt) >= reportListingEvery {
			a.screen.note("still listing: %d responses read", responses)
			shownAt = time.Now()
		}
	}
	return a.call(harborkit.ContextWithObserver(ctx, harborkit.Observer{Event: count}), read)
}

// readListing returns a whole listing, or an error.
func readListing(ctx context.Context, a *app, c harborkit.Doer, path string, p harborkit.Paging) (items []json.RawMessage, err error) {
	var report listing.Report
	ctx = callctx.WithHooks(ctx, callctx.Hooks{Listed: func(r listing.Report) { report = r }})
	err = whileListing(ctx, a, func(ctx context.Context) (err error) {
		items, err = listing.CollectAll(func() iter.Seq2[json.RawMessage, error] {
			return harborkit.All[json.RawMessage](ctx, c, path, p)
		})
		if err != nil {
			return err
		}
		return probe.Check(ctx, c, path, report)
	})
	return items, err
}

// printItems prints JSON Lines, or with --json one array.
func printItems[T any](a *app, items []T) (err error) {
	if a.json {
		return a.screen.json(items)
	}
	if len(items) == 0 {
		a.screen.note("The listing is empty.")
	}
	for _, item := range items {
		err = errors.Join(err, a.screen.json(item))
	}
	return err
}
