package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

func TestPipedProgressNamesAWaitAndNotEachRenewal(t *testing.T) {
	for name, tc := range map[string]struct {
		reason               harborkit.WaitReason
		wait, every, lasting time.Duration
		ending               int // items, between two renewals
		says                 string
		lines                int
	}{
		"giving way":    {harborkit.WaitYield, 45 * time.Second, time.Second, 45 * time.Second, 1, "leaving room for others", 2},
		"an outage":     {harborkit.WaitBackoff, 30 * time.Second, 30 * time.Second, 15 * time.Minute, 0, "waiting for the service", 3},
		"a spent hour":  {harborkit.WaitBudget, time.Hour, time.Hour, time.Hour, 0, "budget spent: waiting", 1},
		"separate 429s": {harborkit.WaitRateLimited, time.Minute, time.Minute, 2 * time.Minute, 0, "rate limited: waiting", 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var piped strings.Builder
				m, start := &meter{screen: &screen{stderr: &piped}}, time.Now()
				hide := m.show(1000)
				for done := 0; time.Since(start) < tc.lasting; done += tc.ending {
					p := bulk.Progress{Counts: bulk.Counts{Done: done}, Total: 1000}
					p.WaitReason, p.WaitUntil = tc.reason, time.Now().Add(tc.wait)
					m.update(p)
					time.Sleep(tc.every - 2*drawEvery)
					m.update(bulk.Progress{Counts: p.Counts, Total: p.Total}) // A request is in flight.
					time.Sleep(2 * drawEvery)
				}
				hide()
				first := "0/1000, " + tc.says + " until " + start.Add(tc.wait).Format("15:04:05") + "\n"
				if got := piped.String(); !strings.HasPrefix(got, first) || strings.Count(got, "\n") != tc.lines {
					t.Errorf("want %d lines, beginning with %q; got:\n%s", tc.lines, first, got)
				}
			})
		})
	}
}
