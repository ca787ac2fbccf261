package sheet_test

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/harborkit/harborkit/bulk/sheet"
)

func TestAWorkbooksNumbersAndDatesBecomeText(t *testing.T) {
	const from1904 = `<workbookPr date1904="true"/>`
	for _, c := range []struct{ stored, format, before, header, want string }{
		{stored: "12345678901234567891", want: `"12345678901234567891"`},
		{stored: "1.23456789012345E+17", want: `"123456789012345000"`},
		{stored: "9.9000000000000004", want: `"9.9"`},
		{stored: "0.30000000000000004", want: `"0.3"`},
		{stored: "0.1234567890123456", want: `"0.1234567890123456"`},
		{stored: "3.14159", format: `[Red]0.0" days"`, want: `"3.14159"`},
		{stored: "7", format: `0" kg"`, want: `"7"`},
		{stored: "7", format: "000", want: `"007"`},
		{stored: "12345", format: "000", want: `"12345"`},
		{stored: "1234", format: `00\-000`, want: `"01-234"`},
		{stored: "1234", format: "[Red]00000", want: `"01234"`},
		{stored: "7", format: `"SKU-"0`, want: `"SKU-7"`},
		{stored: "48123456789", format: `+00\ 000\ 000\ 000`, want: `"+48 123 456 789"`},
		{stored: "123456789", format: "###-###-###", want: `"123-456-789"`},
		{stored: "5551234", format: `[<=9999999]###\-####;\(###\)\ ###\-####`, want: `"555-1234"`},
		{stored: "2125551234", format: `[<=9999999]###\-####;\(###\)\ ###\-####`, want: `"(212) 555-1234"`},
		{stored: "1234567", format: `#\ ##0`, want: `"1234567"`},
		{stored: "12", format: `"SKU-"0000`, want: `"SKU-0012"`},
		{stored: "1234", format: `00\-000`, header: "v:number", want: "1234"},
		{stored: "45366", format: "14", want: `"2024-03-15"`},
		{stored: "45366", format: "14", header: "v:date", want: `"2024-03-15"`},
		{stored: "45366", header: "v:date", want: "it is not a date"},
		{stored: "43904", format: "14", before: from1904, want: `"2024-03-15"`},
		{stored: "45366", format: `[$-407]mmmm\ yy;@`, want: `"2024-03-15"`},
		{stored: "43904", format: "14", before: `<workbookPr date1904="True"/>`, want: `"2024-03-15"`},
		{stored: "45366.5", format: "14", want: `"2024-03-15T12:00:00"`},
		{stored: "45366", format: "22", want: `"2024-03-15T00:00:00"`},
		{stored: "0.604166666666667", format: "h:mm AM/PM", want: `"14:30:00"`},
		{stored: "1.5", format: "[h]:mm", want: `"PT129600S"`},
		{stored: "0", format: "14", want: "the number 0 shown as a date"},
		{stored: "0", format: "22", before: from1904, want: "the number 0 shown as a date"},
		{stored: "0.5", format: "14", want: "is shown as a date, but is none"},
		{stored: "0", format: "h:mm", want: `"00:00:00"`},
		{stored: "1", format: "14", want: `"1900-01-01"`},
		{stored: "-1", format: "14", want: "is shown as a date, but is none"},
		{stored: "1e300", format: "14", want: "is shown as a date, but is none"},
		{stored: "NaN", want: "is stored as a number, but is none"},
	} {
		withRig(t, c.want, func(r *rig) {
			tabs := oneCell(cmp.Or(c.header, "v"), `<c s="1"><v>`+c.stored+"</v></c>", "")
			r.gives(book{tabs: tabs, format: c.format, before: c.before}.String(), c.want)
		})
	}
	withRig(t, "a stored number has one reading", func(r *rig) {
		r.sync(book{tabs: []tab{{rows: rowXML("slug", "a:number", "b:number") + rowXML("x", "<c><v>1.234</v></c>", "9,90")}}}.String(),
			`POST /links {"a":1.234,"b":9.9,"slug":"x"}`)
	})
}

