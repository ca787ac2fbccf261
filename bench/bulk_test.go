package bench

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// BenchmarkBulkHeap measures the peak heap of a job of 1,000,000 items.
func BenchmarkBulkHeap(b *testing.B) {
	for _, c := range []struct {
		name    string
		workers int
		journal bool
	}{{"no journal, 4 workers", 4, false}, {"a journal, 4 workers", 4, true}, {"a journal, 32 workers", 32, true}} {
		b.Run(c.name, func(b *testing.B) {
			var mib float64
			for b.Loop() {
				mib = peakHeap(func() { post(b, 1_000_000, c.workers, c.journal) }) / (1 << 20)
			}
			b.ReportMetric(mib, "peak-MiB")
			costTable = append(costTable, []string{
				"A job's heap at 1,000,000 items: " + c.name, "128 MiB",
				judged(fmt.Sprintf("%.0f MiB", mib), mib <= 128), "",
			})
		})
	}
}

// post runs a job of POSTs to a handler in memory, with keys that come in no order.
func post(b *testing.B, items, workers int, journal bool) {
	accept := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	client, err := harborkit.NewClient(
		harborkit.Service{BaseURL: load.BaseURL, Credential: harborkit.BearerKey("key")},
		harborkit.WithHTTPClient(&http.Client{Transport: memnet.Direct(accept)}))
	check(b, err)
	job := bulk.Job[int]{
		Client:  client,
		Workers: workers,
		Describe: func(n int) bulk.Item {
			return bulk.Item{Key: fmt.Sprintf("%016x", uint64(n)*0x9e3779b97f4a7c15), Fingerprint: "v1"}
		},
		Do: func(ctx context.Context, n int) error {
			return client.Do(ctx, http.MethodPost, "/records", n, nil)
		},
	}
	if journal {
		job.Journal = filepath.Join(b.TempDir(), "job.journal")
	}
	report, err := bulk.Run(b.Context(), func(yield func(int, error) bool) {
		for n := 0; n < items && yield(n, nil); {
			n++
		}
	}, job)
	if err != nil || report.Done != items {
		b.Fatal(report, err)
	}
}

// peakHeap returns the most bytes that objects, dead ones too, took while f ran. It
// rises if the collector is kept waiting for a processor, so measure on an idle machine.
func peakHeap(f func()) (peak float64) {
	runtime.GC()
	done := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for tick := time.Tick(time.Millisecond); ; {
			select {
			case <-tick:
				metrics.Read(sample)
				peak = max(peak, float64(sample[0].Value.Uint64()))
			case <-done:
				return
			}
		}
	}()
	defer func() { close(done); <-stopped }()
	f()
	return
}
