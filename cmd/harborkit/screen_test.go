package main

import (
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

func TestTheBarCountsDownAndMakesWayForLines(t *testing.T) {
	var terminal strings.Builder
	s := &screen{stdout: &terminal, stderr: &terminal}
	now := time.Now()
	p := bulk.Progress{
		Counts: bulk.Counts{Done: 4, Failed: 1}, Total: 10,
		WaitReason: harborkit.WaitBudget, WaitUntil: now.Add(42 * time.Second), Finish: now.Add(time.Minute),
	}
	s.draw(p.Ended(), p.Total, describeProgress(p, now), 200)
	s.draw(p.Ended(), p.Total, describeProgress(p, now.Add(time.Second)), 200)
	s.result("a line")
	output{t: t, stdout: terminal.String()}.shows("50%", "5/10, 1 not done, budget spent: waiting 42s, about 1m0s left", "waiting 41s", "\ra line\n")

	terminal.Reset()
	s.draw(p.Ended(), p.Total, describeProgress(p, now), 16)
	output{t: t, stdout: terminal.String()}.shows("5/10").hides("not done")
}
