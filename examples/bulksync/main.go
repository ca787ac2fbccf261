// Bulksync syncs more records than one minute's budget allows, without a single 429.
//
//	go run ./examples/bulksync               # 700 made-up records
//	go run ./examples/bulksync records.json  # a JSON array of objects
//
// It needs no credentials: it starts a fake LinkHarbor on loopback, with the real
// limits, and talks to it over HTTP. The sync itself is in syncRecords.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

// route exists only on the fake. LinkHarbor's own write routes are in its API reference.
const route = "/example/records"

// A link is what this program syncs. Any field that it lacks stays as the server has it.
type link struct {
	Slug string `json:"slug"`
	URL  string `json:"url"`
}

func main() {
	log.SetFlags(0)
	flag.Usage = func() { log.Print("usage: bulksync [records.json]\n\nThe file is a JSON array of objects.") }
	flag.Parse()
	if flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := runOnLoopback(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func runOnLoopback(file string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(workspace)
	defer server.Close()

	client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	return run(ctx, os.Stdout, file, client, workspace)
}

// run syncs the records of a file, or made-up links if there is none.
func run(ctx context.Context, out io.Writer, file string, client *harborkit.LinkHarbor, workspace *fake.LinkHarbor) error {
	if file == "" {
		return demonstrate(ctx, out, client, workspace, "slug", madeUpLinks(700))
	}
	records, err := loadRecords(file)
	if err != nil {
		return err
	}
	return demonstrate(ctx, out, client, workspace, "id", records)
}

func madeUpLinks(n int) []link {
	links := make([]link, n)
	for i := range links {
		slug := fmt.Sprint("link-", i+1)
		links[i] = link{Slug: slug, URL: "https://example.com/" + slug}
	}
	return links
}

// demonstrate sets the scene, syncs, and then asks the server what it saw.
func demonstrate[T any](ctx context.Context, out io.Writer, client *harborkit.LinkHarbor, workspace *fake.LinkHarbor, key string, wanted []T) error {
	// The fake's records end with this program, so their base may too. Keep yours between runs.
	dir, err := os.MkdirTemp("", "bulksync")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is only a temporary folder.

	stored := workspace.Collection(route)
	workspace.SetSkew(time.Until(time.Now().Truncate(time.Minute).Add(48 * time.Second)))
	fmt.Fprintf(out, `A fake LinkHarbor is at %s, with the real limit: 600 requests a minute.
Its write route, %s, is an illustration mounted on the fake, not LinkHarbor's.
Its clock starts at second 48, so that you need not wait long for the next minute.

`, client.BaseURL(), route)

	err = syncRecords(ctx, out, client, filepath.Join(dir, "records.base"), key, wanted)

	stats := workspace.Stats()
	fmt.Fprintf(out, `
Counted by the server:
  records stored:  %d
  429s:            %d
  token exchanges: %d
`, len(stored.Records()), stats.RateLimited, stats.Exchanges)
	return err
}

// syncRecords is the part to copy. It matches the wanted records to the server's by the field
// named key. The file named base remembers the last sync, so the next one writes only what you
// have changed since. There is no code for tokens, pacing, retries or lost responses.
func syncRecords[T any](ctx context.Context, out io.Writer, client *harborkit.LinkHarbor, base, key string, wanted []T) error {
	collection := harborkit.NewCollection[T](client, harborkit.Routes{Path: route, Key: key})
	plan, err := bulk.Reconcile(ctx, collection, wanted, bulk.Reconciler{
		Base:       base,
		OnProgress: newNarrator(out, client).tell,
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Plan: %s\n\n", plan.Summary())

	report, err := plan.Apply(ctx)
	for failure := range report.Failures() {
		fmt.Fprintln(out, failure)
	}
	fmt.Fprintln(out, "Result:", report)
	return err
}