func TestEveryKindOfCellIsRead(t *testing.T) {
	const (
		escaped   = "_xD83D__xDE00_ _x005F_x0041_"
		runs      = `<r><t>` + escaped + `</t></r> <r><rPr><b/></rPr><t><![CDATA[<]]>b</t></r><rPh sb="0" eb="1"><t>guide</t></rPh>`
		onOpening = `<calcPr fullCalcOnLoad="1"/>`
		noResult  = "its formula has no saved result"
	)
	for _, c := range []struct{ cell, after, want string }{
		{`<c t="s"><v>1</v></c>`, "", `"😀 _x0041_\u003cb"`},
		{`<c t="inlineStr"><is>` + runs + `</is></c>`, "", `"😀 _x0041_\u003cb"`},
		{`<c t="str"><v>` + escaped + `</v></c>`, "", `"😀 _x0041_"`},
		{`<c t="b"><v>0</v></c>`, "", `"FALSE"`},
		{`<c t="d"><v>2024-03-15T00:00:00.000Z</v></c>`, "", `"2024-03-15"`},
		{`<c t="d"><v>1899-12-30T00:00:00</v></c>`, "", "the number 0 shown as a date"},
		{`<c t="e"><v>#N/A</v></c>`, "", "#N/A"},
		{`<c><f>1-1</f><v>0</v></c>`, "", `"0"`},
		{`<c><f>6*7</f><v>42</v></c>`, onOpening, `"42"`},
		{`<c><f>6*7</f><v>0</v></c>`, onOpening, noResult},
		{`<c t="str"><f>A2</f><v></v></c>`, onOpening, noResult},
		{`<c><f>6*7</f></c>`, "", noResult},
		{`<c><f>6*7</f><v/></c>`, "", noResult},
		{`<c t="str"><f>A2</f></c>`, "", noResult},
	} {
		withRig(t, c.cell, func(r *rig) {
			r.gives(book{tabs: oneCell("v", c.cell, ""), strings: "<si><t/></si><si>" + runs + "</si>", after: c.after}.String(), c.want)
		})
	}
	withRig(t, "a formula that gives no text", func(r *rig) {
		r.sync(book{tabs: oneCell("v", `<c t="str"><f>""</f><v></v></c>`, "")}.String(), `POST /links {"slug":"x"}`)
	})
	withRig(t, "a header with no result", func(r *rig) {
		r.refuses(book{tabs: oneCell(`<c><f>A1</f></c>`, "1", "")}.String(), "row 1, column B", noResult)
	})
}

func TestALinkGivesItsAddressOrItsLabelOnlyIfAsked(t *testing.T) {
	const (
		link, shop = `<hyperlinks><hyperlink ref="B1:B9" r:id="shop"/></hyperlinks>`, `"https://example.com/shop"`
		choose     = "end the header in :url to send its address, or in :text"
	)
	formula := func(f, result string) string { return `<c t="str"><f>` + f + `</f><v>` + result + `</v></c>` }
	spelled, worked := formula(`HYPERLINK("https://example.com/shop","Shop")`, "Shop"), formula(`HYPERLINK("https://example.com/"&amp;A2,"Shop")`, "Shop")
	for _, c := range []struct{ header, cell, after, want string }{
		{"v", "Shop", link, choose},
		{"v", "example.com", link, choose},
		{"v:text", "Shop", link, `"Shop"`},
		{"v:url", "Shop", link, shop},
		{"v:url", "Shop", strings.Replace(link, "/>", ` location="top"/>`, 1), `"https://example.com/shop#top"`},
		{"v", "https://example.com/edited", link, `"https://example.com/edited"`},
		{"v", "example.com/shop", link, `"example.com/shop"`},
		{"v:number", "<c><v>7</v></c>", link, "7"},
		{"v", spelled, "", choose},
		{"v:url", spelled, "", shop},
		{"v", worked, "", choose},
		{"v:url", worked, "", "does not hold this link's address"},
		{"v:url", formula(`HYPERLINK("https://example.com/"&amp;A2)`, "https://example.com/x"), "", `"https://example.com/x"`},
		{"v:url", "/shop", "", `"/shop"`},
		{"v:url", "Shop", "", "neither a link nor an address"},
	} {
		withRig(t, c.header+c.want, func(r *rig) { r.gives(book{tabs: oneCell(c.header, c.cell, c.after)}.String(), c.want) })
	}
	withRig(t, "a formula that was filled down", func(r *rig) {
		rows := rowXML("slug", "v") + rowXML("x", strings.Replace(worked, "<f>", `<f t="shared" ref="B2:B3" si="0">`, 1)) +
			rowXML("y", `<c t="str"><f t="shared" si="0"/><v>Shop</v></c>`)
		r.refuses(book{tabs: []tab{{rows: rows}}}.String(), `row 3, column "v": "Shop": the cell is a link`)
	})
}

