package sheet_test

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harborkit/harborkit/bulk/sheet"
)

func export(records ...string) (string, error) {
	var values []json.RawMessage
	for _, record := range records {
		values = append(values, json.RawMessage(record))
	}
	var file strings.Builder
	err := sheet.WriteWorkbook(&file, values)
	return file.String(), err
}

// exportedSheet returns the XML of the sheet that records are written as.
func exportedSheet(r *rig, records ...string) string {
	r.Helper()
	file, err := export(records...)
	must(r, err)
	archive, err := zip.NewReader(strings.NewReader(file), int64(len(file)))
	must(r, err)
	text, err := fs.ReadFile(archive, "xl/worksheets/sheet1.xml")
	must(r, err)
	return string(text)
}

func TestAWrittenWorkbookHasTypedHeadersAndNoFormulas(t *testing.T) {
	withRig(t, "cells", func(r *rig) {
		got := exportedSheet(r, `{"slug":"=1+1","zip":"007","n":1.5,"ok":true,"tags":["é"],"mixed":1,"none":null}`,
			`{"slug":"b","n":12345678901234567890,"mixed":"1","a:bool":"x","e":"#N/A"}`)
		texts := func(style int, placesAndTexts string) {
			for pair := range strings.FieldsSeq(placesAndTexts) {
				place, text, _ := strings.Cut(strings.ReplaceAll(pair, `"`, "&#34;"), "=")
				r.holds(got, fmt.Sprintf(`<c r="%s" s="%d" t="inlineStr"><is><t xml:space="preserve">%s</t>`, place, style, text))
			}
		}
		texts(2, "A1=slug B1=zip C1=n:number D1=ok:bool E1=tags:json F1=mixed:json G1=none H1=a:bool:text I1=e:text")
		texts(1, `A2==1+1 B2=007 E2=["é"] F2=1 A3=b C3=12345678901234567890 F3="1" H3=x I3=#N/A`)
		r.holds(got, `<c r="C2" s="0"><v>1.5</v>`, `<c r="D2" t="b"><v>1</v>`)
		r.same(fmt.Sprint(strings.Count(got, "<c ")), "20")
	})
}

func TestAWrittenWorkbookIsReadyToEdit(t *testing.T) {
	withRig(t, "the header stays in view, and the columns fit", func(r *rig) {
		r.holds(exportedSheet(r, `{"a":"`+strings.Repeat("é", 20)+`","a long header":1,"b":"x","c":"`+strings.Repeat("x", 500)+`"}`),
			`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>`,
			`max="1" width="23" style="1"`, `max="2" width="23" style="0"`, `max="3" width="10"`, `max="4" width="60"`)
	})
	withRig(t, "numbers are shown so that CSV keeps them", func(r *rig) {
		r.holds(exportedSheet(r, `{"a":9.9,"b":1.234,"c":123456789012,"d":52.22967561234}`),
			`s="0"><v>9.9<`, `s="4"><v>1.234<`, `s="3"><v>123456789012<`, `s="4"><v>52.22967561234<`)
	})
}

// LibreOffice Calc 7.4, in a Polish locale, opened the export of records.jsonl and saved it as each of these.
func TestAnExportThatLibreOfficeSavedSyncsWithNoWrite(t *testing.T) {
	for _, name := range []string{"records-pl.xlsx", "records-pl.csv"} {
		withRig(t, name, func(r *rig) {
			r.seed(r.links, strings.Split(strings.TrimSpace(fixture(r.T, "records.jsonl")), "\n")...)
			r.opts.ClearEmpty, r.opts.Delete, r.opts.MaxDeletes = true, true, 9
			r.holds(r.plan(fixture(r.T, name)).Summary(), "9 unchanged; 0 requests")
		})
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
	pieces := rapid.SampledFrom([]string{"a", " ", "\r", "\n", "\t", "\x01", "\uffff", "=", "'", "&", "<", `"`, `\`, "_x0041", "_x005F", "_", "é", "😀", "007", "TRUE", "#N/A"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(parts []string) string {
		data, _ := json.Marshal(strings.Join(parts, ""))
		return string(data)
	})
	number := rapid.StringMatching(`-?(0|[1-9]\d{0,20})(\.\d{1,18})?(e-?\d{1,3})?`)
	other := rapid.SampledFrom([]string{"null", "true", "false", `{"b":[1.0,null],"a":{}}`})
	withRig(t, "nothing", func(r *rig) {
		file, err := export()
		must(r, err)
		r.refuses(file, "the file is empty")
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
