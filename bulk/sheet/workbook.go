package sheet

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// A workbook is an xlsx file, as ECMA-376 defines it, with what its sheets share.
type workbook struct {
	archive
	sheets   []worksheet
	strings  []string
	formats  []numberFormat // by style
	date1904 bool           // dates count from 1904
	stamp    string         // of the export that it began as, if any
	stale    bool           // it is to be calculated on opening, so a formula's result may be a placeholder
}

type worksheet struct {
	name, part string
	hidden     bool
}

func openWorkbook(parts archive) (*workbook, error) {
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
	}
	main := cmp.Or(partOfType(root, "officeDocument"), "xl/workbook.xml")
	related, err := parts.relationships(main)
	if err := cmp.Or(err, parts.decode(main, &book)); err != nil {
		return nil, err
	}
	w := &workbook{archive: parts, date1904: book.Properties.Date1904, stale: book.Calculation.OnLoad, stamp: parts.stamp(partOfType(root, "custom-properties"))}
	for _, s := range book.Sheets {
		if r, ok := related[s.ID]; !ok {
			return nil, fmt.Errorf("the sheet %s is missing", plain.Quote(s.Name))
		} else if r.Type == "worksheet" { // Not a chart, a dialog or a macro.
			w.sheets = append(w.sheets, worksheet{unescape(s.Name), r.Target, s.State != "" && s.State != "visible"})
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
func (w *workbook) readStrings(part string) error {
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

func (t *Table) readWorkbook(data []byte) error {
	parts, err := openArchive(data)
	if err != nil {
		return err
	}
	w, err := openWorkbook(parts)
	if err != nil {
		return damaged(err)
	}
	s, header, err := w.choose(t.opts.Sheet, t.opts.keyHeader())
	if err != nil {
		return err
	}
	if err := t.setHeader(header); err != nil {
		return err
	}
	t.sheet, t.stamp = s.name, w.stamp
	t.rows, err = w.rowsBelow(s, header.number)
	return err
}

// choose returns the sheet with a name, or else the one visible sheet that has the key
// column, and its header. It reads only the top of each.
func (w *workbook) choose(name, key string) (chosen worksheet, header row, err error) {
	var all, matching []string
	searched, blank := 0, true
	for _, s := range w.sheets {
		if all = append(all, s.name); name == "" && s.hidden || name != "" && !strings.EqualFold(s.name, name) {
			continue
		}
		search := headerSearch{key: key}
		if _, err := w.scan(s, func(r row) bool {
			if search.offer(r) {
				chosen, header = s, r
			}
			return !search.done
		}); err != nil {
			return chosen, header, damaged(err)
		}
		if searched, blank = searched+1, blank && search.tried == 0; search.found {
			matching = append(matching, s.name)
		}
	}
	switch option := plain.Option("Options.Sheet"); {
	case len(matching) == 1:
	case len(matching) > 1:
		err = plain.Errorf("the sheets %s each have the key column %s: choose one with %s", plain.QuoteAll(matching), plain.Quote(key), option)
	case name != "" && searched == 0:
		err = fmt.Errorf("the workbook has no sheet %s, only %s", plain.Quote(name), plain.QuoteAll(all))
	case name == "" && searched < len(all):
		err = plain.Errorf("no visible sheet has the key column %s; %s can name one of %s", plain.Quote(key), option, plain.QuoteAll(all))
	case blank && searched == len(all):
		err = errEmpty
	default:
		err = errNoHeader(key)
	}
	return chosen, header, err
}
