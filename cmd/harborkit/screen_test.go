package main

import (
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

func TestTheBarCountsDownAndIsErasedBeforeALine(t *testing.T) {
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
	output{t: t, stdout: terminal.String()}.shows("50%", "5/10, 1 not done, budget spent: waiting until "+p.WaitUntil.Format("15:04:05")+", about 1m0s left", "about 59s left", "\ra line\n")

	terminal.Reset()
	s.draw(p.Ended(), p.Total, describeProgress(p, now), 16)
	output{t: t, stdout: terminal.String()}.shows("5/10").hides("not done")
}

// rows returns what a console with no escape codes would show of text.
func rows(text string) []string {
	var rows []string
	for line := range strings.SplitSeq(text, "\n") {
		var row []rune
		for pass := range strings.SplitSeq(line, "\r") {
			over := []rune(pass)
			row = append(over, row[min(len(over), len(row)):]...)
		}
		rows = append(rows, strings.TrimRight(string(row), " "))
	}
	return rows
}

func TestTheBarLeavesNothingBehind(t *testing.T) {
	for _, columns := range []int{3, 40, 200} {
		var terminal strings.Builder
		s := &screen{stdout: &terminal, stderr: &terminal}
		s.draw(1, 3, strings.Repeat("x", 60), columns)
		if row := rows(terminal.String())[0]; len([]rune(row)) >= columns {
			t.Errorf("%q would wrap at %d columns", row, columns)
		}
		s.draw(2, 3, "short", columns)
		if row := rows(terminal.String())[0]; strings.Contains(row, "x") {
			t.Errorf("the longer bar shows through: %q", row)
		}
		if columns > 3 {
			terminal.WriteString("^C")
		}
		s.note("a")
		s.draw(3, 3, "last", columns)
		s.removeBar()
		if got := strings.Join(rows(terminal.String()), "|"); got != "a|" {
			t.Errorf("at %d columns the terminal shows %q", columns, got)
		}
	}
}
