package store_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

var nowhere = kind{"none", func(testing.TB) place { return place{} }}

// BenchmarkCall times a whole call to a fake in memory whose limit is out of
// reach. A store's cost is its time less that of "none". With several clients,
// each has its own handle on the store, and the time is that between calls of any.
func BenchmarkCall(b *testing.B) {
	for _, k := range []kind{nowhere, inMemory, inFiles, inRedis} {
		for _, n := range []int{1, 8} {
			b.Run(fmt.Sprintf("store=%s/clients=%d", k.name, n), func(b *testing.B) {
				clients := connect(b, k.place(b), n)
				var made atomic.Int64
				var wg sync.WaitGroup
				b.ReportAllocs()
				b.ResetTimer()
				for _, lh := range clients {
					wg.Go(func() {
						for made.Add(1) <= int64(b.N) {
							if _, err := lh.Pages.List(b.Context()); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				wg.Wait()
			})
		}
	}
}

// connect returns n clients of one fake that have their token.
func connect(b *testing.B, p place, n int) (clients []*harborkit.LinkHarbor) {
	service := fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: 1 << 30, LogSize: -1})
	for range n {
		opts := []harborkit.Option{
			harborkit.WithHTTPClient(&http.Client{Transport: memnet.Direct(service)}),
			harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
				if e, ok := e.(harborkit.StoreEvent); ok {
					b.Errorf("the store was passed over, so this is not its cost: %v", e.Err)
				}
			}),
		}
		if store := p.store(b); store != nil {
			opts = append(opts, harborkit.WithStore(store))
		}
		lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, opts...)
		must(b, err)
		_, err = lh.Pages.List(b.Context())
		must(b, err)
		clients = append(clients, lh)
	}
	return clients
}
