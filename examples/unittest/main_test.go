package main

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// The fake enforces the service's rules. In a bubble, the hour's wait takes no real time.
func TestWithTheFake(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.LinkHarbor(t)
		if err := server.SeedPages(page{"Shop"}, page{"Home"}); err != nil {
			t.Fatal(err)
		}
		server.Inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Hour})

		start := time.Now()
		got, err := titles(t.Context(), client.Pages)
		if want := []string{"Home", "Shop"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
		if waited := time.Since(start); waited < time.Hour {
			t.Errorf("waited %v, want the hour that the server asked for", waited)
		}
	})
}

// Responders give exactly the answers that the test lists.
func TestWithResponders(t *testing.T) {
	t.Parallel()
	client, mock := harbortest.MockLinkHarbor(t, harborkit.WithMaxRetries(0))
	mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.Sequence(
		harbortest.PagesResponder(page{"Home"}),
		harbortest.RateLimitResponder(time.Minute),
	))

	if got, err := titles(t.Context(), client.Pages); err != nil || !slices.Equal(got, []string{"Home"}) {
		t.Errorf("got %q, %v; want Home", got, err)
	}
	if _, err := titles(t.Context(), client.Pages); !errors.Is(err, errBusy) {
		t.Errorf("got %v, want %v", err, errBusy)
	}
}

type stubPages struct {
	pages []harborkit.Page
	err   error
}

func (s stubPages) All(context.Context, harborkit.Paging) iter.Seq2[harborkit.Page, error] {
	if s.err != nil {
		return func(yield func(harborkit.Page, error) bool) { yield(harborkit.Page{}, s.err) }
	}
	return bulk.Values(s.pages)
}

// Behind an interface there is no HTTP at all. Pages and errors are built by hand.
func TestWithAnInterface(t *testing.T) {
	t.Parallel()
	home := stubPages{pages: []harborkit.Page{{JSON: []byte(`{"title": "Home"}`)}}}
	if got, err := titles(t.Context(), home); err != nil || !slices.Equal(got, []string{"Home"}) {
		t.Errorf("got %q, %v; want Home", got, err)
	}

	busy := stubPages{err: &harborkit.APIError{StatusCode: http.StatusTooManyRequests}}
	if _, err := titles(t.Context(), busy); !errors.Is(err, errBusy) {
		t.Errorf("got %v, want %v", err, errBusy)
	}
}
