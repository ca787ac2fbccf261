package bulk_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/harbortest"
)

func TestJobsAreBackgroundUnlessTheContextSaysOtherwise(t *testing.T) {
	jobs := map[string]func(context.Context, bulk.Client, func(context.Context, int) error) (bulk.Report, error){
		"Run": func(ctx context.Context, c bulk.Client, do func(context.Context, int) error) (bulk.Report, error) {
			return bulk.Run(ctx, upTo(3), bulk.Job[int]{Client: c, Describe: describe(bulk.Item{}), Do: do})
		},
		"Apply": func(ctx context.Context, c bulk.Client, do func(context.Context, int) error) (bulk.Report, error) {
			key := func(n int) string { return describe(bulk.Item{})(n).Key }
			plan, err := bulk.Sync(ctx, upTo(0), upTo(3), bulk.Syncer[int]{
				Client: c, Key: key, Equal: func(a, b int) bool { return a == b }, Create: do,
				Update: func(context.Context, int, int) error { return nil },
			})
			if err != nil {
				return bulk.Report{}, err
			}
			return plan.Apply(ctx)
		},
	}
	for name, job := range jobs {
		synctest.Test(t, func(t *testing.T) {
			client, _ := harbortest.LinkHarbor(t, harborkit.WithBackgroundLimit(2))
			for ctx, want := range map[context.Context]time.Duration{
				t.Context(): time.Minute,
				harborkit.ContextWithPriority(t.Context(), harborkit.Foreground): 0,
			} {
				began := time.Now()
				_, err := job(ctx, client, func(ctx context.Context, _ int) error { return client.Do(ctx, "GET", "/v1/pages", nil, nil) })
				if took := time.Since(began); err != nil || took != want {
					t.Errorf("%s took %v, want %v: %v", name, took, want, err)
				}
			}
		})
	}
}
