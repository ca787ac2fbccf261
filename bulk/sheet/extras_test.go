package sheet_test

import (
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk/sheet"
)

func read(t *testing.T, file string) *sheet.Table {
	t.Helper()
	table, err := sheet.Read(strings.NewReader(file), sheet.Options{Path: "/links", Key: "slug"})
	must(t, err)
	return table
}

func TestTheStampIsFoundInEitherKindOfWorkbook(t *testing.T) {
	const properties = `<Properties xmlns:vt="vt"><property name="author"><vt:lpwstr>x</vt:lpwstr></property>` +
		`<property name="harborkit_export"><vt:lpwstr>c0ffee</vt:lpwstr></property></Properties>`
	for kind, relationship := range map[string]string{"Transitional": "custom-properties", "Strict": "customProperties"} {
		file := book{tabs: oneCell("v", "1", ""), edit: func(parts map[string]string) {
			relate(parts, "_rels/.rels", relationship, "docProps/custom.xml", properties)
		}}
		if got := read(t, file.String()).Stamp(); got != "c0ffee" {
			t.Errorf("%s: the stamp is %q", kind, got)
		}
	}
}

func TestWhatAFileHoldsBesidesItsRowsIsNamed(t *testing.T) {
	const (
		link      = `<hyperlinks><hyperlink ref="B2" r:id="shop"/></hyperlinks>`
		links     = "links whose address is not the cell's text"
		picture   = `<xdr:wsDr xmlns:xdr="xdr"><xdr:twoCellAnchor><xdr:pic/></xdr:twoCellAnchor></xdr:wsDr>`
		firstRels = "xl/_rels/tab0.xml.rels"
		bookRels  = "xl/_rels/workbook.xml.rels"
	)
	plain := oneCell("v", "1", "")[0]
	cell := func(xml, after string) string { return book{tabs: oneCell("v:text", xml, after)}.String() }
	beside := func(other tab) string { return book{tabs: []tab{plain, other}}.String() }
	attached := func(rels, typ, text string) string {
		return book{tabs: []tab{plain, {name: "Other"}}, edit: func(parts map[string]string) { relate(parts, rels, typ, "xl/part.xml", text) }}.String()
	}
	withName := func(xml string) string {
		return book{tabs: []tab{plain}, after: "<definedNames>" + xml + "</definedNames>"}.String()
	}
	exported, err := export(`{"slug":"a","url":"https://example.com","live":true,"sum":"=1+1"}`)
	must(t, err)

	for name, c := range map[string]struct{ file, want string }{
		"an export":                  {exported, ""},
		"one that LibreOffice saved": {fixture(t, "records-pl.xlsx"), ""},
		"and saved as CSV":           {fixture(t, "records-pl.csv"), ""},
		"JSON Lines":                 {fixture(t, "records.jsonl"), ""},
		"empty rows above":           {"sep=;\n\n;;\nslug;v\na;1", ""},
		"a title in CSV":             {"Our links\nslug,v\na,1", "rows above the header"},
		"labels in CSV":              {"Slug,Value\nslug,v\na,1", "rows above the header"},
		"a title in a workbook":      {book{tabs: []tab{{rows: rowXML("Our links") + plain.rows}}}.String(), "rows above the header"},

		"an empty sheet":  {beside(tab{rows: `<row><c s="1"/></row>`}), ""},
		"another sheet":   {beside(tab{name: "Notes", rows: rowXML("Read me")}), `the sheet "Notes"`},
		"a hidden sheet":  {beside(tab{name: "Old", state: "veryHidden", rows: plain.rows}), `the hidden sheet "Old"`},
		"a damaged sheet": {beside(tab{state: "hidden", rows: "<<"}), "parts that cannot be read"},
		"a chart's sheet": {fixture(t, "chart-first.xlsx"), `the sheet "Chart1"`},

		"a formula":                {cell(`<c><f>6*7</f><v>42</v></c>`, ""), "formulas"},
		"one that gives no text":   {cell(`<c t="str"><f>""</f><v></v></c>`, ""), "formulas"},
		"LibreOffice's true":       {cell(`<c t="b"><f>TRUE()</f><v>1</v></c>`, ""), ""},
		"a link with a label":      {cell("Shop", link), links},
		"a link to an old address": {cell("https://example.com/edited", link), links},
		"a link in an empty cell":  {cell("", link), links},
		"a typed address":          {cell("example.com/shop/", link), ""},
		"merged cells":             {cell("", `<mergeCell ref="A2:B2"/>`), ""},
		"a value under them":       {cell("kept", `<mergeCell ref="A2:B2"/>`), "values that merged cells cover"},
		"a drop-down list":         {cell("1", `<dataValidations><dataValidation sqref="B2"/></dataValidations>`), "drop-down lists or validation rules"},

		"a note":                     {attached(firstRels, "comments", `<comments><commentList><comment ref="A1"/></commentList></comments>`), "comments or notes"},
		"no notes":                   {attached(firstRels, "comments", `<comments><commentList/></comments>`), ""},
		"a picture":                  {attached(firstRels, "drawing", picture), "pictures or charts"},
		"a picture on another sheet": {attached("xl/_rels/tab1.xml.rels", "drawing", picture), `the sheet "Other"`},
		"an empty drawing":           {attached(firstRels, "drawing", `<xdr:wsDr xmlns:xdr="xdr"/>`), ""},
		"a pivot table":              {attached(firstRels, "pivotTable", "<pivotTableDefinition/>"), "pivot tables"},
		"macros":                     {attached(bookRels, "vbaProject", "binary"), "macros"},
		"a named range":              {withName(`<definedName name="Prices">tab0!B:B</definedName>`), "named ranges"},
		"a filter":                   {withName(`<definedName name="_xlnm._FilterDatabase">tab0!A:B</definedName>`), ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(read(t, c.file).Extras(), "; "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
