package main

import (
	"context"
	"fmt"
	"io"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

// route exists only on the fake. LinkHarbor's own write routes are in its API reference.
const route = "/example/products"

// A product is a row of the table, in the shape of the server's record. Its objects merge key
// by key, and any field that it lacks, at any depth, stays as the server has it.
type product struct {
	SKU   string `json:"sku"`
	Name  string `json:"name"`
	Price price  `json:"price"`
	Look  look   `json:"look"`
}

type price struct {
	Cents    int    `json:"cents"`
	Currency string `json:"currency"`
}

type look struct {
	Colour   string `json:"colour"`
	Material string `json:"material"`
}

// A job is what runs each night. With a state it needs no disk, and any replica may run it.
type job struct {
	table table
	state bulk.State // nil for local files
	base  string     // a name in the state, or else a file
}

// sync writes to the server what has changed in the table since the last sync.
func (j job) sync(ctx context.Context, out io.Writer, client *harborkit.LinkHarbor) error {
	wanted, err := j.table.products(ctx)
	if err != nil {
		return fmt.Errorf("reading the products: %w", err)
	}
	products := harborkit.NewCollection[product](client, harborkit.Routes{Path: route, Key: "sku"})
	plan, err := bulk.Reconcile(ctx, products, wanted, bulk.Reconciler{
		State:      j.state,
		Base:       j.base,
		Delete:     true, // A product that has left the table leaves the server,
		MaxDeletes: 10,   // but a table that was emptied by mistake stops the sync.
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, plan)

	report, err := plan.Apply(ctx)
	for failure := range report.Failures() {
		fmt.Fprintln(out, failure)
	}
	fmt.Fprintln(out, "Result:", report)
	return err
}
