package sheet_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/harborkit/harborkit/bulk/sheet"
)

// workbook returns one with a key in A2 and the column "v" beside it, which edit fills.
func workbook(t *testing.T, edit func(*excelize.File) error) string {
	t.Helper()
	f := excelize.NewFile()
	must(t, f.SetSheetRow("Sheet1", "A1", &[]string{"slug", "v"}))
	must(t, f.SetCellStr("Sheet1", "A2", "x"))
	must(t, edit(f))
	data, err := f.WriteToBuffer()
	must(t, err)
	return data.String()
}

// rewritten returns a workbook with a replacement made in the XML of its sheet.
func rewritten(t *testing.T, file, from, to string) string {
	t.Helper()
	archive, err := zip.NewReader(strings.NewReader(file), int64(len(file)))
	must(t, err)
	var out strings.Builder
	w := zip.NewWriter(&out)
	for _, part := range archive.File {
		src, err := part.Open()
		must(t, err)
		text, err := io.ReadAll(src)
		must(t, err)
		dst, err := w.Create(part.Name)
		must(t, err)
		if strings.HasSuffix(part.Name, "sheet1.xml") {
			text = []byte(strings.Replace(string(text), from, to, 1))
		}
		_, err = dst.Write(text)
		must(t, err)
	}
	must(t, w.Close())
	return out.String()
}

func TestAWorkbooksNumbersAndDatesBecomeText(t *testing.T) {
	custom := func(code string) excelize.Style { return excelize.Style{CustomNumFmt: &code} }
	for _, c := range []struct {
		stored   string
		style    excelize.Style
		date1904 bool
		want     string
	}{
		{stored: "12345678901234567891", want: "12345678901234567891"},
		{stored: "1.23456789012345E+17", want: "123456789012345000"},
		{stored: "9.9000000000000004", want: "9.9"},
		{stored: "0.30000000000000004", want: "0.3"},
		{stored: "0.1234567890123456", want: "0.1234567890123456"},
		{stored: "3.14159", style: custom(`[Red]0.0" days"`), want: "3.14159"},
		{stored: "7", style: custom("000"), want: "007"},
		{stored: "45366", style: excelize.Style{NumFmt: 14}, want: "2024-03-15"},
		{stored: "43904", style: excelize.Style{NumFmt: 14}, date1904: true, want: "2024-03-15"},
		{stored: "45366", style: custom(`[$-407]mmmm\ yy;@`), want: "2024-03-15"},
		{stored: "45366.5", style: excelize.Style{NumFmt: 14}, want: "2024-03-15T12:00:00"},
		{stored: "45366", style: excelize.Style{NumFmt: 22}, want: "2024-03-15T00:00:00"},
		{stored: "0.604166666666667", style: custom("h:mm AM/PM"), want: "14:30:00"},
		{stored: "1.5", style: custom("[h]:mm"), want: "PT129600S"},
	} {
		file := workbook(t, func(f *excelize.File) error {
			style, err := f.NewStyle(&c.style)
			must(t, err)
			must(t, f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &c.date1904}))
			must(t, f.SetCellInt("Sheet1", "B2", 42))
			return f.SetCellStyle("Sheet1", "B2", "B2", style)
		})
		withRig(t, c.want, func(r *rig) {
			r.sync(rewritten(t, file, "<v>42<", "<v>"+c.stored+"<"), `POST /links {"slug":"x","v":"`+c.want+`"}`)
		})
	}
}

func TestAWorkbookThatWouldLoseDataIsRefused(t *testing.T) {
	file := workbook(t, func(f *excelize.File) error { return f.SetCellInt("Sheet1", "B2", 42) })
	withRig(t, "cells", func(r *rig) {
		r.refuses(rewritten(t, file, "><v>42<", ` t="e"><v>#N/A<`), `row 2, column "v"`, "#N/A")
		r.refuses(rewritten(t, file, "<v>42</v>", "<f>6*7</f>"), `row 2, column "v"`, "no saved result")
	})
	withRig(t, "damage", func(r *rig) {
		r.refuses(rewritten(t, file, `<row r="2"`, `<<row r="2"`), "damaged")
		r.refuses(file[:len(file)/2], "damaged")
	})
	withRig(t, "size", func(r *rig) {
		var big strings.Builder
		w := zip.NewWriter(&big)
		for _, name := range []string{"a", "b"} {
			_, err := w.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: 513 << 20})
			must(r, err)
		}
		must(r, w.Close())
		r.refuses(big.String(), "1 GiB")
	})
}

