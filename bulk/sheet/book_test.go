package sheet_test

import (
	"archive/zip"
	"cmp"
	"fmt"
	"html"
	"io"
	"strings"
)

const (
	mainNS    = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="` + relations + `"`
	relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
)

// A book is a workbook that a test spells out in XML.
type book struct {
	tabs    []tab
	strings string // the <si> elements
	format  string // of style 1: the number of a built-in one, or a code
	before  string // elements before and after the list of sheets
	after   string

	edit func(parts map[string]string) // changes the parts before they are zipped
}

type tab struct {
	name, state string
	rows        string
	after       string // elements after the rows; a link with the id "shop" leads to https://example.com/shop
}

// rowXML returns a row of cells, each XML or plain text.
func rowXML(cells ...string) string {
	var row strings.Builder
	for _, c := range cells {
		if !strings.HasPrefix(c, "<c") {
			c = `<c t="inlineStr"><is><t>` + html.EscapeString(c) + `</t></is></c>`
		}
		row.WriteString(c)
	}
	return "<row>" + row.String() + "</row>"
}

// oneCell returns a sheet with the key "x" in A2, and a header and a cell beside it.
func oneCell(header, cell, after string) []tab {
	return []tab{{rows: rowXML("slug", header) + rowXML("x", cell), after: after}}
}

func (b book) String() string {
	relationships := func(entries string) string {
		return `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` + entries + "</Relationships>"
	}
	relationship := func(id, typ, target string) string {
		return fmt.Sprintf(`<Relationship Id=%q Type="%s/%s" Target=%q/>`, id, relations, typ, target)
	}
	id, code := cmp.Or(b.format, "0"), ""
	if len(id) > 2 {
		id, code = "164", `<numFmts><numFmt numFmtId="164" formatCode="`+html.EscapeString(b.format)+`"/></numFmts>`
	}
	parts := map[string]string{
		"[Content_Types].xml": `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">` +
			`<Override PartName="/xl/workbook.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"/></Types>`,
		"_rels/.rels":    relationships(relationship("book", "officeDocument", "xl/workbook.xml")),
		"xl/Strings.xml": "<sst " + mainNS + ">" + b.strings + "</sst>",
		"xl/styles.xml": "<styleSheet " + mainNS + ">" + code + `<cellStyleXfs><xf numFmtId="0"/></cellStyleXfs>` +
			`<cellXfs><xf numFmtId="0" xfId="0"/><xf numFmtId="` + id + `" xfId="0" applyNumberFormat="1"/></cellXfs></styleSheet>`,
	}
	var sheets, related strings.Builder
	for i, t := range b.tabs {
		name := fmt.Sprint("tab", i)
		fmt.Fprintf(&sheets, `<sheet name=%q sheetId="%d" state=%q r:id=%q/>`, cmp.Or(t.name, name), i+1, cmp.Or(t.state, "visible"), name)
		related.WriteString(relationship(name, "worksheet", "/xl/"+name+".xml"))
		parts["xl/"+name+".xml"] = "<worksheet " + mainNS + "><sheetData>" + t.rows + "</sheetData>" + t.after + "</worksheet>"
		parts["xl/_rels/"+name+".xml.rels"] = relationships(strings.Replace(relationship("shop", "hyperlink", "https://example.com/shop"), "/>", ` TargetMode="External"/>`, 1))
	}
	parts["xl/workbook.xml"] = "<workbook " + mainNS + ">" + b.before + "<sheets>" + sheets.String() + "</sheets>" + b.after + "</workbook>"
	parts["xl/_rels/workbook.xml.rels"] = relationships(related.String() + relationship("strings", "sharedStrings", "Strings.xml") + relationship("styles", "styles", "styles.xml"))
	if b.edit != nil {
		b.edit(parts)
	}
	return zipped(parts)
}

// relate adds a part, and a relationship to it in the part named rels.
func relate(parts map[string]string, rels, typ, name, text string) {
	entry := fmt.Sprintf(`<Relationship Id=%q Type="%s/%[1]s" Target="/%[3]s"/>`, typ, relations, name)
	parts[rels] = strings.Replace(parts[rels], "</Relationships>", entry+"</Relationships>", 1)
	parts[name] = text
}

func zipped(parts map[string]string) string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	for name, text := range parts {
		part, _ := w.Create(name) // Writing to memory cannot fail.
		_, _ = io.WriteString(part, text)
	}
	_ = w.Close()
	return file.String()
}
