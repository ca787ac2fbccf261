package sheet_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk/sheet"
)

// Each file was made by a spreadsheet library or a script, and is easy to misread.
func TestAFileIsReadAsItsAuthorSawIt(t *testing.T) {
	for name, want := range map[string][]string{
		"own-date-format.xlsx":    {`{"expires":"2026-12-31","slug":"shop","zip":"01234"}`},
		"no-cell-references.xlsx": {`{"price":"9","slug":"x","stock":"50"}`},
		"escaped-emoji.xlsx":      {`{"slug":"shop","title":"Shop 😀 now"}`},
		"chart-first.xlsx":        {`{"n":"1","slug":"shop"}`},
		"local-booleans.csv":      {`{"enabled":true,"slug":"shop"}`, `{"enabled":false,"slug":"blog"}`},
		"dates.csv":               {`{"slug":"shop","starts":"2027-01-31"}`, `{"slug":"blog","starts":"2027-02-01"}`},
	} {
		withRig(t, name, func(r *rig) { r.sync(fixture(r.T, name), "POST /links "+strings.Join(want, "\nPOST /links ")) })
	}
}

func TestAFileThatCannotBeReadAsItsAuthorSawItIsRefused(t *testing.T) {
	for name, want := range map[string][]string{
		"uncalculated-zero.xlsx": {`row 2, column "url": its formula has no saved result`, `row 2, column "price": its formula`},
		"uncalculated-text.xlsx": {`row 2, column "url": its formula has no saved result`},
		"hyperlink.xlsx":         {`row 2, column "url": "Our shop": the cell is a link: end the header in :url to send its address, or in :text`},
		"two-sheets.xlsx":        {`the sheets "Archive", "Current" each have the key column "slug": choose one with Options.Sheet`},
		"error-values.csv":       {`row 2, column "title": "#N/A": it is a spreadsheet's error value`, `row 2, column "url": "#ADR!"`},
		"total-row.csv":          {`row 5, column "slug": "Razem" looks like a total`},
		"windows-1250.csv":       {`line 2 is not UTF-8: it reads "shop;Świąteczna łąka" in windows-1250, and "shop;Œwi¹teczna ³¹ka" in windows-1252`},
	} {
		withRig(t, name, func(r *rig) {
			r.refuses(fixture(r.T, name), want...)
			if _, err := r.tryPlan(fixture(r.T, name)); strings.Count(err.Error(), "\n")+1 != len(want) {
				r.Errorf("more is refused:\n%v", err)
			}
		})
	}
}

// far-border.xlsx has a bordered empty cell in the last column of each of 300 rows.
func TestFormattingTakesNoMemory(t *testing.T) {
	file := fixture(t, "far-border.xlsx")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	table, err := sheet.Read(strings.NewReader(file), sheet.Options{Path: "/links", Key: "slug"})
	runtime.ReadMemStats(&after)
	must(t, err)
	if allocated := after.TotalAlloc - before.TotalAlloc; table.Len() != 300 || allocated > 16<<20 {
		t.Errorf("%d rows took %d bytes", table.Len(), allocated)
	}
}
