package bulk_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

const gatewayPage = "<html><body>Please log in to use this network</body></html>"

func TestAGatewaysPageLeavesAWriteUnknown(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"whole":   {Status: 200, Body: gatewayPage},
		"cut off": {Status: 200, Body: gatewayPage, At: fake.MidAnswer, Drop: true},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				r.server.Inject(fault)
				r.run(3, bulk.Counts{Unknown: 1, Done: 2}, bulk.ErrIncomplete)
				r.run(3, bulk.Counts{Unknown: 1, Skipped: 2}, bulk.ErrIncomplete)
			})
		})
	}
}

func TestTroubleAtTheTokenRouteIsNotABadKey(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"a gateway's 403": {Path: "/v1/token", Status: 403, Body: gatewayPage},
		"an outage":       {Path: "/v1/token", Status: 503, Times: always},
	} {
		t.Run("a 401 and then "+name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.warmUp()
				r.server.RevokeTokens()
				r.server.Inject(fault)
				_, err := bulk.Run(t.Context(), upTo(3), r.job)
				if !errors.Is(err, bulk.ErrTryLater) || errors.Is(err, harborkit.ErrUnauthorized) {
					t.Errorf("got %v", err)
				}
				r.server.ClearFaults()
				time.Sleep(time.Minute)
				r.run(3, bulk.Counts{Done: 3}, nil)
			})
		})
	}
	t.Run("a gateway's 403 to an early refresh does not end the job", func(t *testing.T) {
		withRig(t, func(_ *testing.T, r *rig) {
			r.warmUp()
			time.Sleep(14 * time.Minute)
			r.server.Inject(fake.Fault{Path: "/v1/token", Status: 403, Body: gatewayPage})
			r.job.Workers = 1
			r.job.Do = func(ctx context.Context, n int) error {
				time.Sleep(time.Second)
				return r.create(ctx, n)
			}
			r.run(90, bulk.Counts{Done: 90}, nil)
		})
	})
}

func TestOnResultMayCallTheJobsClient(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const items = 700 // More than a minute's budget, so that calls queue.
		r.job.Journal = ""
		r.job.OnResult = func(int, bulk.Result) {
			if _, err := r.client.Pages.List(t.Context()); err != nil {
				t.Error(err)
			}
		}
		r.run(items, bulk.Counts{Done: items}, nil)
	})
}
