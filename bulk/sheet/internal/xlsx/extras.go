package xlsx

import (
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
)

// Extras names, in plain words, the work that a workbook holds besides the values of one
// sheet. Formatting does not count, nor does anything that a spreadsheet adds by itself.
func Extras(data []byte, sheetName string) ([]string, error) {
	w, err := Open(data)
	if err != nil {
		return nil, err
	}
	extras, err := attachments(w.archive, w.main)
	if err != nil {
		return nil, err
	}
	if w.hasNamedRanges {
		extras = append(extras, "named ranges")
	}
	for _, sheet := range w.otherTabs {
		extras = append(extras, sheet.describe())
	}
	for _, sheet := range w.Sheets {
		if sheet.Name == sheetName {
			more, err := sheetExtras(w, sheet)
			if err != nil {
				return nil, err
			}
			extras = append(extras, more...)
			continue
		}
		empty, err := isEmptySheet(w, sheet)
		if err != nil {
			return nil, err
		}
		if !empty {
			extras = append(extras, sheet.describe())
		}
	}
	slices.Sort(extras)
	return slices.Compact(extras), nil
}

func (s Sheet) describe() string {
	if s.Hidden {
		return "the hidden sheet " + plain.Quote(s.Name)
	}
	return "the sheet " + plain.Quote(s.Name)
}

// isEmptySheet reports whether a sheet has neither values nor extras.
func isEmptySheet(w *Workbook, sheet Sheet) (bool, error) {
	hasValues := false
	err := w.Scan(sheet, func(grid.Row) bool {
		hasValues = true
		return false
	})
	if err != nil || hasValues {
		return false, err
	}
	extras, err := sheetExtras(w, sheet)
	return len(extras) == 0, err
}

// sheetExtras names what a sheet holds besides its values. A name may come twice.
func sheetExtras(w *Workbook, sheet Sheet) ([]string, error) {
	extras, err := attachments(w.archive, sheet.part)
	if err != nil {
		return nil, err
	}
	content, err := w.readSheet(sheet, 0)
	if err != nil {
		return nil, err
	}
	if content.hasFormulas {
		extras = append(extras, "formulas")
	}
	if content.hasValidation {
		extras = append(extras, "drop-down lists or validation rules")
	}
	for _, a := range content.areas {
		first, others := a.contents(content.rows)
		switch {
		case a.isLink && (others || !grid.ShowsAddress(strings.TrimSpace(first.Text), a.address)):
			extras = append(extras, "links whose address is not the cell's text")
		case !a.isLink && others:
			extras = append(extras, "values that merged cells cover")
		}
	}
	return extras, nil
}

// attachmentKinds has the parts that hold a user's work, by the type of their relationship.
// Some programs write certain parts always, and so those count only if they are not empty.
var attachmentKinds = map[string]struct {
	name       string
	itemSuffix string // ends the name of an element that shows that the part is not empty
}{
	"comments":        {"comments or notes", "comment"},
	"threadedComment": {"comments or notes", "threadedComment"},
	"drawing":         {"pictures or charts", "Anchor"},
	"image":           {name: "pictures or charts"},
	"oleObject":       {name: "embedded objects"},
	"package":         {name: "embedded objects"},
	"ctrlProp":        {name: "form controls"},
	"control":         {name: "form controls"},
	"pivotTable":      {name: "pivot tables"},
	"connections":     {name: "data connections"},
	"vbaProject":      {name: "macros"},
}

// attachments names the kinds of work that are attached to a part. A name may come twice.
func attachments(parts *archive, part string) ([]string, error) {
	related, err := parts.relationships(part)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, r := range related {
		kind, ok := attachmentKinds[r.typ]
		if !ok {
			continue
		}
		if kind.itemSuffix != "" {
			hasItems, err := hasElement(parts, r.target, kind.itemSuffix)
			if err != nil {
				return nil, err
			}
			if !hasItems {
				continue
			}
		}
		names = append(names, kind.name)
	}
	return names, nil
}

// hasElement reports whether a part has an element whose name ends in suffix.
func hasElement(parts *archive, part, suffix string) (found bool, err error) {
	err = parts.walk(part, visitor{start: func(e element) error {
		if strings.HasSuffix(e.name, suffix) {
			found = true
			return errEnough
		}
		return nil
	}})
	return found, err
}
