package sheet_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
)

// A shelf is a client that responds to each GET at once, with the next of its pages.
type shelf struct{ pages [][]byte }

func (s *shelf) Do(_ context.Context, _, _ string, _, out any, _ ...harborkit.CallOption) error {
	page := []byte(`{"items":[]}`)
	if len(s.pages) > 0 {
		page, s.pages = s.pages[0], s.pages[1:]
	}
	return json.Unmarshal(page, out)
}

func (*shelf) BaseURL() string  { return "https://linkharbor.invalid" }
func (*shelf) Identity() string { return "shelf" }
func (*shelf) AwaitPermit(ctx context.Context) (context.Context, func(), error) {
	return ctx, func() {}, nil
}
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

// asWorkbook returns a CSV file's cells as a spreadsheet saves them, with each text once in a
// shared table. It streams, so as to add nothing to the peak of memory.
func asWorkbook(b *testing.B, file []byte) []byte {
	b.Helper()
	frame := book{tabs: []tab{{rows: "ROWS"}}, strings: "TEXTS"}.String()
	parts, err := zip.NewReader(strings.NewReader(frame), int64(len(frame)))
	must(b, err)
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, part := range parts.File {
		text, err := fs.ReadFile(parts, part.Name)
		must(b, err)
		dst, err := w.Create(part.Name)
		must(b, err)
		if before, after, ok := strings.Cut(string(text), "ROWS"); ok {
			fmt.Fprint(dst, before)
			writeCells(b, file, dst, io.Discard)
			fmt.Fprint(dst, after)
		} else if before, after, ok := strings.Cut(string(text), "TEXTS"); ok {
			fmt.Fprint(dst, before)
			writeCells(b, file, io.Discard, dst)
			fmt.Fprint(dst, after)
		} else {
			fmt.Fprintf(dst, "%s", text)
		}
	}
	must(b, w.Close())
	return out.Bytes()
}

func writeCells(b *testing.B, file []byte, rows, texts io.Writer) {
	b.Helper()
	const firstNumber, boolean = 7, 9
	index := map[string]int{}
	for r, n := csv.NewReader(bytes.NewReader(file)), 1; ; n++ {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		must(b, err)
		fmt.Fprintf(rows, `<row r="%d" spans="1:10">`, n)
		for i, value := range cells {
			typ := "n"
			if n > 1 && i == boolean {
				typ, value = "b", "1"
			} else if n == 1 || i < firstNumber {
				if _, known := index[value]; !known {
					index[value] = len(index)
					fmt.Fprintf(texts, "<si><t>%s</t></si>", value)
				}
				typ, value = "s", strconv.Itoa(index[value])
			}
			fmt.Fprintf(rows, `<c r="%c%d" s="0" t="%s"><v>%s</v></c>`, 'A'+i, n, typ, value)
		}
		fmt.Fprint(rows, "</row>")
	}
}

// baseOf returns the name of the base that an export of a listing has.
func baseOf(b *testing.B, pages [][]byte) string {
	b.Helper()
	var records []json.RawMessage
	for _, data := range pages {
		var page struct{ Items []json.RawMessage }
		must(b, json.Unmarshal(data, &page))
		records = append(records, page.Items...)
	}
	export := sheet.Export{File: filepath.Join(b.TempDir(), "links.jsonl"), Path: "/links"}
	must(b, export.Save(new(shelf), records))
	runtime.GC()
	return export.File + ".base"
}

// BenchmarkPlan reads a file and its base, plans, and prints the plan. Its memory is all that the
// process has ever taken from the system, the inputs included, so run one case at a time.
func BenchmarkPlan(b *testing.B) {
	for _, c := range []struct {
		name        string
		rows, every int
	}{{"small", 10_000, 10}, {"large", 100_000, 10}, {"workbook", 100_000, 10}, {"changed", 100_000, 1}, {"first", 100_000, 1}} {
		b.Run(c.name, func(b *testing.B) {
			file, pages := catalogue(c.rows, c.every)
			if c.name == "workbook" {
				file = asWorkbook(b, file)
			}
			if c.name == "first" {
				pages = nil
			}
			opts := sheet.Options{Path: "/links", Key: "slug", Paging: harborkit.ByPage("page"), DryRun: true, Base: baseOf(b, pages)}
			for b.Loop() {
				table, err := sheet.Read(bytes.NewReader(file), opts)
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
