package sheet_test

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk/sheet"
)

// An oversized file is a small one, in which each FILL stands for many copies of a piece.
type oversized struct {
	name, frame, piece string
	copies             int
}

// write streams the file, so as to add nothing to the peak of memory.
func (o oversized) write(b *testing.B, file io.Writer) {
	b.Helper()
	expand := func(w io.Writer, text string) {
		buffer := bufio.NewWriter(w)
		before, after, found := strings.Cut(text, "FILL")
		fmt.Fprint(buffer, before)
		for i := 0; found && i < o.copies; i++ {
			_, _ = buffer.WriteString(o.piece) // Flush returns the error.
		}
		fmt.Fprint(buffer, after)
		must(b, buffer.Flush())
	}
	parts, err := zip.NewReader(strings.NewReader(o.frame), int64(len(o.frame)))
	if err != nil { // It is a text file.
		expand(file, o.frame)
		return
	}
	archive := zip.NewWriter(file)
	for _, part := range parts.File {
		text, err := fs.ReadFile(parts, part.Name)
		must(b, err)
		w, err := archive.Create(part.Name)
		must(b, err)
		expand(w, string(text))
	}
	must(b, archive.Close())
}

// BenchmarkOversized times the refusal of a file that is past a limit. Its memory is all that
// the process has ever taken from the system, so run one case at a time.
func BenchmarkOversized(b *testing.B) {
	const million = 1_000_000
	header := rowXML("slug", "a", "b", "c", "d", "e", "f", "g", "h", "i")
	inSheet := func(rows, after string) string {
		return book{tabs: []tab{{rows: header + rows, after: after}}}.String()
	}
	var emptySheets []tab
	for range 150 {
		emptySheets = append(emptySheets, tab{rows: "FILL"})
	}
	for _, file := range []oversized{
		{"commas", "slugFILL\na", ",", 100 * million},
		{"late-commas", "slug\naFILL", ",", 100 * million},
		{"rows", "slug,title\nFILL", "a,b\n", 25 * million},
		{"windows-rows", "slug,title\r\nFILL", "a,b\r\n", 25 * million},
		{"cells", "slug,a,b,c,d,e,f,g,h,i\nFILL", "1,1,1,1,1,1,1,1,1,1\n", 6 * million},
		{"json-rows", "FILL", `{"slug":1}` + "\n", 10 * million},
		{"json-cells", "FILL", `{"slug":1,"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1}` + "\n", million},
		{"json-nesting", `{"slug":FILL`, "[", 100 * million},
		{"xml-nesting", withPart("xl/styles.xml", "<styleSheet>FILL"), "<a>", 30 * million},
		{"cell", inSheet(rowXML("FILL"), ""), "AAAAAAAAAA", 60 * million},
		{"copies", book{strings: "<si><t>" + strings.Repeat("A", million) + "</t></si>", tabs: []tab{{rows: header + "FILL"}}}.String(), rowXML(`<c t="s"><v>0</v></c>`), 5000},
		{"sheets", book{before: "<sheets>FILL</sheets>", tabs: oneCell("v", "1", "")}.String(), `<sheet name="S" r:id="tab0"/>`, 5000},
		{"styles", withPart("xl/styles.xml", "<styleSheet><cellXfs>FILL"), `<xf numFmtId="0"/>`, 20 * million},
		{"merges", inSheet("", "FILL"), `<mergeCell ref="A1:B2"/>`, 20 * million},
		{"strings", withPart("xl/Strings.xml", "<sst>FILL"), "<si><t>a</t></si>", 20 * million},
		{"workbook-rows", inSheet("FILL", ""), rowXML("<c><v>1</v></c>"), 20 * million},
		{"workbook-cells", inSheet("FILL", ""), "<row>" + strings.Repeat("<c><v>1</v></c>", 10) + "</row>", million},
		{"empty-sheets", book{tabs: emptySheets}.String(), "<row/>", million},
	} {
		b.Run(file.name, func(b *testing.B) {
			f, err := os.Create(filepath.Join(b.TempDir(), "file"))
			must(b, err)
			file.write(b, f)
			for b.Loop() {
				_, err := f.Seek(0, io.SeekStart)
				must(b, err)
				_, err = sheet.Read(f, sheet.Options{Path: "/links", Key: "slug"})
				if !errors.Is(err, sheet.ErrInvalid) || !strings.Contains(err.Error(), "limit") && !strings.Contains(err.Error(), "max depth") {
					b.Fatalf("got %.300v", err)
				}
			}
			must(b, f.Close())
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.Sys)/(1<<20), "peak-MiB")
		})
	}
}
