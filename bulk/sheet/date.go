package sheet

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

var (
	// dayAndTime matches a day, and any time and zone after it.
	dayAndTime = regexp.MustCompile(`^(.+?)(?:[T ] *(\d\d?:[\d:.,]+) ?(Z|[-+][\d:]+)?)?$`)
	dayLayouts = []string{time.DateOnly, "20060102", "2006/1/2", "2.1.2006", "2. 1. 2006"}
)

// parseDate returns ISO 8601, or day.month.year, as ISO 8601. Either may have a time.
func parseDate(text string) (string, error) {
	if m := dayAndTime.FindStringSubmatch(text); m != nil {
		day, clock, zone := m[1], m[2], m[3]
		d, dayOK := parseTime(day, dayLayouts...)
		c, clockOK := parseTime(clock, "15:04", time.TimeOnly)
		_, zoneOK := parseTime(zone, "", "Z07:00", "Z0700", "Z07")
		switch {
		case dayOK && clock == "":
			return d.Format(time.DateOnly), nil
		case dayOK && clockOK && zoneOK:
			_, fraction, _ := strings.Cut(strings.ReplaceAll(clock, ",", "."), ".") // Its zeros stay, as a server would list them.
			return strings.TrimSuffix(d.Format(time.DateOnly)+"T"+c.Format(time.TimeOnly)+"."+fraction, ".") + zone, nil
		case strings.Contains(day, "/"):
			return "", errors.New("with slashes, the day or the month could come first: write a date as 2027-01-31 or 31.01.2027")
		}
	}
	return "", errors.New("it is not a date: write one as 2027-01-31 or 31.01.2027")
}

func parseTime(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
