// Unittest is a small typed layer, whose tests show three ways to stand in for
// LinkHarbor: the fake, httpmock responders, and a cassette.
//
//	go test -v ./examples/unittest
//	go run ./examples/unittest  # a fake on loopback; needs no credentials
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// The route and the fields are made up: take yours from the vendor's reference.
const linksPath = "/demo/records"

type link struct {
	ID   string                `json:"id,omitzero"`
	Slug string                `json:"slug,omitzero"`
	URL  harborkit.Opt[string] `json:"url,omitzero"`
}

var errTaken = errors.New("that slug is taken")

// A shortener is the code under test.
type shortener struct{ links *harborkit.Collection[link] }

func newShortener(client *harborkit.LinkHarbor) shortener {
	return shortener{harborkit.NewCollection[link](client, harborkit.Routes{Path: linksPath, Key: "slug"})}
}

// publish makes slug lead to url, and returns the link's id.
func (s shortener) publish(ctx context.Context, slug, url string) (string, error) {
	created, err := s.links.Create(ctx, link{Slug: slug, URL: harborkit.Set(url)})
	if errors.Is(err, harborkit.ErrConflict) && !errors.Is(err, harborkit.ErrOutcomeUnknown) {
		return "", errTaken
	}
	return created.ID, err
}

// retire makes a link lead nowhere, and keeps its slug.
func (s shortener) retire(ctx context.Context, id string) (link, error) {
	return s.links.Update(ctx, id, link{URL: harborkit.Null[string]()})
}

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fmt.Println("Using a fake LinkHarbor on loopback, with a made-up route. See main_test.go for the tests.")
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	workspace.Collection(linksPath)
	server := httptest.NewServer(workspace)
	defer server.Close()

	client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	s := newShortener(client)
	id, err := s.publish(ctx, "shop", "https://shop.example")
	if err != nil {
		return err
	}
	retired, err := s.retire(ctx, id)
	if err != nil {
		return err
	}
	fmt.Printf("Published %q as %s, and retired it.\n", retired.Slug, id)
	return nil
}
