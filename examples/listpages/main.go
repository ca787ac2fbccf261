// Listpages prints a workspace's pages, and what is left of its budget.
//
//	go run ./examples/listpages        # a fake on loopback; needs no credentials
//	go run ./examples/listpages -live  # LinkHarbor, with LH_KEY_ID and LH_KEY_SECRET
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

func main() {
	live := flag.Bool("live", false, "call LinkHarbor with LH_KEY_ID and LH_KEY_SECRET, instead of a fake")
	flag.Parse()
	log.SetFlags(0)

	run := runFake
	if *live {
		run = runLive
	}
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func listPages(ctx context.Context, out io.Writer, client *harborkit.LinkHarbor) error {
	count := 0
	for page, err := range client.Pages.All(ctx, harborkit.Paging{}) {
		if err != nil {
			return err
		}
		count++
		// The vendor documents no fields. Once you know them, use page.Decode with a struct.
		fmt.Fprintln(out, page)
	}
	fmt.Fprintln(out, "Pages:", count)
	if budget := client.Remaining(); budget.Known {
		fmt.Fprintf(out, "Requests left this minute: %d of %d\n", budget.Left, budget.Limit)
	}
	return nil
}

func runLive(ctx context.Context, out io.Writer) error {
	client, err := harborkit.NewLinkHarborFromEnv()
	if err != nil {
		return err
	}
	return listPages(ctx, out, client)
}

func runFake(ctx context.Context, out io.Writer) error {
	fmt.Fprintln(out, "Using a fake LinkHarbor on loopback, with made-up pages. Pass -live for your own workspace.")
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	err := workspace.SeedPages(map[string]any{"id": 1, "title": "Home"}, map[string]any{"id": 2, "title": "Shop"})
	if err != nil {
		return err
	}
	server := httptest.NewServer(workspace)
	defer server.Close()

	client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	return listPages(ctx, out, client)
}
