package xlsx

import (
	"archive/zip"
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
)

const (
	schemas       = "http://schemas.openxmlformats.org/"
	mainSchema    = schemas + "spreadsheetml/2006/main"
	relations     = schemas + "officeDocument/2006/relationships"
	contentType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
	relationsRoot = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
)

// A Column is a column to write.
type Column struct {
	Header string
	Type   Type
}

// A Type says how the text of a column's cells is stored.
type Type int

// The types of a column.
const (
	Text   Type = iota // stored as it is, and never as a formula
	Number             // a JSON number, which is stored as text if a spreadsheet would lose digits of it
	Bool               // "true" or "false"
)

// MaxCellLength is how many units of UTF-16 a spreadsheet lets a cell hold.
const MaxCellLength = 32767

// TooLong reports whether text is over [MaxCellLength].
func TooLong(text string) bool {
	return len(text) > MaxCellLength && len(utf16.Encode([]rune(text))) > MaxCellLength
}

// Unwritable matches what a workbook's XML cannot hold, or would take for an escape, and
// a carriage return by itself, which a spreadsheet turns into a line feed.
var Unwritable = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]|_x[[:xdigit:]]{1,4}_|\r([^\n]|$)`)

// The styles of an export, in the order of its styles.xml.
const (
	styleGeneral  = iota
	styleText     // keeps 007 from becoming 7 when the cell is edited
	styleHeader   // bold text
	styleInteger  // shows every digit
	styleDecimals // shows every decimal, and at least four
)

// stampProperty is the document's property that holds an export's stamp.
const stampProperty = "harborkit_export"

// stampPart is the document's own properties. ECMA-376 gives their fmtid.
const stampPart = `<Properties xmlns="` + schemas + `officeDocument/2006/custom-properties" xmlns:vt="` + schemas + `officeDocument/2006/docPropsVTypes">` +
	`<property fmtid="{D5CDD505-2E9C-101B-9397-08002B2CF9AE}" pid="2" name="` + stampProperty + `"><vt:lpwstr>%s</vt:lpwstr></property></Properties>`

// fixedParts are all of an export but its stamp and its sheet.
var fixedParts = []struct{ name, text string }{
	{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/docProps/custom.xml" ContentType="application/vnd.openxmlformats-officedocument.custom-properties+xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + contentType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + contentType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + contentType + `worksheet+xml"/></Types>`},
	{"_rels/.rels", relationsRoot +
		`<Relationship Id="rId1" Type="` + relations + `/officeDocument" Target="xl/workbook.xml"/>` +
		`<Relationship Id="rId2" Type="` + relations + `/custom-properties" Target="docProps/custom.xml"/></Relationships>`},
	{"xl/workbook.xml", `<workbook xmlns="` + mainSchema + `" xmlns:r="` + relations + `">` +
		`<bookViews><workbookView/></bookViews><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", relationsRoot +
		`<Relationship Id="rId1" Type="` + relations + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relations + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/styles.xml", `<styleSheet xmlns="` + mainSchema + `">` +
		`<numFmts count="1"><numFmt numFmtId="164" formatCode="0.0000##########"/></numFmts>` +
		`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="5">` + styleXML(0, 0) + styleXML(49, 0) + styleXML(49, 1) + styleXML(1, 0) + styleXML(164, 0) + `</cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
}

func styleXML(format, font int) string {
	return fmt.Sprintf(`<xf numFmtId="%d" fontId="%d" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/>`, format, font)
}

// Write writes a workbook of one sheet, with the headers in row 1. No text may be
// [TooLong] or [Unwritable]. The stamp comes back as [Workbook.Stamp].
func Write(w io.Writer, columns []Column, rows []grid.Row, stamp string) error {
	archive := zip.NewWriter(w)
	add := func(name string, write func(io.Writer)) error {
		part, err := archive.Create(name)
		if err != nil {
			return err
		}
		buffer := bufio.NewWriter(part) // It keeps the first error for Flush.
		fmt.Fprint(buffer, xml.Header)
		write(buffer)
		return buffer.Flush()
	}
	for _, part := range fixedParts {
		if err := add(part.name, func(w io.Writer) { fmt.Fprint(w, part.text) }); err != nil {
			return err
		}
	}
	if err := add("docProps/custom.xml", func(w io.Writer) { fmt.Fprintf(w, stampPart, stamp) }); err != nil {
		return err
	}
	if err := add("xl/worksheets/sheet1.xml", func(w io.Writer) { writeSheet(w, columns, rows) }); err != nil {
		return err
	}
	return archive.Close()
}

func writeSheet(w io.Writer, columns []Column, rows []grid.Row) {
	fmt.Fprintf(w, `<worksheet xmlns="%s"><sheetViews><sheetView workbookViewId="0">`+
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>`, mainSchema)
	if columns != nil {
		writeColumns(w, columns, rows)
	}
	fmt.Fprint(w, `<sheetData><row r="1">`)
	for i, c := range columns {
		writeText(w, grid.Letter(i)+"1", styleHeader, c.Header)
	}
	for _, r := range rows {
		fmt.Fprintf(w, `</row><row r="%d">`, r.Number)
		for _, c := range r.Cells {
			writeCell(w, fmt.Sprint(grid.Letter(int(c.Column)), r.Number), columns[c.Column].Type, c.Text)
		}
	}
	fmt.Fprint(w, `</row></sheetData></worksheet>`)
}

