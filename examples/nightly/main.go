// Nightly syncs a table of products to LinkHarbor, as a scheduled job in a container would.
//
//	go run ./examples/nightly                  # the table is in memory, and the base in a temporary folder
//	go run ./examples/nightly "$DATABASE_URL"  # both are in PostgreSQL
//
// It starts a fake LinkHarbor on loopback, and plays two nights. On the day between them a
// price changes in the table, and a colleague edits the same product on the server.
// The job itself is in sync.go.
//
// In PostgreSQL the products are in a temporary table. What stays there is harborkit's own
// tables, with this run's base and history. The role that docs/containers.md makes is enough.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/store/postgres"
)

func main() {
	log.SetFlags(0)
	flag.Usage = func() { log.Print("usage: nightly [postgres://USER:PASSWORD@HOST:PORT/DATABASE]") }
	flag.Parse()
	if flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	err := run(os.Stdout, flag.Arg(0))
	if errors.Is(err, bulk.ErrTryLater) { // Another replica has the turn, or something is down.
		log.Print(err)
		os.Exit(3)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, databaseURL string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if databaseURL == "" {
		return runWithNoServer(ctx, out)
	}
	return runInPostgreSQL(ctx, out, databaseURL)
}

func runWithNoServer(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "nightly")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is only a temporary folder.
	return playTwoNights(ctx, out, job{table: memoryTable(sampleProducts()), base: filepath.Join(dir, "products.base")})
}

func runInPostgreSQL(ctx context.Context, out io.Writer, url string) error {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return errors.New("the database's URL is not valid") // The parser's error may quote the password.
	}
	db := stdlib.OpenDB(*config)
	defer db.Close() //nolint:errcheck // Nothing is buffered.
	state, err := postgres.New(db)
	if err != nil {
		return err
	}

	conn, err := db.Conn(ctx) // A temporary table belongs to one connection.
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // As above.
	products := sqlTable{conn}
	if err := products.create(ctx, sampleProducts()); err != nil {
		return err
	}

	// Each run of this example has a new fake, and so needs a new base. Give yours a fixed name.
	return playTwoNights(ctx, out, job{table: products, state: state, base: "example-products-" + rand.Text()})
}

func playTwoNights(ctx context.Context, out io.Writer, j job) error {
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	stored := workspace.Collection(route)
	server := httptest.NewServer(workspace)
	defer server.Close()
	fmt.Fprintf(out, "A fake LinkHarbor is at %s. Its route %s is an illustration, not LinkHarbor's.\n", server.URL, route)

	night := func(name string) error {
		fmt.Fprintf(out, "\nThe %s night:\n", name)
		client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
		if err != nil {
			return err
		}
		return j.sync(ctx, out, client)
	}
	if err := night("first"); err != nil {
		return err
	}

	fmt.Fprintln(out, "\nBy day, the mug gets cheaper in the table. On the server, a colleague changes its colour and adds a photo.")
	if err := j.table.setPrice(ctx, "mug", 990); err != nil {
		return err
	}
	if err := stored.Edit("rec_1", fake.Record{"look": fake.Record{"colour": "navy", "material": "stoneware", "photo": "mug.jpg"}}); err != nil {
		return err
	}
	if err := night("second"); err != nil {
		return err
	}

	fmt.Fprintln(out, "\nThe server now has:")
	for _, record := range stored.Records() {
		fmt.Fprintf(out, "%s\n", record)
	}
	return nil
}
