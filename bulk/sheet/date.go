package sheet

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/record"
)

var (
	// dayAndTime matches a day, and any time and zone after it.
	dayAndTime = regexp.MustCompile(`^(.+?)(?:[T ] *(\d\d?:[\d:.,]+) ?(Z|[-+][\d:]+)?)?$`)
	// monthName matches a month in English, and its first three letters.
	monthName = regexp.MustCompile(`(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?`)
	// dayLayouts are the ways to write a day that have only one reading.
	dayLayouts = []string{time.DateOnly, "20060102", "2006/1/2", "2.1.2006", "2. 1. 2006", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006", "Jan 2 2006"}

	// slashedDay matches a day such as 01/02/2027.
	slashedDay = regexp.MustCompile(`^\d\d?/\d\d?/\d+$`)

	errNotDate = errors.New("it is not a date: write one as 2027-01-31 or 31.01.2027")
)

// parseDate returns a day, with or without a time, as ISO 8601.
func parseDate(text string) (string, error) {
	m := dayAndTime.FindStringSubmatch(text)
	if m == nil {
		return "", errNotDate
	}
	dayText, clockText, zone := m[1], m[2], m[3]
	day, err := parseDay(dayText)
	if err != nil || clockText == "" {
		return day, err
	}
	clock, isClock := parseTime(clockText, "15:04", time.TimeOnly)
	_, isZone := parseTime(zone, "", "Z07:00", "Z0700", "Z07")
	if !isClock || !isZone {
		return "", errNotDate
	}
	iso := day + "T" + clock.Format(time.TimeOnly)
	if i := strings.IndexAny(clockText, ".,"); i >= 0 {
		iso += "." + clockText[i+1:] // The fraction keeps its zeros, as a server would list them.
	}
	return iso + zone, nil
}

// parseListedDate is parseDate for a field whose listed values are all dates. A date that
// is spelled as those are stays as it is, since the server may keep it as text.
func parseListedDate(text string, listed *listedField) (string, error) {
	if !isISODate(text) {
		return parseDate(text)
	}
	if isOnDayZero(text) && !listed.hasDayZero { // Otherwise it may have come from an export.
		return "", grid.ErrDayZero
	}
	const separator = len(time.DateOnly)
	if len(text) > separator && !listed.hasSpace {
		return text[:separator] + "T" + text[separator+1:], nil
	}
	return text, nil
}

func parseDay(text string) (string, error) {
	day, ok := parseTime(monthName.ReplaceAllString(text, "$1"), dayLayouts...)
	switch {
	case !ok && slashedDay.MatchString(text):
		return "", errors.New("with slashes, the day or the month could come first: write a date as 2027-01-31 or 31.01.2027")
	case !ok:
		return "", errNotDate
	}
	iso := day.Format(time.DateOnly)
	if grid.IsDayZero(iso) {
		return "", grid.ErrDayZero
	}
	return iso, nil
}

// isOnDayZero reports whether text begins with the ISO date of the number 0.
func isOnDayZero(text string) bool {
	return grid.IsDayZero(text[:min(len(text), len(time.DateOnly))])
}

func parseTime(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// isISODate reports whether text is a date or a time as servers write them.
func isISODate(text string) bool {
	_, isDay := parseTime(text, time.DateOnly, time.RFC3339)
	return isDay || record.IsTime(record.Encode(text))
}
