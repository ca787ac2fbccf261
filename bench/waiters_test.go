package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// BenchmarkWaiters times the calls of a crowd that has queued for permits.
func BenchmarkWaiters(b *testing.B) {
	perCall := map[int]time.Duration{}
	for _, crowd := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(crowd), func(b *testing.B) {
			var total time.Duration
			for b.Loop() {
				total += drain(b, crowd)
			}
			perCall[crowd] = total / time.Duration(b.N*crowd)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(perCall[crowd]), "ns/call")
		})
	}
	small := perCall[1000].Seconds() * 1e6
	large := perCall[10_000].Seconds() * 1e6
	costTable = append(costTable, []string{
		"A call in memory with 10,000 goroutines waiting, against 1,000", "no growth",
		fmt.Sprintf("%.2fx (%.1f µs against %.1f µs)", large/small, large, small), "",
	})
}

// drain returns how long a crowd takes to make a call each. A new client lets
// only one go until it has a response, so holding that one up queues the rest.
func drain(b *testing.B, crowd int) time.Duration {
	open := make(chan struct{})
	held := memnet.Direct(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-open
		unlimited(w, r)
	}))
	lh, err := harborkit.NewLinkHarbor("id", "secret", harborkit.WithBaseURL(load.BaseURL), harborkit.WithHTTPClient(&http.Client{Transport: held}))
	check(b, err)

	var started, done sync.WaitGroup
	started.Add(crowd)
	for range crowd {
		done.Go(func() {
			started.Done()
			if err := lh.Do(b.Context(), http.MethodGet, "/v1/pages", nil, nil); err != nil {
				b.Error(err)
			}
		})
	}
	started.Wait()
	time.Sleep(5 * time.Millisecond) // For the last to join the queue.
	start := time.Now()
	close(open)
	done.Wait()
	return time.Since(start)
}
