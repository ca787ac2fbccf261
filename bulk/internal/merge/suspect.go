package merge

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// mask matches what a server shows in place of a secret: a run of stars, perhaps between the secret's ends.
var mask = regexp.MustCompile(`^"(\S{0,8}[*•●]{4,}\S{0,4}|[*•●]{3}|(?i:\[?(redacted|filtered)\]?))"$`)

func isMask(value json.RawMessage) bool { return mask.Match(value) }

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

// isReadAsNumber reports whether a new value is only an old text read as a number, as 123 is of 00123.
func isReadAsNumber(old, wanted json.RawMessage) bool {
	if !record.IsText(old) || record.Plain(old) == record.Plain(wanted) {
		return false
	}
	number := asSpreadsheetNumber(record.Plain(old))
	return number != "" && number == strings.Replace(record.Plain(wanted), ",", ".", 1)
}

// isCutShort reports whether a stored text is the start of the one that was sent.
func isCutShort(sent, stored json.RawMessage) bool {
	if !record.IsText(sent) || !record.IsText(stored) || record.IsBlank(stored) {
		return false
	}
	return strings.HasPrefix(strings.ToLower(record.Plain(sent)), strings.ToLower(record.Plain(stored)))
}
