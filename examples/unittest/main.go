// Unittest is a small program whose tests show three ways to stand in for
// LinkHarbor: the fake, httpmock responders, and an interface of its own.
//
//	go test -v ./examples/unittest
//	go run ./examples/unittest  # a fake on loopback; needs no credentials
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"net/http/httptest"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// pageLister is all that this program needs of the SDK. A client's Pages satisfies it.
type pageLister interface {
	All(ctx context.Context, paging harborkit.Paging) iter.Seq2[harborkit.Page, error]
}

// page has a made-up field: the vendor documents none.
type page struct {
	Title string `json:"title"`
}

var errBusy = errors.New("the workspace is busy; try again later")

// titles is the code under test. It returns the pages' titles in order.
func titles(ctx context.Context, pages pageLister) ([]string, error) {
	var found []string
	for raw, err := range pages.All(ctx, harborkit.Paging{}) {
		if errors.Is(err, harborkit.ErrRateLimited) {
			return nil, errBusy
		}
		if err != nil {
			return nil, err
		}
		var p page
		if err := raw.Decode(&p); err != nil {
			return nil, err
		}
		found = append(found, p.Title)
	}
	slices.Sort(found)
	return found, nil
}

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fmt.Println("Using a fake LinkHarbor on loopback, with made-up pages. See main_test.go for the tests.")
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	if err := workspace.SeedPages(page{"Shop"}, page{"Home"}); err != nil {
		return err
	}
	server := httptest.NewServer(workspace)
	defer server.Close()

	client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	found, err := titles(ctx, client.Pages)
	if err != nil {
		return err
	}
	fmt.Printf("Titles: %q\n", found)
	return nil
}
