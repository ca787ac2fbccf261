package postgres_test

import (
	"database/sql"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/store/postgres"
)

// Any replica that runs this job resumes it, and only one runs it at a time.
func Example() {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	state, err := postgres.New(db)
	if err != nil {
		log.Fatal(err)
	}
	var _ bulk.State = state
}
