package main

import (
	"strings"
	"testing"

	"github.com/harborkit/harborkit/internal/testing/pgtest"
)

// wantBothEdits runs the example, and checks that the table's edit and the colleague's have both survived.
func wantBothEdits(t *testing.T, databaseURL string) {
	t.Helper()
	t.Setenv("HARBORKIT_CACHE_DIR", t.TempDir())
	var out strings.Builder
	if err := run(&out, databaseURL); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{
		"2 to create, 0 to update", "price.cents: 1200 -> 990", "0 to create, 1 to update",
		`"look":{"colour":"navy","material":"stoneware","photo":"mug.jpg"},"name":"Harbour mug","price":{"cents":990,"currency":"EUR"}`,
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestWithNoServer(t *testing.T) { wantBothEdits(t, "") }

func TestInPostgreSQL(t *testing.T) {
	url := pgtest.Start(t).Schema(t)
	db := pgtest.Open(t, url)
	if _, err := db.Exec(`CREATE TABLE products AS SELECT 'mug' AS sku, 1 AS cents`); err != nil {
		t.Fatal(err)
	}
	wantBothEdits(t, url)
	wantBothEdits(t, url)

	var cents, stored int
	if err := db.QueryRow(`SELECT cents, (SELECT count(*) FROM harborkit_values) FROM products`).Scan(&cents, &stored); err != nil {
		t.Fatal(err)
	}
	if cents != 1 {
		t.Error("the database's own table of products was changed")
	}
	if stored != 4 {
		t.Errorf("the state holds %d names, want a base and a history for each run", stored)
	}
}
