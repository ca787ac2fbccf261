package bulk_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// useKeyFunc gives the rig's job a client of a named workspace.
func (r *rig) useKeyFunc(key func(context.Context) (id, secret string, err error)) {
	r.t.Helper()
	client, err := harborkit.NewLinkHarborFromFunc("acme", key, harborkit.WithBaseURL(r.client.BaseURL()), harbortest.Connect(r.t, r.server))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(client.Close)
	r.client, r.job.Client = client, client
}

func TestWithNoClientOneWorkspaceFailsOnlyItsOwnItems(t *testing.T) {
	for name, tc := range map[string]struct {
		fault    fake.Fault
		tryLater bool
	}{
		"a rejected key":  {fake.Fault{Path: "/v1/token", Status: 401}, false},
		"a locked key":    {fake.Fault{Path: "/v1/token", Status: 423, Body: `{"error":"api_key_locked"}`}, true},
		"a missing scope": {fake.Fault{Status: 403, Body: `{"error":"insufficient_scope"}`, Times: 30}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				refused, server := harbortest.LinkHarbor(t)
				server.Inject(tc.fault)
				report, err := bulk.Run(t.Context(), upTo(50), bulk.Job[int]{Describe: r.job.Describe, Workers: 1, Do: func(ctx context.Context, n int) error {
					if n <= 30 {
						return refused.Do(ctx, http.MethodGet, "/v1/pages", nil, nil)
					}
					return r.create(ctx, n)
				}})
				if report.Counts != (bulk.Counts{Done: 20, Failed: 30}) || !errors.Is(err, bulk.ErrIncomplete) || errors.Is(err, bulk.ErrTryLater) != tc.tryLater {
					t.Errorf("got %v: %v", report, err)
				}
			})
		})
	}
}

func TestAJournalOutlivesARotation(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.useKeyFunc(func(context.Context) (string, string, error) { return fake.KeyID, fake.KeySecret, nil })
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.server.RevokeKey(fake.KeyID)
		r.server.AddKey("new", "new-secret")
		r.useKeyFunc(func(context.Context) (string, string, error) { return "new", "new-secret", nil })
		r.run(3, bulk.Counts{Skipped: 2, Done: 1}, nil)
	})
}

func TestAJobWaitsForItsKeyFunction(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		var up atomic.Bool
		r.useKeyFunc(func(context.Context) (string, string, error) {
			if !up.Load() {
				return "", "", errBroken
			}
			return fake.KeyID, fake.KeySecret, nil
		})
		r.run(10, bulk.Counts{}, bulk.ErrTryLater)
		time.AfterFunc(10*time.Minute, func() { up.Store(true) })
		r.run(10, bulk.Counts{Done: 10}, nil)
	})
}
