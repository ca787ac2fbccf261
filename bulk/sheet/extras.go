package sheet

import "github.com/harborkit/harborkit/bulk/sheet/internal/xlsx"

// extras names whatever the file holds besides its header and the values of its rows,
// which a new export would not have. Each name fits in the sentence "the file has ...".
// Formatting does not count.
//
// It reads a workbook again, so that a sync does not pay for it.
func (t *Table) extras() []string {
	var extras []string
	if t.hasTitle {
		extras = append(extras, "rows above the header")
	}
	if t.workbook == nil {
		return extras
	}
	more, err := xlsx.Extras(t.workbook, t.sheet)
	if err != nil {
		return append(extras, "parts that cannot be read")
	}
	return append(extras, more...)
}
