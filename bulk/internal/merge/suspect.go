package merge

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/strictjson"
)

var numberLike = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// spreadsheetDigits is how many digits of a number a spreadsheet keeps.
const spreadsheetDigits = 15

// asSpreadsheetNumber returns what is left of text that a spreadsheet has read as a number
// and saved again, or "" if it would not take the text for one.
func asSpreadsheetNumber(text string) string {
	text = strings.Join(strings.Fields(text), "")
	text = strings.Replace(text, ",", ".", 1)
	if !numberLike.MatchString(text) {
		return ""
	}
	number := strictjson.Decimal(strings.TrimPrefix(text, "+"))
	if len(number) > spreadsheetDigits && !strings.ContainsAny(number, ".e-") {
		return number[:spreadsheetDigits] + strings.Repeat("0", len(number)-spreadsheetDigits)
	}
	return number
}

// isReadAsNumber reports whether a new value is only an old text as a spreadsheet saves it
// again: 123 for 00123, 1.00E+05 for 1E5, or TRUE for true.
func isReadAsNumber(old, wanted json.RawMessage) bool {
	return record.IsText(old) && isSavedAs(record.Plain(old), record.Plain(wanted))
}

func isSavedAs(old, saved string) bool {
	switch {
	case old == saved:
		return false
	case saved == "TRUE", saved == "FALSE":
		return strings.EqualFold(old, saved)
	case strings.Contains(saved, "E+"), strings.Contains(saved, "E-"):
		saved = asSpreadsheetNumber(saved)
	}
	number := asSpreadsheetNumber(old)
	return number != "" && number == strings.Replace(saved, ",", ".", 1)
}

// CheckPaths refuses a file in which a spreadsheet may have read part of a path as a number, as
// that would move every row of /pages/007 to /pages/7.
func CheckPaths(collections []*Collection) error {
	for _, emptied := range collections {
		if !emptied.IsFile || emptied.forced() || emptied.Rows != nil || !slices.ContainsFunc(emptied.orderedEntries(), hasRow) {
			continue
		}
		for _, c := range collections {
			isSaved := func(old, saved string) bool { return old == saved || isSavedAs(old, saved) }
			if c.Rows != nil && maps.EqualFunc(emptied.Params, c.Params, isSaved) {
				return Invalid(fmt.Errorf("the rows of %s would move to %s: %w", plain.Line(emptied.Path), plain.Line(c.Path), errReadAsNumber))
			}
		}
	}
	return nil
}

// isCutShort reports whether a stored text is the start of the one that was sent.
func isCutShort(sent, stored json.RawMessage) bool {
	if !record.IsText(sent) || !record.IsText(stored) || record.IsBlank(stored) {
		return false
	}
	return strings.HasPrefix(strings.ToLower(record.Plain(sent)), strings.ToLower(record.Plain(stored)))
}
