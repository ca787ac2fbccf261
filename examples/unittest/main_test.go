package main

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// The fake keeps records, enforces rules and logs requests. In a bubble, waits take no real time.
func TestWithTheFake(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.LinkHarbor(t)
		stored := server.Collection(linksPath)
		stored.SetRules(fake.Rules{FirstID: 100, Unique: []string{"slug"}})
		server.Inject(fake.Fault{Status: http.StatusGatewayTimeout, Late: 10 * time.Second})
		s := newShortener(client)

		id, err := s.publish(t.Context(), "shop", "https://shop.example")
		if err != nil || len(stored.Records()) != 1 {
			t.Fatalf("got %v and %s, want one record", err, stored.Records())
		}
		if _, err := s.publish(t.Context(), "shop", "https://other.example"); !errors.Is(err, errTaken) {
			t.Errorf("got %v, want %v", err, errTaken)
		}
		if _, err := s.retire(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		calls := server.Calls()
		if got, want := calls[len(calls)-1].Body, `{"url":null}`; got != want {
			t.Errorf("the PATCH sent %s, want %s", got, want)
		}
	})
}

// Responders give exactly the responses that the test lists.
func TestWithResponders(t *testing.T) {
	t.Parallel()
	client, mock := harbortest.MockLinkHarbor(t)
	mock.RegisterResponder(http.MethodPost, linksPath, harbortest.Sequence(
		httpmock.NewStringResponder(http.StatusCreated, `{"id": 7, "slug": "shop", "url": "https://shop.example"}`),
		harbortest.ErrorResponder(http.StatusUnprocessableEntity, harborkit.CodeValidationFailed, map[string]string{"field": "url"}),
	))
	s := newShortener(client)

	if id, err := s.publish(t.Context(), "shop", "https://shop.example"); err != nil || id != "7" {
		t.Errorf("got %q, %v; want 7", id, err)
	}
	if _, err := s.publish(t.Context(), "blog", "not a URL"); !errors.Is(err, harborkit.ErrValidation) {
		t.Errorf("got %v, want %v", err, harborkit.ErrValidation)
	}
}

// A cassette replays what a server really sent. This one is from "harborkit fake": to record
// it again, set the variables that the command prints, and HARBORKIT_RECORD=1.
func TestWithACassette(t *testing.T) {
	t.Parallel()
	harbortest.ReplayLinkHarbor(t, "testdata/links.yaml", func(t *testing.T, client *harborkit.LinkHarbor) {
		s := newShortener(client)
		id, err := s.publish(t.Context(), "shop", "https://shop.example")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := s.retire(t.Context(), id); err != nil || got.Slug != "shop" || !got.URL.IsNull() {
			t.Errorf("got %+v, %v; want shop with no URL", got, err)
		}
	})
}
