// Package xlsx reads and writes workbooks, as ECMA-376 defines them. It knows cells and
// their formats, and nothing of headers, fields or records.
//
// A workbook is a zip file of XML parts, which name each other through relationships.
// [Open] reads the parts that all sheets share, and a sheet is then streamed row by row.
package xlsx

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// A Workbook is an open file, with what its sheets share.
type Workbook struct {
	Sheets []Sheet
	Stamp  string // what [Write] was given, if the workbook began as its output

	archive
	main      string // the part that lists the sheets
	strings   []string
	formats   []numberFormat // by style
	otherTabs []Sheet        // charts, dialogs and macros

	date1904        bool // dates count from 1904
	calculateOnOpen bool // so a formula's saved result may be a placeholder
	hasNamedRanges  bool
}

// A Sheet is a tab that has cells.
type Sheet struct {
	Name   string
	Hidden bool

	part string
}

// Open reads a workbook's list of sheets, its shared strings and its styles.
func Open(data []byte) (*Workbook, error) {
	parts, err := openArchive(data)
	if err != nil {
		return nil, err
	}
	w, err := openWorkbook(parts)
	if err != nil {
		return nil, explain(err)
	}
	return w, nil
}

func openWorkbook(parts archive) (*Workbook, error) {
	root, err := parts.relationships("")
	if err != nil {
		return nil, err
	}
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
		Names []struct {
			Name   string `xml:"name,attr"`
			Hidden bool   `xml:"hidden,attr"`
		} `xml:"definedNames>definedName"`
	}
	main := cmp.Or(partOfType(root, "officeDocument"), "xl/workbook.xml")
	related, err := parts.relationships(main)
	if err := cmp.Or(err, parts.decode(main, &book)); err != nil {
		return nil, err
	}
	w := &Workbook{archive: parts, main: main, date1904: book.Properties.Date1904, calculateOnOpen: book.Calculation.OnLoad}
	w.Stamp = parts.stamp(cmp.Or(partOfType(root, "custom-properties"), partOfType(root, "customProperties"))) // The second is a Strict workbook's.
	for _, n := range book.Names {
		w.hasNamedRanges = w.hasNamedRanges || !n.Hidden && !strings.HasPrefix(n.Name, "_xlnm.")
	}
	for _, s := range book.Sheets {
		r, ok := related[s.ID]
		sheet := Sheet{Name: unescape(s.Name), Hidden: s.State != "" && s.State != "visible", part: r.Target}
		switch {
		case !ok:
			return nil, fmt.Errorf("the sheet %s is missing", plain.Quote(s.Name))
		case r.Type == "worksheet":
			w.Sheets = append(w.Sheets, sheet)
		default:
			w.otherTabs = append(w.otherTabs, sheet)
		}
	}
	return w, cmp.Or(w.readStrings(partOfType(related, "sharedStrings")), w.readFormats(partOfType(related, "styles")))
}

// stamp returns the export's stamp among a document's properties, or "".
func (a archive) stamp(part string) string {
	var file struct {
		Properties []struct {
			Name string `xml:"name,attr"`
			Text string `xml:"lpwstr"`
		} `xml:"property"`
	}
	_ = a.decode(part, &file) // Most workbooks have no such part.
	for _, p := range file.Properties {
		if p.Name == stampProperty {
			return p.Text
		}
	}
	return ""
}

// readStrings reads the texts that cells refer to by number.
func (w *Workbook) readStrings(part string) error {
	if w.archive[strings.ToLower(part)] == nil { // A cell that needs one finds the damage.
		return nil
	}
	var runs []byte
	return w.walk(part, func(xml.StartElement) error { return nil }, func(name string, text []byte) error {
		switch name {
		case "t":
			runs = append(runs, text...)
		case "si":
			w.strings, runs = append(w.strings, unescape(string(runs))), runs[:0]
		}
		return nil
	})
}