// writeColumns gives each column its width, and the style of the cells that are added to it.
func writeColumns(w io.Writer, columns []Column, rows []grid.Row) {
	const margin, narrowest, widest = 3, 10, 60
	lengths := make([]int, len(columns))
	for _, r := range rows {
		for _, c := range r.Cells {
			lengths[c.Column] = max(lengths[c.Column], utf8.RuneCountInString(c.Text))
		}
	}
	fmt.Fprint(w, "<cols>")
	for i, c := range columns {
		style := styleText
		if c.Type == Number || c.Type == Bool {
			style = styleGeneral
		}
		width := min(widest, max(narrowest, lengths[i]+margin, utf8.RuneCountInString(c.Header)+margin))
		fmt.Fprintf(w, `<col min="%d" max="%[1]d" width="%d" style="%d" customWidth="1"/>`, i+1, width, style)
	}
	fmt.Fprint(w, "</cols>")
}

func writeCell(w io.Writer, place string, typ Type, text string) {
	digits := len(text) - strings.Count(text, "-") - strings.Count(text, ".")
	switch {
	case typ == Bool && text == "true":
		fmt.Fprintf(w, `<c r="%s" t="b"><v>1</v></c>`, place)
	case typ == Bool:
		fmt.Fprintf(w, `<c r="%s" t="b"><v>0</v></c>`, place)
	case typ == Number && digits <= cellDigits && !strings.ContainsAny(text, "eE"):
		fmt.Fprintf(w, `<c r="%s" s="%d"><v>%s</v></c>`, place, numberStyle(text), text)
	default:
		writeText(w, place, styleText, text)
	}
}

// numberStyle returns a style in which a number survives being saved as CSV, which keeps only
// what is shown. The general style rounds a long number, and may show 1.234 as 1,234, which has two readings.
func numberStyle(number string) int {
	const generalLength = 10
	_, decimals, _ := strings.Cut(number, ".")
	switch {
	case len(number) <= generalLength && len(decimals) != 3:
		return styleGeneral
	case decimals == "":
		return styleInteger
	}
	return styleDecimals
}

func writeText(w io.Writer, place string, style int, text string) {
	fmt.Fprintf(w, `<c r="%s" s="%d" t="inlineStr"><is><t xml:space="preserve">`, place, style)
	_ = xml.EscapeText(w, []byte(text)) // The writer keeps its error.
	fmt.Fprint(w, `</t></is></c>`)
}
