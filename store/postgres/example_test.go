package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/store/postgres"
)

// Every replica may run this. One does the work, and any other can resume it after a crash.
func Example() {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	state, err := postgres.New(db)
	if err != nil {
		log.Fatal(err)
	}
	lh, err := harborkit.NewLinkHarborFromEnv()
	if err != nil {
		log.Fatal(err)
	}

	report, err := bulk.Run(context.Background(), bulk.Values([]string{"shop", "blog"}), bulk.Job[string]{
		Client:   lh,
		State:    state,
		Journal:  "first-links",
		Describe: func(slug string) bulk.Item { return bulk.Item{Key: slug} },
		Do: func(ctx context.Context, slug string) error {
			return lh.Do(ctx, "POST", "/demo/records", map[string]string{"slug": slug}, nil)
		},
	})
	if errors.Is(err, bulk.ErrTryLater) {
		fmt.Println("another replica has the job, or the database or the service is down")
	}
	fmt.Println(report, err)
}
