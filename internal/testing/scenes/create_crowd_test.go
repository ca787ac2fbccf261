package scenes_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

// unreliable returns a transport to server, with a 20 ms round trip, on which 5% of the
// requests get a 5xx or no response: before the write, after it, or 10 s ahead of it.
func unreliable(server *fake.LinkHarbor) http.RoundTripper {
	faults := []fake.Fault{
		{Status: 500}, {Status: 502, Body: "<html>"}, {Drop: true}, {Status: 504, Late: 10 * time.Second},
		{At: fake.AfterWrite, Status: 500}, {At: fake.AfterWrite, Status: 502, Body: "<html>"}, {At: fake.AfterWrite, Drop: true},
	}
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	return load.Delay(memnet.Direct(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if random.IntN(20) == 0 {
			server.Inject(faults[random.IntN(len(faults))])
		}
		mu.Unlock()
		server.ServeHTTP(w, r)
	})), 20*time.Millisecond, 20*time.Millisecond, 0)
}

func TestTwoThousandCreatesThroughFaults(t *testing.T) {
	const creates, pageSize = 2000, 100
	for name, shifting := range map[string]bool{"by cursor": false, "by offset, newest first": true} {
		rig.Virtual(t, name, func(t *testing.T) {
			server, start := fake.NewLinkHarbor(fake.LinkHarborConfig{}), time.Now()
			stored, routes := server.Collection("/{kind}"), linkRoutes
			stored.Paginate(pageSize, fake.PageByCursor)
			routes.Paging = harborkit.ByCursor("next_cursor", "cursor")
			if shifting {
				routes.Paging = harborkit.ByOffset("offset")
				server.Handle("GET /links", rig.NewestFirst(stored, pageSize))
			}
			links := harborkit.NewCollection[link](rig.Connect(t, unreliable(server)), routes)

			var next atomic.Int32
			rig.Work(creates, 1, func() {
				want := link{Slug: fmt.Sprint("link-", next.Add(1))}
				if got, err := links.Create(t.Context(), want); err != nil || got.Slug != want.Slug {
					t.Errorf("creating %v: got %v, %v", want, got, err)
				}
			})
			took := time.Since(start)
			time.Sleep(time.Minute) // For any late write.
			expect.Equal(t, "records", len(stored.Records()), creates)
			expect.Equal(t, "429s", server.Stats().RateLimited, 0)

			sent := map[string]int{}
			for _, call := range server.Calls() {
				sent[call.Method+" "+call.Path]++
			}
			t.Logf("%d POSTs, and %d GETs to look, in %v", sent["POST /links"], sent["GET /links"], took.Round(time.Second))
			if sent["GET /links"] > creates/2 { // One listing for each failure would take 2,000.
				t.Errorf("%d GETs: the creates do not share their listings", sent["GET /links"])
			}
		})
	}
}
