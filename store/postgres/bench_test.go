package postgres_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
)

// inEachPlace runs a benchmark with no State, and with one in a PostgreSQL that is 5 ms away and waits for its disk.
func inEachPlace(b *testing.B, measure func(b *testing.B, newState func() bulk.State)) {
	b.Run("files", func(b *testing.B) { measure(b, func() bulk.State { return nil }) })
	b.Run("PostgreSQL", func(b *testing.B) {
		server := pgtest.Start(b, "fsync=on")
		relay := server.Relay(b, 5*time.Millisecond)
		measure(b, func() bulk.State { return open(b, relay.Via(server.Schema(b))) })
	})
}

// BenchmarkJobBudget reports how much of two minutes' budget a job uses on 4 workers, in real
// time, with a round trip of 40-120 ms to the service. The job goes on into a third minute.
func BenchmarkJobBudget(b *testing.B) {
	const limit, minutes = 600, 2
	inEachPlace(b, func(b *testing.B, newState func() bulk.State) {
		for b.Loop() {
			service := fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: limit})
			service.Collection("/records")
			began := time.Now()
			service.SetSkew(began.Truncate(time.Minute).Sub(began)) // A minute has just begun.
			var inTime atomic.Int32
			counting := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/records" && time.Since(began) < minutes*time.Minute {
					inTime.Add(1)
				}
				service.ServeHTTP(w, r)
			})
			network := load.Delay(memnet.Direct(counting), 40*time.Millisecond, 120*time.Millisecond, 1)
			lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret,
				harborkit.WithBaseURL(load.BaseURL), harborkit.WithHTTPClient(&http.Client{Transport: network}))
			must(b, err)

			items := make([]int, minutes*limit+100)
			for i := range items {
				items[i] = i
			}
			_, err = bulk.Run(b.Context(), bulk.Values(items), bulk.Job[int]{
				Client: lh, State: newState(), Journal: filepath.Join(b.TempDir(), "job"), Total: len(items),
				Describe: func(n int) bulk.Item { return bulk.Item{Key: strconv.Itoa(n)} },
				Do: func(ctx context.Context, n int) error {
					return lh.Do(ctx, http.MethodPost, "/records", map[string]int{"n": n}, nil)
				},
			})
			must(b, err)
			b.ReportMetric(100*float64(inTime.Load())/(minutes*limit), "%-of-budget")
			b.ReportMetric(float64(service.Stats().RateLimited), "429s")
		}
	})
}
