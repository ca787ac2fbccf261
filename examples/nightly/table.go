package main

import (
	"context"
	"database/sql"
)

// A table is where the shop keeps its products.
type table interface {
	products(ctx context.Context) ([]product, error)
	setPrice(ctx context.Context, sku string, cents int) error
}

func sampleProducts() []product {
	return []product{
		{SKU: "mug", Name: "Harbour mug", Price: price{1200, "EUR"}, Look: look{"white", "stoneware"}},
		{SKU: "tote", Name: "Tote bag", Price: price{1800, "EUR"}, Look: look{"sand", "canvas"}},
	}
}

// An sqlTable is a table in PostgreSQL.
type sqlTable struct{ conn *sql.Conn }

// create makes the table for as long as the connection lasts. It hides any other of its name, and leaves that alone.
func (t sqlTable) create(ctx context.Context, products []product) error {
	_, err := t.conn.ExecContext(ctx, `CREATE TEMPORARY TABLE products (
		sku text PRIMARY KEY, name text NOT NULL,
		cents integer NOT NULL, currency text NOT NULL,
		colour text NOT NULL, material text NOT NULL
	)`)
	if err != nil {
		return err
	}
	for _, p := range products {
		_, err := t.conn.ExecContext(ctx, `INSERT INTO pg_temp.products VALUES ($1, $2, $3, $4, $5, $6)`,
			p.SKU, p.Name, p.Price.Cents, p.Price.Currency, p.Look.Colour, p.Look.Material)
		if err != nil {
			return err
		}
	}
	return nil
}

func (t sqlTable) products(ctx context.Context) ([]product, error) {
	rows, err := t.conn.QueryContext(ctx, `SELECT sku, name, cents, currency, colour, material FROM pg_temp.products ORDER BY sku`)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err reports what matters.

	var all []product
	for rows.Next() {
		var p product
		if err := rows.Scan(&p.SKU, &p.Name, &p.Price.Cents, &p.Price.Currency, &p.Look.Colour, &p.Look.Material); err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, rows.Err() // A result that was cut off would look like products to delete.
}

func (t sqlTable) setPrice(ctx context.Context, sku string, cents int) error {
	_, err := t.conn.ExecContext(ctx, `UPDATE pg_temp.products SET cents = $2 WHERE sku = $1`, sku, cents)
	return err
}

// A memoryTable stands in for the database when there is none.
type memoryTable []product

func (t memoryTable) products(context.Context) ([]product, error) { return t, nil }

func (t memoryTable) setPrice(_ context.Context, sku string, cents int) error {
	for i := range t {
		if t[i].SKU == sku {
			t[i].Price.Cents = cents
		}
	}
	return nil
}
