package sheet_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
)

// A shelf is a client that responds to each GET at once, with the next of its pages.
type shelf struct{ pages [][]byte }

func (s *shelf) Do(_ context.Context, _, _ string, _, out any, _ ...harborkit.CallOption) error {
	page := s.pages[0]
	s.pages = s.pages[1:]
	return json.Unmarshal(page, out)
}

func (*shelf) BaseURL() string                             { return "https://linkharbor.invalid" }
func (*shelf) Identity() string                            { return "shelf" }
func (*shelf) Estimate(context.Context, int) time.Duration { return 0 }

// catalogue returns a CSV file of 10 columns, and a listing of all its rows. The first of every so many differs.
func catalogue(rows, every int) (file []byte, pages [][]byte) {
	file = []byte("slug,title,url,note,zip,since,owner,price:number,rank:number,live:bool\n")
	var items []string
	for n := range rows {
		file = fmt.Appendf(file, "link-%d,Title of link %[1]d,https://example.com/%[1]d,\"A note, in brief\",%05[1]d,2024-03-15,Café,%[1]d.5,%[2]d,true\n", n, max(1, n%every))
		items = append(items, fmt.Sprintf(`{"id":%d,"slug":"link-%[1]d","title":"Title of link %[1]d","url":"https://example.com/%[1]d",`+
			`"note":"A note, in brief","zip":"%05[1]d","since":"2024-03-15","owner":"Caf\u00e9","price":%[1]d.50,"rank":%[2]d,"live":true}`, n, n%every))
		if len(items) == 100 {
			pages = append(pages, fmt.Appendf(nil, `{"items":[%s],"total":%d}`, strings.Join(items, ","), rows))
			items = nil
		}
	}
	return file, pages
}

// BenchmarkPlan reads a file, plans, and prints the plan. Its memory is all that the
// process has ever taken from the system, the inputs included, so run one case at a time.
func BenchmarkPlan(b *testing.B) {
	for _, c := range []struct {
		name        string
		rows, every int
	}{{"small", 10_000, 10}, {"large", 100_000, 10}, {"changed", 100_000, 1}, {"first", 100_000, 1}} {
		b.Run(c.name, func(b *testing.B) {
			file, pages := catalogue(c.rows, c.every)
			if c.name == "first" {
				pages = [][]byte{[]byte(`{"items":[]}`)}
			}
			for b.Loop() {
				table, err := sheet.Read(bytes.NewReader(file), sheet.Options{Path: "/links", Key: "slug", Paging: harborkit.ByPage("page")})
				must(b, err)
				plan, err := table.Plan(b.Context(), &shelf{pages})
				must(b, err)
				for change := range plan.Changes() {
					fmt.Fprintln(io.Discard, change)
				}
				if plan.Requests != c.rows/c.every {
					b.Fatal(plan.Summary())
				}
			}
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.Sys)/(1<<20), "peak-MiB")
		})
	}
}
