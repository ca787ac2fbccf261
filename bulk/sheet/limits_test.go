package sheet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk/sheet"
)

const mebibyte = 1 << 20

// numbered repeats a format, with a number of its own each time.
func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func withPart(name, text string) string {
	return book{tabs: oneCell("v", "1", ""), edit: func(parts map[string]string) { parts[name] = text }}.String()
}

func withCell(cell string) string { return book{tabs: oneCell("v", cell, "")}.String() }

func withSheets(n int) string {
	return book{tabs: append(oneCell("v", "1", ""), make([]tab, n-1)...)}.String()
}

// The limits that take millions of cells to reach are in BenchmarkOversized.
func TestAFilePastALimitIsRefused(t *testing.T) {
	const (
		cellLimit, textLimit, rowLimit = "limit of 1 MiB", "128 MiB of text", "limit of 4 MiB"
		rows, columns, depth           = "1,048,576 rows", "16,384 columns", "limit of 64 levels"
		area                           = "20 million cells"
	)
	full := strings.Repeat("A", mebibyte)
	header := rowXML("slug", "v")
	keys := numbered(rowXML("<c><v>%d</v></c>"), 200)
	for name, c := range map[string]struct{ file, where, want string }{
		"a cell of CSV":        {"slug,v\na,A" + full, "row 2, column B", cellLimit},
		"a row of CSV":         {"slug\na\n" + strings.Repeat(full+",", 5), "row 3", rowLimit},
		"a header of commas":   {"slug" + strings.Repeat(",", 100_000) + "\na", "row 1", columns},
		"a row of commas":      {"slug\na" + strings.Repeat(",", 16_384), "row 2", columns},
		"blank lines":          {"slug\n" + strings.Repeat("\n", 5*mebibyte) + "a", "", rows},
		"blank lines above":    {strings.Repeat("\n", mebibyte) + "slug\na", "", rows},
		"a wide, empty table":  {"slug" + numbered(",c%d", 9_999) + numbered("\nk%d", 2_001), "", area},
		"a nested cell":        {"slug,v:json\na," + nested(65), `row 2, column "v"`, depth},
		"a field of JSON":      {`{"slug":"a","v":"` + full + `"}`, "row 1", cellLimit},
		"a row of JSON":        {`{"slug":"a"` + numbered(`,"v%d":"`+full[9:]+`"`, 5) + "}", "row 1", rowLimit},
		"fields of JSON":       {`{"slug":"a"` + numbered(`,"v%d":1`, 16_384) + "}", "row 1", columns},
		"scattered fields":     {numbered(`{"slug":%d,"v%[1]d":1}`, 4_500), "", area},
		"nested JSON":          {`{"slug":"a","v":` + nested(65) + "}", `row 1, column "v"`, depth},
		"a workbook's cell":    {withCell("A" + full), "row 2", cellLimit},
		"a cell of many runs":  {withCell(`<c t="inlineStr"><is>` + strings.Repeat("<t>"+full+"</t>", 9) + "</is></c>"), "row 2", cellLimit},
		"a cell of many parts": {withCell("<c><v>" + strings.Repeat(full+"<!---->", 9) + "</v></c>"), "row 2", cellLimit},
		"an endless tag":       {withCell(`<c s="` + strings.Repeat(full, 9) + `"/>`), "row 2", cellLimit},
		"a shared string":      {withPart("xl/Strings.xml", "<sst><si><t>A"+full+"</t></si></sst>"), "", cellLimit},
		"its copies": {book{strings: "<si><t>" + full + "</t></si>",
			tabs: []tab{{rows: header + numbered(rowXML("k%d", `<c t="s"><v>0</v></c>`), 200)}}}.String(), "row 129", textLimit},
		"a merged cell's copies": {book{tabs: []tab{{rows: header + rowXML("a", full) + keys, after: `<mergeCell ref="B2:B999"/>`}}}.String(), "", textLimit},
		"a link's copies":        {book{tabs: []tab{{rows: header + keys, after: `<hyperlink ref="A2:A999" location="` + full[9:] + `"/>`}}}.String(), "", textLimit},
		"a row too far down":     {book{tabs: []tab{{rows: header + `<row r="1048577"/>`}}}.String(), "", rows},
		"a cell too far right":   {withCell(`<c r="XFE2"><v>1</v></c>`), "row 2", columns},
		"nested styles":          {withPart("xl/styles.xml", "<styleSheet>"+strings.Repeat("<a>", 64)), "", depth},
		"a nested sheet":         {withCell("<c>" + strings.Repeat("<a>", 64)), "", depth},
		"a number format":        {book{tabs: oneCell("v", "1", ""), format: strings.Repeat("0", 1025)}.String(), "", "limit of 1,024 bytes"},
		"sheets":                 {withSheets(1001), "", "1,000 sheets"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := sheet.Read(strings.NewReader(c.file), sheet.Options{Path: "/links", Key: "slug"})
			if !errors.Is(err, sheet.ErrInvalid) {
				t.Fatalf("got %v, want ErrInvalid", err)
			}
			text := err.Error()
			if !strings.Contains(text, c.want) || !strings.HasPrefix(text, c.where) || strings.Contains(text, "damaged") || strings.Contains(text, "\n") {
				t.Errorf("got %.500s\nwant only %s: ... %s", text, c.where, c.want)
			}
		})
	}
}