func TestAMergedCellStandsInEachOfItsRows(t *testing.T) {
	file := workbook(t, func(f *excelize.File) error {
		return errors.Join(f.SetCellStr("Sheet1", "C1", "w"), f.SetCellInt("Sheet1", "B2", 42), f.MergeCell("Sheet1", "B2", "C4"),
			f.SetSheetCol("Sheet1", "A3", &[]string{"y", "", "z"}), f.MergeCell("Sheet1", "A3", "A4"), f.SetCellStr("Sheet1", "D1", "last"))
	})
	withRig(t, "merged", func(r *rig) {
		r.sync(rewritten(t, file, "<v>42<", "<f>6*7</f><v>42<"),
			`POST /links {"slug":"x","v":"42"}`, `POST /links {"slug":"y","v":"42"}`, `POST /links {"slug":"z"}`)
	})
}

func TestASheetCanBeNamed(t *testing.T) {
	withRig(t, "named", func(r *rig) {
		r.opts.Sheet = "other"
		r.sync(libreOffice(t), `POST /links {"slug":"elsewhere"}`)
		r.opts.Sheet = "Third"
		r.refuses(libreOffice(t), `no sheet "Third", only "Links", "Other"`)
	})
	withRig(t, "an empty first sheet is not an empty table", func(r *rig) {
		r.refuses(workbook(t, func(f *excelize.File) error {
			_, err := f.NewSheet("Empty")
			must(t, err)
			return f.MoveSheet("Empty", "Sheet1")
		}), `in the sheet "Empty"`, "Options.Sheet")
	})
}

func export(records ...string) (string, error) {
	var values []json.RawMessage
	for _, record := range records {
		values = append(values, json.RawMessage(record))
	}
	var file strings.Builder
	err := sheet.WriteWorkbook(&file, values)
	return file.String(), err
}

func TestAWrittenWorkbookHasTypedHeadersAndNoFormulas(t *testing.T) {
	file, err := export(`{"slug":"=1+1","zip":"007","n":1.5,"ok":true,"tags":["é"],"mixed":1,"none":null}`,
		`{"slug":"b","n":12345678901234567890,"mixed":"1","a:bool":"x"}`)
	must(t, err)
	f, err := excelize.OpenReader(strings.NewReader(file))
	must(t, err)
	rows, err := f.GetRows("Sheet1")
	must(t, err)
	const want = `[[slug zip n:number ok:bool tags:json mixed:json none a:bool:json] [=1+1 007 1.5 TRUE ["é"] 1] [b  12345678901234567890   "1"  "x"]]`
	if got := fmt.Sprint(rows); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for cell, isText := range map[string]bool{"A2": true, "B2": true, "C2": false, "C3": true} {
		if got, _ := f.GetCellType("Sheet1", cell); (got == excelize.CellTypeInlineString) != isText {
			t.Errorf("%s has the type %d", cell, got)
		}
	}
}

func TestAValueThatNoCellCanHoldIsAnError(t *testing.T) {
	for record, want := range map[string]string{
		`{"a":"` + strings.Repeat("😀", 16384) + `"}`: `record 1, field "a"`,
		`{" a":1}`: `no header can name the field " a"`,
		`7`:        "record 1: it must be a JSON object",
	} {
		if file, err := export(record); file != "" || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %d bytes and %v, want %s", len(file), err, want)
		}
	}
}

func TestAWrittenWorkbookReadsBackAsItsRecords(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", " ", "\r", "\n", "\t", "\x01", "\uffff", "=", "'", "&", "<", `"`, `\`, "_x0041", "_x005F", "_", "é", "😀", "007", "TRUE"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(parts []string) string {
		data, _ := json.Marshal(strings.Join(parts, ""))
		return string(data)
	})
	number := rapid.StringMatching(`-?(0|[1-9]\d{0,20})(\.\d{1,18})?(e-?\d{1,3})?`)
	other := rapid.SampledFrom([]string{"null", "true", "false", `{"b":[1.0,null],"a":{}}`})
	withRig(t, "nothing", func(r *rig) {
		file, err := export()
		must(r, err)
		r.sync(file)
	})
	withRig(t, "a full cell", func(r *rig) {
		record := `{"slug":"a","v":"` + strings.Repeat(`\"`, 32767) + `"}`
		file, err := export(record)
		must(r, err)
		r.sync(file, "POST /links "+record)
	})
	for seed := range 60 {
		withRig(t, fmt.Sprint("seed ", seed), func(r *rig) {
			var records []string
			for i := range 3 {
				n := seed*3 + i
				records = append(records, fmt.Sprintf(`{"id":%d,"slug":"k%d","t":%s,"n":%s,"m":%s}`,
					i, i, text.Example(n), number.Example(n), rapid.OneOf(text, number, other).Example(n)))
			}
			r.seed(r.links, records...)
			file, err := export(records...)
			must(r, err)
			r.opts.ClearEmpty, r.opts.Delete, r.opts.MaxDeletes = true, true, 3
			r.sync(file)
		})
	}
}
