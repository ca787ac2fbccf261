package shared

import (
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAnotherMachinesStampGivesARange(t *testing.T) {
	here := Clock{Host: func() string { return "here" }, Now: func() time.Time { return epoch.Add(5 * time.Minute) }}
	for host, want := range map[string][2]time.Duration{"here": {5 * time.Minute, 5 * time.Minute}, "there": {4 * time.Minute, 6 * time.Minute}} {
		if least, most := here.Since(Stamp{host, epoch}); [2]time.Duration{least, most} != want {
			t.Errorf("since a stamp of %s: %v to %v, want %v", host, least, most, want)
		}
	}
}
