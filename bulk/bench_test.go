package bulk_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/memnet"
)

// BenchmarkPeakHeap compares a job of 1,000,000 items with one of 100,000. Each
// item is a POST through a real client to a handler in memory, and the keys come
// in no order. "resumed" is a second run, which skips them all. It takes minutes,
// and far longer unless the temporary folder is in memory.
func BenchmarkPeakHeap(b *testing.B) {
	for _, kind := range []string{"plain", "journal"} {
		for _, workers := range []int{4, 32} {
			b.Run(fmt.Sprintf("%s/workers=%d", kind, workers), func(b *testing.B) {
				for b.Loop() {
					small, large := postJob(b, workers), postJob(b, workers)
					if kind == "journal" {
						small.Journal, large.Journal = journalPath(b), journalPath(b)
					}
					comparePeaks(b, "", small, large)
					if kind == "journal" {
						comparePeaks(b, "resumed-", small, large)
					}
				}
			})
		}
	}
}

func comparePeaks(b *testing.B, prefix string, smallJob, largeJob bulk.Job[int]) {
	small := peakHeap(func() { runAll(b, 100_000, smallJob) })
	large := peakHeap(func() { runAll(b, 1_000_000, largeJob) })
	for i, name := range []string{"heap", "live"} {
		b.ReportMetric(small[i]/(1<<20), prefix+name+"-MiB/100k")
		b.ReportMetric(large[i]/(1<<20), prefix+name+"-MiB/1M")
		b.ReportMetric(large[i]/small[i], prefix+name+"-ratio")
	}
}

func postJob(b *testing.B, workers int) bulk.Job[int] {
	accept := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	client, err := harborkit.NewClient(
		harborkit.Service{BaseURL: "https://bulk.invalid", Credential: harborkit.BearerKey("key")},
		harborkit.WithHTTPClient(&http.Client{Transport: memnet.Direct(accept)}))
	if err != nil {
		b.Fatal(err)
	}
	return bulk.Job[int]{
		Client:  client,
		Workers: workers,
		Describe: func(n int) bulk.Item {
			return bulk.Item{Key: fmt.Sprintf("%016x", uint64(n)*0x9e3779b97f4a7c15), Fingerprint: "v1"}
		},
		Do: func(ctx context.Context, n int) error {
			return client.Do(ctx, http.MethodPost, route, n, nil, harborkit.AtMostOnce())
		},
	}
}

func runAll(b *testing.B, n int, job bulk.Job[int]) {
	if report, err := bulk.Run(b.Context(), upTo(n), job); err != nil || report.Ended() != n {
		b.Fatal(report, err)
	}
}

// peakHeap returns the most bytes that objects took while f ran: all of them, and
// those that a collection found live. The first rises if the collector is kept
// waiting for a processor, so measure on an idle machine.
func peakHeap(f func()) (peaks [2]float64) {
	runtime.GC()
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
		for tick := time.Tick(time.Millisecond); ; {
			select {
			case <-tick:
				metrics.Read(samples)
				for i, s := range samples {
					peaks[i] = max(peaks[i], float64(s.Value.Uint64()))
				}
			case <-stop:
				return
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	f()
	return
}
