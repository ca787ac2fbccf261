package fake_test

import (
	"math"
	"net/http"
	"runtime"
	"testing"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// Each round is an exchange and a call. With a bounded log, the heap that is
// still in use afterwards does not depend on the number of rounds.
func BenchmarkLinkHarbor(b *testing.B) {
	lh := fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: math.MaxInt, TokenLimit: math.MaxInt, LogSize: 100})
	c := &caller{nil, &http.Client{Transport: memnet.Direct(lh)}, "http://fake.test", http.Header{}}
	for b.Loop() {
		r, _ := c.try(b.Context(), "POST /v1/token", `{"key_id":"`+fake.KeyID+`","key_secret":"`+fake.KeySecret+`"}`)
		c.header.Set("Authorization", "Bearer "+r.field("token"))
		if r, err := c.try(b.Context(), pages, ""); r.status != http.StatusOK {
			b.Fatal(r.status, err)
		}
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	runtime.KeepAlive(lh)
	b.ReportMetric(float64(memory.HeapAlloc>>10), "KiB-live")
}
