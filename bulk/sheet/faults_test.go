package sheet_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// flaky spoils one response in every so many: a 5xx or none at all, before or after the write.
func flaky(server *fake.LinkHarbor, seed uint64, every int) (_ http.Handler, spoiled *int) {
	var mu sync.Mutex
	random, spoiled := rand.New(rand.NewPCG(seed, 0)), new(int)
	faults := []fake.Fault{{Status: 503}, {Drop: true}, {At: fake.AfterWrite, Status: 502}, {At: fake.AfterWrite, Drop: true}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if random.IntN(every) == 0 {
			*spoiled++
			server.Inject(faults[random.IntN(len(faults))])
		}
		mu.Unlock()
		server.ServeHTTP(w, r)
	}), spoiled
}

// A faultScene is the size of a sync through faults. A smaller one has faults more often, so that it meets as many.
type faultScene struct{ rows, pageSize, faultEvery int }

func TestASyncThroughFaultsEndsExactInOneRun(t *testing.T) {
	syncThroughFaults(t, faultScene{rows: 400, pageSize: 40, faultEvery: 10})
}

// The server starts with a fifth of the rows right, a fifth out of date, and a tenth as many records to delete.
func syncThroughFaults(t *testing.T, size faultScene) {
	for name, c := range map[string]struct {
		style  fake.PageStyle
		paging harborkit.Paging
	}{
		"cursor": {fake.PageByCursor, harborkit.ByCursor("next_cursor", "cursor")},
		"page":   {fake.PageByNumber, harborkit.ByPage("page")},
		"offset": {fake.PageByOffset, harborkit.ByOffset("offset")},
	} {
		withRig(t, name, func(r *rig) {
			handler, spoiled := flaky(r.server, uint64(c.style), size.faultEvery)
			r.client = harbortest.LinkHarborFor(r, handler)
			r.links.Paginate(size.pageSize, c.style)
			r.opts.Paging = c.paging
			r.opts.Workers = 4
			r.opts.Delete = true
			r.opts.MaxDeletes = size.rows / 10
			var want []string
			for n := range size.rows {
				want = append(want, fmt.Sprintf("k%04d,%d", n, n))
				switch {
				case n%5 < 2:
					r.seed(r.links, fmt.Sprintf(`{"slug":"k%04d","n":%d}`, n, n+n%5))
				case n%10 == 2:
					r.seed(r.links, fmt.Sprintf(`{"slug":"extra%d"}`, n))
				}
			}

			r.opts.Base = filepath.Join(r.TempDir(), "base")
			r.opts.Overwrite = true
			_, err := r.plan("slug,n:number\n" + strings.Join(want, "\n")).Apply(r.Context())
			must(r, err)
			var got []string
			for _, data := range r.links.Records() {
				var record struct {
					Slug string
					N    int
				}
				must(r, json.Unmarshal(data, &record))
				got = append(got, fmt.Sprintf("%s,%d", record.Slug, record.N))
			}
			slices.Sort(got)
			if !slices.Equal(got, want) || *spoiled < 25 {
				r.Errorf("after %d faults the server has %d records, which should be the file's %d", *spoiled, len(got), len(want))
			}
		})
	}
}
