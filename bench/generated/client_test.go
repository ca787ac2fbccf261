package generated_test

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/bench/generated"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

func TestThroughA429AndAnExpiredToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lh, server := harbortest.LinkHarbor(t)
		server.Collection("/demo/records")

		api, err := generated.NewClientWithResponses(lh.BaseURL(), generated.WithHTTPClient(lh.HTTPClient()))
		if err != nil {
			t.Fatal(err)
		}

		server.Spend(600) // Another program has taken this minute's budget.
		created, err := api.CreateRecordWithResponse(t.Context(), generated.Record{Title: "Shop"})
		if err != nil || created.JSON201 == nil {
			t.Fatalf("creating: %v, %v", created, err)
		}
		read := func() {
			t.Helper()
			got, err := api.GetRecordWithResponse(t.Context(), *created.JSON201.Id)
			if err != nil || got.JSON200 == nil || got.JSON200.Title != "Shop" {
				t.Fatalf("reading: %v, %v", got, err)
			}
		}
		time.Sleep(16 * time.Minute) // The token expires when it said that it would.
		read()
		server.RevokeTokens() // And the next one early.
		read()

		missing, err := api.GetRecordWithResponse(t.Context(), "no/such")
		if err != nil || missing.JSON404 == nil || missing.JSON404.Message != "There is no such record." {
			t.Errorf("reading a missing record: %v, %v", missing, err)
		}

		calls := slices.DeleteFunc(server.Calls(), func(c fake.Call) bool { return c.Path == "/v1/token" })
		var statuses []int
		for _, c := range calls {
			statuses = append(statuses, c.Status)
		}
		want := []int{http.StatusTooManyRequests, http.StatusCreated, http.StatusOK, http.StatusUnauthorized, http.StatusOK, http.StatusNotFound}
		if exchanges := server.Stats().Exchanges; !slices.Equal(statuses, want) || exchanges != 3 {
			t.Errorf("the service gave the statuses %v and %d tokens, want %v and 3", statuses, exchanges, want)
		}
	})
}
