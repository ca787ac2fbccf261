package record

import (
	"cmp"
	"encoding/json"
	"regexp"
	"time"
)

// timePattern matches the ways in which servers and databases write ISO 8601.
var timePattern = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:([Zz]|UTC|GMT)|([-+]\d\d):?(\d\d)?(?: [A-Z]{3,5})?)?)?$`)

// A timestamp is a date or a time. What its text leaves out counts as midnight and as UTC.
type timestamp struct {
	time.Time
	hasClock, hasZone bool
}

func parseTime(text string) (timestamp, bool) {
	if len(text) < len(time.DateOnly) || text[4] != '-' { // Most text, at a fraction of the pattern's cost.
		return timestamp{}, false
	}
	match := timePattern.FindStringSubmatch(text)
	if match == nil {
		return timestamp{}, false
	}
	date, clock, seconds, utc, zoneHours, zoneMinutes := match[1], match[2], match[3], match[4], match[5], match[6]
	t, err := time.Parse(time.RFC3339, date+"T"+cmp.Or(clock, "00:00")+cmp.Or(seconds, ":00")+cmp.Or(zoneHours, "+00")+":"+cmp.Or(zoneMinutes, "00"))
	return timestamp{Time: t, hasClock: clock != "", hasZone: utc != "" || zoneHours != ""}, err == nil
}

// Time returns the time that a value spells, if it has a time of day. One with no zone counts as UTC.
func Time(value json.RawMessage) (_ time.Time, ok bool) {
	t, ok := parseTime(Plain(value))
	return t.Time, ok && t.hasClock
}

// IsTime reports whether a value spells a date with a time of day.
func IsTime(value json.RawMessage) bool {
	_, ok := Time(value)
	return ok
}

// parseAlike returns the times that two texts spell, if both or neither have a clock and a zone.
func parseAlike(a, b string) (_, _ time.Time, ok bool) {
	x, isTime := parseTime(a)
	if !isTime {
		return time.Time{}, time.Time{}, false
	}
	y, isTime := parseTime(b)
	return x.Time, y.Time, isTime && x.hasClock == y.hasClock && x.hasZone == y.hasZone
}

func sameInstant(a, b string) bool {
	x, y, ok := parseAlike(a, b)
	return ok && x.Equal(y)
}

func sameInstantRoughly(a, b string) bool {
	x, y, ok := parseAlike(a, b)
	return ok && (shortens(x, y) || shortens(y, x))
}

// shortens reports whether short is exact, cut or rounded to whole seconds, milliseconds or microseconds.
func shortens(exact, short time.Time) bool {
	for _, unit := range []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond} {
		if short.Equal(exact.Truncate(unit)) || short.Equal(exact.Round(unit)) {
			return true
		}
	}
	return false
}

// respelledTime reports whether stored is the time sent, or the date sent with a midnight in any zone.
func respelledTime(sent, stored string) bool {
	x, sentIsTime := parseTime(sent)
	y, storedIsTime := parseTime(stored)
	if !sentIsTime || !storedIsTime {
		return false
	}
	if !x.hasZone && y.Format(time.DateTime) == x.Format(time.DateTime) {
		return true // The server has added its own zone.
	}
	return shortens(x.Time, y.Time)
}

// canonicalText gives each instant and each line end one spelling.
func canonicalText(text string) string {
	if t, ok := parseTime(text); ok && t.hasZone {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return withLF(text)
}
