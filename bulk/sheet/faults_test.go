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

// flaky spoils one response in a hundred: a 5xx or none at all, before or after the write.
func flaky(server *fake.LinkHarbor, seed uint64) (_ http.Handler, spoiled *int) {
	var mu sync.Mutex
	random, spoiled := rand.New(rand.NewPCG(seed, 0)), new(int)
	faults := []fake.Fault{{Status: 503}, {Drop: true}, {At: fake.AfterWrite, Status: 502}, {At: fake.AfterWrite, Drop: true}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if random.IntN(100) == 0 {
			*spoiled++
			server.Inject(faults[random.IntN(len(faults))])
		}
		mu.Unlock()
		server.ServeHTTP(w, r)
	}), spoiled
}

// The server starts with 1,000 of the 5,000 rows right, 1,000 out of date, and 500 records to delete.
func TestASyncThroughFaultsEndsExactInOneRun(t *testing.T) {
	for name, c := range map[string]struct {
		style  fake.PageStyle
		paging harborkit.Paging
	}{
		"cursor": {fake.PageByCursor, harborkit.ByCursor("next_cursor", "cursor")},
		"page":   {fake.PageByNumber, harborkit.ByPage("page")},
		"offset": {fake.PageByOffset, harborkit.ByOffset("offset")},
	} {
		withRig(t, name, func(r *rig) {
			handler, spoiled := flaky(r.server, uint64(c.style))
			r.client = harbortest.LinkHarborFor(r, handler)
			r.links.Paginate(200, c.style)
			r.opts.Paging, r.opts.Workers, r.opts.Delete, r.opts.MaxDeletes = c.paging, 4, true, 500
			var want []string
			for n := range 5000 {
				want = append(want, fmt.Sprintf("k%04d,%d", n, n))
				switch {
				case n%5 < 2:
					r.seed(r.links, fmt.Sprintf(`{"slug":"k%04d","n":%d}`, n, n+n%5))
				case n%10 == 2:
					r.seed(r.links, fmt.Sprintf(`{"slug":"extra%d"}`, n))
				}
			}

			r.opts.Base, r.opts.Overwrite = filepath.Join(r.TempDir(), "base"), true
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
			if slices.Sort(got); !slices.Equal(got, want) || *spoiled < 25 {
				r.Errorf("after %d faults the server has %d records, which should be the file's %d", *spoiled, len(got), len(want))
			}
		})
	}
}