func TestAFileAtALimitIsRead(t *testing.T) {
	for name, file := range map[string]string{
		"a cell of CSV":      "slug,v\na," + strings.Repeat("A", mebibyte),
		"an escaped cell":    withCell(strings.Repeat("&", mebibyte)),
		"commas in a cell":   "slug,v\na,\"" + strings.Repeat(",", 100_000) + `"`,
		"the last column":    "slug\na" + strings.Repeat(",", 16_383),
		"the last row":       "slug" + strings.Repeat("\n", mebibyte-1) + "a\n\n",
		"a workbook's":       book{tabs: []tab{{rows: rowXML("slug") + rowXML(`<c r="A1048576"><v>1</v></c>`)}}}.String(),
		"nesting":            `{"slug":"a","v":` + nested(64) + "}",
		"brackets in a text": `{"slug":"a","v":["\"` + nested(100) + `"]}`,
		"sheets":             withSheets(1000),
	} {
		t.Run(name, func(t *testing.T) {
			if rows := read(t, file).Len(); rows != 1 {
				t.Errorf("got %d rows, want 1", rows)
			}
		})
	}
}

func TestAnExportThatASyncWouldRefuseIsNotWritten(t *testing.T) {
	for name, c := range map[string]struct {
		records, want string
		files         []string
	}{
		"nesting":  {`{"v":` + nested(65) + "}", "limit of 64 levels", []string{"a.xlsx", "a.jsonl"}},
		"fields":   {`{"id":1` + numbered(`,"v%d":1`, 16_384) + "}", "16,384 columns", []string{"a.xlsx", "a.jsonl"}},
		"the area": {numbered(`{"id":%d,"v%[1]d":1} `, 4_500), "20 million cells", []string{"a.xlsx", "a.jsonl"}},
		"a row":    {`{"id":1` + numbered(`,"v%d":"`+strings.Repeat("A", mebibyte-9)+`"`, 5) + "}", "limit of 4 MiB", []string{"a.jsonl"}},
		"a value":  {`{"v":"` + strings.Repeat("A", mebibyte) + `"}`, "limit of 1 MiB", []string{"a.jsonl"}},
	} {
		var records []json.RawMessage
		for text := range strings.FieldsSeq(c.records) {
			records = append(records, json.RawMessage(text))
		}
		for _, file := range c.files {
			withRig(t, name+" in "+file, func(r *rig) {
				export := sheet.Export{File: filepath.Join(r.TempDir(), file), Path: "/links"}
				r.holds(fmt.Sprint(export.Save(r.client, records)), c.want)
				if _, err := os.Stat(export.File); err == nil {
					r.Error("the file was written")
				}
			})
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAHugeFileIsNotReadToItsEnd(t *testing.T) {
	_, err := sheet.Read(io.MultiReader(strings.NewReader("slug\n"), endless{}), sheet.Options{Path: "/l", Key: "slug"})
	if !errors.Is(err, sheet.ErrInvalid) || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}
