package sheet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/record"
)

// parseJSONField returns a field of JSON Lines as it is, unless it is a date that the listed
// records spell otherwise. Text that is no date stays too, as a field has no header to add :text to.
func parseJSONField(value string, listed *listedField) (string, error) {
	if listed == nil || listed.columnKind() != kindDate || value[0] != '"' {
		return value, nil
	}
	date, err := parseListedDate(record.Plain(json.RawMessage(value)), listed)
	switch {
	case errors.Is(err, errNotDate):
		return value, nil
	case err != nil:
		return "", fmt.Errorf("%s: %w", value, err)
	}
	return string(record.Encode(date)), nil
}

var (
	// errorValue matches the error values of Excel, LibreOffice and Google Sheets. It has one line
	// each for English, Polish, German and Czech. A row of # is a number in too narrow a column.
	errorValue = regexp.MustCompile(`^(#(` +
		`N/A|NAME[?!]|GETTING_DATA|(NULL|DIV/0|VALUE|REF|NUM|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR)!|` +
		`N/D!?|NAZWA[?!]|(ZERO|DZIEL/0|ARG|ADR|LICZBA|ROZLANIE|OBL|POLE)!|` +
		`NV|(WERT|BEZUG|ZAHL|ÜBERLAUF|KALK|FELD)!|` +
		`NENÍ_K_DISPOZICI|NÁZEV\?|(DĚLENÍ_NULOU|HODNOTA|ODKAZ|ČÍSLO|PŘESAH|VÝPOČET)!|` +
		`##+)|(Err|Błąd|Fehler|Chyba): ?[57]\d\d)$`)
	// shortened matches how a spreadsheet shows, and so saves in CSV, a number of over 11 digits.
	shortened = regexp.MustCompile(`^-?[1-9][.,]\d{2,5}E\+0?(1[1-9]|[2-9]\d)$`)
)

// lostValue returns an error for text that a spreadsheet writes in place of a value.
func lostValue(text string) error {
	switch {
	case strings.ContainsAny(text, "#:") && errorValue.MatchString(text):
		return errors.New("it is a spreadsheet's error value: correct the cell, or end the header in :text if that text is meant")
	case strings.Contains(text, "E+") && shortened.MatchString(text):
		return errors.New("a spreadsheet has shortened this number: write all its digits, or end the header in :text if that text is meant")
	}
	return nil
}

// booleans has the words that spreadsheets write in English, Polish, German and Czech.
var booleans = map[string]string{
	"true": "true", "prawda": "true", "wahr": "true", "pravda": "true",
	"false": "false", "fałsz": "false", "falsch": "false", "nepravda": "false",
}

func parseBool(text string) (string, error) {
	word := strings.ToLower(text)
	switch {
	case word == "yes" || word == "1":
		return "true", nil
	case word == "no" || word == "0":
		return "false", nil
	case booleans[word] != "":
		return booleans[word], nil
	}
	return "", errors.New("it is not true, false, yes, no, 1 or 0")
}

func parseJSON(text string) (string, error) {
	if value := booleans[strings.ToLower(text)]; value != "" { // A spreadsheet respells true.
		return value, nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil {
		return "", fmt.Errorf("it is not JSON: %w", err)
	}
	value := compact.String()
	return value, grid.CheckDepth(value)
}

var fullAddress = regexp.MustCompile(`^(?i:[a-z][a-z\d+.-]*://|mailto:|tel:|www\.|[^\s@]+@[^\s@]+\.)\S+$`)

// isAddress reports whether a link's text is itself an address, and not a label.
func isAddress(text, address string) bool {
	return fullAddress.MatchString(text) || grid.ShowsAddress(text, address)
}

// parseAddress returns the value of a cell under :url.
func parseAddress(text string, link grid.Details) (string, error) {
	switch {
	case link.Address != "":
		return link.Address, nil
	case text == "" || isAddress(text, ""):
		return text, nil
	case link.Linked:
		return "", errors.New("the workbook does not hold this link's address, as when a formula works it out: put the address in a column of its own")
	case strings.ContainsAny(text, " \n") || !strings.ContainsAny(text, "./:#"):
		return "", errors.New("it is neither a link nor an address (CSV keeps only a link's label): write the address")
	}
	return text, nil
}
