package main

import (
	"fmt"
	"io"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

// A narrator prints a job's progress: when its pace changes, every two seconds, and at its end.
type narrator struct {
	out    io.Writer
	client *harborkit.LinkHarbor

	start, printed time.Time
	minuteEnds     time.Time
	pace           harborkit.WaitReason // empty at full speed
}

func newNarrator(out io.Writer, client *harborkit.LinkHarbor) *narrator {
	return &narrator{out: out, client: client, start: time.Now()}
}

func (n *narrator) tell(p bulk.Progress) {
	budget := n.client.Remaining()
	if n.minuteEnds.IsZero() {
		n.minuteEnds = budget.ResetAt
	}
	var news string
	switch {
	case budget.ResetAt.Sub(n.minuteEnds) > 30*time.Second:
		n.minuteEnds = budget.ResetAt
		n.pace = ""
		news = "a new minute: full speed again"
	case p.WaitReason != "" && p.WaitReason != n.pace:
		n.pace = p.WaitReason
		news = describeWait(p)
	case p.Ended() == p.Total:
		news = "finished"
	case n.printed.IsZero():
		news = "full speed"
	case time.Since(n.printed) >= 2*time.Second:
		news = fmt.Sprintf("about %v to go", time.Until(p.Finish).Round(time.Second))
	default:
		return
	}
	n.printed = time.Now()
	fmt.Fprintf(n.out, "%5.1fs  %4d/%d done  budget %3d  %s\n", time.Since(n.start).Seconds(), p.Done, p.Total, budget.Left, news)
}

func describeWait(p bulk.Progress) string {
	wait := time.Until(p.WaitUntil).Round(time.Millisecond)
	switch p.WaitReason {
	case harborkit.WaitYield:
		return "slowing down, to leave room for other programs"
	case harborkit.WaitBudget:
		return fmt.Sprintf("waiting %v for the next minute", wait)
	default:
		return fmt.Sprintf("waiting %v (%s)", wait, p.WaitReason)
	}
}