func TestAFileThatIsNoWorkbookIsNamed(t *testing.T) {
	withRig(t, "damage", func(r *rig) {
		for _, rows := range []string{"<<row/>", "<row>", `<row r="1"><c><v>1</v></c></row>`, rowXML(`<c t="s"><v>9</v></c>`),
			rowXML("y", `<c r="A3"><v>1</v></c>`), rowXML(`<c r="3"/>`)} {
			r.refuses(book{tabs: []tab{{rows: oneCell("v", "1", "")[0].rows + rows}}}.String(), "damaged")
		}
		file := book{tabs: oneCell("v", "1", "")}.String()
		r.refuses(file[:len(file)/2], "damaged")
	})
	withRig(t, "other formats", func(r *rig) {
		r.refuses(zipped(map[string]string{"mimetype": "", "content.xml": ""}), "(.ods)", "save it as .xlsx")
		r.refuses(zipped(map[string]string{"Index/Document.iwa": ""}), "Numbers")
		r.refuses(zipped(map[string]string{"links.csv": "slug"}), "not an .xlsx workbook")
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

func TestAnUnusualWorkbookIsRead(t *testing.T) {
	inUTF16 := func(order unicode.Endianness) func(map[string]string) {
		return func(parts map[string]string) {
			for name, text := range parts {
				parts[name] = encoded(t, unicode.UTF16(order, unicode.UseBOM), `<?xml version="1.0" encoding="UTF-16"?>`+text)
			}
		}
	}
	withSheet := func(xml string) func(map[string]string) {
		return func(parts map[string]string) {
			parts["xl/workbook.xml"] = strings.Replace(parts["xl/workbook.xml"], "<sheets>", "<sheets>"+xml, 1)
		}
	}
	tabs := oneCell("v", `<c t="s" s="1"><v>0</v></c>`, "")
	for name, edit := range map[string]func(map[string]string){
		"in UTF-16":                   inUTF16(unicode.LittleEndian),
		"in big-endian UTF-16":        inUTF16(unicode.BigEndian),
		"with padding after a part":   func(parts map[string]string) { parts["xl/workbook.xml"] += "\x00\x00" },
		"with no styles":              func(parts map[string]string) { delete(parts, "xl/styles.xml") },
		"with a sheet that has no id": withSheet(`<sheet name="Module1" r:id=""/><sheet name="Module2"/>`),
		"with a lost hidden sheet":    withSheet(`<sheet name="Old" state="hidden" r:id="lost"/>`),
	} {
		withRig(t, name, func(r *rig) {
			r.gives(book{tabs: tabs, strings: "<si><t>Łódź 😀</t></si>", edit: edit}.String(), `"Łódź 😀"`)
		})
	}
	withRig(t, "but not with a lost sheet that may be the one", func(r *rig) {
		r.refuses(book{tabs: oneCell("v", "1", ""), edit: withSheet(`<sheet name="New" r:id="lost"/>`)}.String(), "damaged", `the sheet "New" is missing`)
	})
	withRig(t, "nor with two sheets in one part", func(r *rig) {
		r.refuses(book{tabs: oneCell("v", "1", ""), edit: withSheet(`<sheet name="Twin" r:id="tab0"/>`)}.String(), "damaged", "share one part")
	})
}

func TestAMergedCellStandsInEachOfItsRows(t *testing.T) {
	rows := rowXML("slug", "v", "w:url", "last") + rowXML("x", "<c><f>6*7</f><v>42</v></c>", "covered") + rowXML("y") + rowXML() +
		rowXML("z", "", "Shop") + rowXML("zz", "", "covered")
	const after = `<mergeCells><mergeCell ref="B2:C4"/><mergeCell ref="A3:A4"/><mergeCell ref="C5:C1048576"/></mergeCells>` +
		`<hyperlinks><hyperlink ref="C5" r:id="shop"/></hyperlinks>`
	withRig(t, "merged", func(r *rig) {
		r.sync(book{tabs: []tab{{rows: rows, after: after}}}.String(), `POST /links {"slug":"x","v":"42"}`, `POST /links {"slug":"y","v":"42"}`,
			`POST /links {"slug":"z","w":"https://example.com/shop"}`, `POST /links {"slug":"zz","w":"https://example.com/shop"}`)
	})
}

// testdata/libreoffice.xlsx was saved by LibreOffice Calc 7.4. It has a merged title,
// empty rows, formulas, dates shown day first, rounded prices and a second sheet.
func TestASheetCanBeNamed(t *testing.T) {
	file := fixture(t, "libreoffice.xlsx")
	withRig(t, "named", func(r *rig) {
		r.opts.Sheet = "Links"
		r.same(r.plan(file).String(), cleanPlan)
		r.opts.Sheet = "other"
		r.sync(file, `POST /links {"slug":"elsewhere"}`)
		r.opts.Sheet = "Third"
		r.refuses(file, `no sheet "Third", only "Links", "Other"`)
	})
}

func TestTheOneVisibleSheetWithTheKeyColumnIsRead(t *testing.T) {
	empty, notes := tab{name: "Empty"}, tab{name: "Notes", rows: rowXML("Read me")}
	old := tab{name: "Old", state: "hidden", rows: rowXML("slug") + rowXML("old")}
	links := tab{name: "Links", rows: rowXML("slug") + rowXML("a") + strings.Replace(rowXML("b"), "<row", `<row hidden="1"`, 1) + `<row hidden="1"/>`}
	withRig(t, "found", func(r *rig) {
		file := book{tabs: []tab{empty, old, links, notes}}.String()
		table, err := sheet.Read(strings.NewReader(file), r.opts)
		must(r, err)
		r.same(fmt.Sprintln(table.Sheet(), table.Len(), table.Hidden()), "Links 2 1\n")
		r.holds(r.plan(file).Summary(), "Hidden rows, which are synced like the rest: 1")
		r.sync(file, `POST /links {"slug":"a"}`, `POST /links {"slug":"b"}`)
	})
	withRig(t, "an empty sheet is not an empty table", func(r *rig) {
		r.refuses(book{tabs: []tab{empty}}.String(), "the file is empty")
		r.refuses(book{tabs: []tab{empty, notes}}.String(), `has the key column "slug"`)
		r.refuses(book{tabs: []tab{empty, old}}.String(), "no visible sheet has", `Options.Sheet can name one of "Empty", "Old"`)
		r.opts.Sheet = "Old"
		r.sync(book{tabs: []tab{empty, old}}.String(), `POST /links {"slug":"old"}`)
	})
}

func FuzzASheetIsReadOrRefused(f *testing.F) {
	f.Add(rowXML("x", `<c r="B2" s="1"><v>12</v></c>`), `<mergeCell ref="B2:A1"/><hyperlink ref="B2" r:id="shop"/>`, `00\-0`)
	f.Add(rowXML("x", `<c t="s"><f si="1">HYPERLINK("a")</f><v>0</v></c>`)+rowXML("Total", `<c s="-1"><v>-.5e3</v></c>`), "", "[h]:mm")
	f.Fuzz(func(t *testing.T, rows, after, format string) {
		file := book{tabs: []tab{{rows: rowXML("slug", "v") + rows, after: after}}, strings: "<si><t>_x0041_</t></si>", format: format}.String()
		if _, err := sheet.Read(strings.NewReader(file), sheet.Options{Path: "/l", Key: "slug"}); err != nil && !errors.Is(err, sheet.ErrInvalid) {
			t.Error(err)
		}
	})
}
