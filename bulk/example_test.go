package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

type link struct {
	ID   string `json:"id,omitzero"`
	Slug string `json:"slug"`
	URL  string `json:"url"`
}

// startFake returns a client of a fake on loopback, with a collection at /example/links.
func startFake(existing ...any) (lh *harborkit.LinkHarbor, stop func()) {
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	if err := workspace.Collection("/example/links").Seed(existing...); err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(workspace)
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		log.Fatal(err)
	}
	return lh, server.Close
}

func ExampleRun() {
	lh, stop := startFake()
	defer stop()
	paths := []string{"/example/links", "/example/missing"}

	report, err := bulk.Run(context.Background(), bulk.Values(paths), bulk.Job[string]{
		Client:   lh,
		Describe: func(path string) bulk.Item { return bulk.Item{Key: path} },
		Do: func(ctx context.Context, path string) error {
			return lh.Do(ctx, http.MethodGet, path, nil, nil)
		},
	})
	fmt.Println(report, errors.Is(err, bulk.ErrIncomplete))
	for failure := range report.Failures() {
		fmt.Println(failure.Key, errors.Is(failure.Err, harborkit.ErrNotFound))
	}
	// Output:
	// 1 done, 1 failed true
	// /example/missing true
}

// With a journal, a second run does only what the first did not.
func ExampleRun_resume() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is only a temporary folder.

	lh, stop := startFake()
	defer stop()
	job := bulk.Job[link]{
		Client:   lh,
		Journal:  filepath.Join(dir, "links.journal"),
		Describe: func(l link) bulk.Item { return bulk.Item{Key: l.Slug, Fingerprint: l.URL} },
		Do: func(ctx context.Context, l link) error {
			return lh.Do(ctx, http.MethodPost, "/example/links", l, nil)
		},
	}
	links := []link{{Slug: "shop", URL: "https://example.com/shop"}, {Slug: "blog", URL: "https://example.com/blog"}}
	fmt.Println(bulk.Run(context.Background(), bulk.Values(links[:1]), job))
	fmt.Println(bulk.Run(context.Background(), bulk.Values(links), job))
	// Output:
	// 1 done <nil>
	// 1 done, 1 skipped <nil>
}

func ExampleSync() {
	ctx := context.Background()
	lh, stop := startFake(link{Slug: "shop", URL: "https://example.com/old"})
	defer stop()
	wanted := []link{{Slug: "shop", URL: "https://example.com/shop"}, {Slug: "blog", URL: "https://example.com/blog"}}

	existing, err := harborkit.List[link](ctx, lh, "/example/links")
	if err != nil {
		fmt.Println(err)
		return
	}
	plan, err := bulk.Sync(ctx, bulk.Values(existing.Items), bulk.Values(wanted), bulk.Syncer[link]{
		Client: lh,
		Key:    func(l link) string { return l.Slug },
		Equal:  func(existing, wanted link) bool { return existing.URL == wanted.URL },
		Create: func(ctx context.Context, l link) error {
			return lh.Do(ctx, http.MethodPost, "/example/links", l, nil)
		},
		Update: func(ctx context.Context, existing, wanted link) error {
			return lh.Do(ctx, http.MethodPut, "/example/links/{id}", wanted, nil, harborkit.PathParam("id", existing.ID))
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(plan)
	fmt.Println(plan.Apply(ctx))
	// Output:
	// create "blog"
	// update "shop"
	// 1 to create, 1 to update, 0 to delete, 0 unchanged; 2 requests
	// 2 done <nil>
}
