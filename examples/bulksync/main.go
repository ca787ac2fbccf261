// Bulksync syncs more records than one minute's budget allows, without a single 429.
//
//	go run ./examples/bulksync               # 700 made-up records
//	go run ./examples/bulksync records.json  # a JSON array of objects
//
// It needs no credentials: it starts a fake LinkHarbor on loopback, with the real
// limits, and talks to it over HTTP.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"reflect"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

// route exists only on the fake. LinkHarbor's own write routes are in its API reference.
const route = "/example/records"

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

// run sets the scene, syncs, and then asks the server what it saw.
func run(ctx context.Context, out io.Writer, file string, client *harborkit.LinkHarbor, workspace *fake.LinkHarbor) error {
	wanted, err := loadRecords(file)
	if err != nil {
		return err
	}
	stored := workspace.Collection(route)
	workspace.SetSkew(time.Until(time.Now().Truncate(time.Minute).Add(48 * time.Second)))
	fmt.Fprintf(out, `A fake LinkHarbor is at %s, with the real limit: 600 requests a minute.
Its write route, %s, is an illustration mounted on the fake, not LinkHarbor's.
Its clock starts at second 48, so that you need not wait long for the next minute.

`, client.BaseURL(), route)

	err = syncRecords(ctx, out, client, wanted)

	stats := workspace.Stats()
	fmt.Fprintf(out, `
Counted by the server:
  records stored:  %d
  429s:            %d
  token exchanges: %d
`, len(stored.Records()), stats.RateLimited, stats.Exchanges)
	return err
}

// syncRecords makes the server's records the wanted ones. It has no code for
// tokens, pacing or retries: those are the client's business.
func syncRecords(ctx context.Context, out io.Writer, client *harborkit.LinkHarbor, wanted []record) error {
	existing := harborkit.All[record](ctx, client, route, harborkit.Paging{})
	plan, err := bulk.Sync(ctx, existing, bulk.Values(wanted), bulk.Syncer[record]{
		Client: client,
		Key:    record.id,
		Equal:  func(existing, wanted record) bool { return reflect.DeepEqual(existing, wanted) },
		Create: func(ctx context.Context, r record) error {
			// A create whose response is lost is not sent again. The next sync sees if it arrived.
			return client.Do(ctx, http.MethodPost, route, r, nil)
		},
		Update: func(ctx context.Context, _, r record) error {
			return client.Do(ctx, http.MethodPut, route+"/{id}", r, nil, harborkit.PathParam("id", r.id()))
		},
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
