// Agency adds links to 50 workspaces whose keys are in a secret manager. One key has
// been revoked, and another is rotated while its workspace is being served.
//
//	go run ./examples/agency
//
// It needs no credentials: it starts a fake LinkHarbor on loopback, with the real limits.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

// route exists only on the fake. LinkHarbor's own write routes are in its API reference.
const route = "/example/links"

var slugs = []string{"shop", "blog", "jobs", "news", "events", "contact"}

// A customer is one of the agency's workspaces.
type customer struct {
	name   string
	client *harborkit.LinkHarbor
}

// connect makes a client for each workspace. A backend would keep them for as long as it runs.
func connect(names []string, secrets *secretManager, opts ...harborkit.Option) (customers []customer, err error) {
	for _, name := range names {
		key := func(ctx context.Context) (id, secret string, err error) { return secrets.get(ctx, name) }
		client, err := harborkit.NewLinkHarborFromFunc(name, key, opts...)
		if err != nil {
			return nil, err
		}
		customers = append(customers, customer{name, client})
	}
	return customers, nil
}

// serveAll is a job with no Client, so a refused key fails only its own workspace.
func serveAll(ctx context.Context, customers []customer, journals string) (bulk.Report, error) {
	return bulk.Run(ctx, bulk.Values(customers), bulk.Job[customer]{
		Describe: func(c customer) bulk.Item { return bulk.Item{Key: c.name, Repeatable: true} },
		Do:       func(ctx context.Context, c customer) error { return c.addLinks(ctx, journals) },
	})
}

// addLinks is one workspace's job. Its journal belongs to the name, and so outlives a key.
func (c customer) addLinks(ctx context.Context, journals string) error {
	_, err := bulk.Run(ctx, bulk.Values(slugs), bulk.Job[string]{
		Client:   c.client,
		Journal:  filepath.Join(journals, c.name+".journal"),
		Workers:  1,
		Total:    len(slugs),
		Describe: func(slug string) bulk.Item { return bulk.Item{Key: slug} },
		Do: func(ctx context.Context, slug string) error {
			return c.client.Do(ctx, http.MethodPost, route, map[string]string{"slug": slug}, nil)
		},
	})
	return err
}

func main() {
	log.SetFlags(0)
	harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(harbor)
	journals, err := os.MkdirTemp("", "agency")
	if err == nil {
		err = run(context.Background(), os.Stdout, harbor, journals, harborkit.WithBaseURL(server.URL))
		err = errors.Join(err, os.RemoveAll(journals))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// run serves all workspaces, replaces the revoked key, and serves them again.
func run(ctx context.Context, out io.Writer, harbor *fake.LinkHarbor, journals string, opts ...harborkit.Option) error {
	const revoked, rotated = "customer-18", "customer-31"
	w := newWorld(harbor, 50)
	harbor.RevokeKey(w.secrets.current(revoked).id)
	opts = append(opts, harborkit.WithHook(w.rotateInMidRun(out, rotated)))

	customers, err := connect(w.names, &w.secrets, opts...)
	if err != nil {
		return err
	}
	report, err := serveAll(ctx, customers, journals)
	if err != nil && !errors.Is(err, bulk.ErrIncomplete) {
		return err
	}
	fmt.Fprintln(out, "First run:", report)
	for failure := range report.Failures() {
		fmt.Fprintln(out, " ", failure)
	}

	w.rotate(revoked)
	fmt.Fprintln(out, revoked, "gets a new key.")
	report, err = serveAll(ctx, customers, journals)
	fmt.Fprintln(out, "Second run:", report)
	fmt.Fprintf(out, "The fake has %d links of %d, and refused %d requests with 429.\n", w.links(), len(customers)*len(slugs), harbor.Stats().RateLimited)
	return err
}
