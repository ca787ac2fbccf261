package bulk

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
)

// An Outcome is how an item ended. Later releases may add more.
type Outcome string

// The outcomes that need no attention.
const (
	Done    Outcome = "done"    // it succeeded in this run
	Skipped Outcome = "skipped" // an earlier run did it
	Planned Outcome = "planned" // it would run, were this not a dry run
)

// The outcomes that are failures.
const (
	// Failed is an error after which the item can safely run again, as it will in the next run.
	Failed Outcome = "failed"
	// Blocked is an item held back by another's failure. The next run looks at it again.
	Blocked Outcome = "blocked"
	// Unknown is an item that was sent and may have been applied. It runs again
	// only if it is [Item.Repeatable] or the job has [Job.RerunUnknown]. [Job.Arrived]
	// settles it without running it.
	Unknown Outcome = "unknown"
	// Partial is an item that failed after a write of its was certainly applied,
	// as when a 2xx has an unusable body. A call declared [harborkit.Repeatable]
	// does not count. It runs again only if it is [Item.Repeatable] or has [Item.Redo].
	Partial Outcome = "partial"
	// Edited is an item that was done, and has changed since. It runs again only
	// if it is [Item.Repeatable] or has [Item.Redo].
	Edited Outcome = "edited"
	// Conflict is a row of a [Merge] that was left, as writing it might lose somebody's work.
	Conflict Outcome = "conflict"
)

// A Result is the end of one item.
type Result struct {
	Key     string
	Outcome Outcome
	// Err is set if and only if the outcome is a failure.
	Err error
}

// String gives the result as one line that is safe to print on a terminal.
func (r Result) String() string {
	s := fmt.Sprintf("%s %s", r.Outcome, plain.Quote(r.Key))
	if r.Err != nil {
		s += ": " + plain.Short(r.Err.Error(), maxLine)
	}
	return s
}

// Counts is the number of items with each [Outcome].
type Counts struct {
	Done, Skipped, Planned                              int
	Failed, Blocked, Unknown, Partial, Edited, Conflict int
}

// Ended returns the sum of the counts.
func (c Counts) Ended() int { return c.Done + c.Skipped + c.Planned + c.NotDone() }

// NotDone returns the number of failures of all kinds.
func (c Counts) NotDone() int {
	return c.Failed + c.Blocked + c.Unknown + c.Partial + c.Edited + c.Conflict
}

type counter struct {
	outcome Outcome
	n       *int
}

func (c *Counts) counters() [9]counter {
	return [...]counter{
		{Planned, &c.Planned}, {Done, &c.Done}, {Skipped, &c.Skipped}, {Failed, &c.Failed},
		{Blocked, &c.Blocked}, {Unknown, &c.Unknown}, {Partial, &c.Partial}, {Edited, &c.Edited}, {Conflict, &c.Conflict},
	}
}

func (c *Counts) add(o Outcome) {
	for _, counter := range c.counters() {
		if counter.outcome == o {
			*counter.n++
		}
	}
}

func (c Counts) plus(more Counts) Counts {
	for i, counter := range more.counters() {
		*c.counters()[i].n += *counter.n
	}
	return c
}

// summary lists the counts that are not zero.
func (c Counts) summary() string {
	var parts []string
	for _, counter := range c.counters() {
		if *counter.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", *counter.n, counter.outcome))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "0 done")
}

// A Report is what became of a job.
type Report struct {
	Counts
	// Total is the number of items if the job read them all, and otherwise
	// [Job.Total]. Those that have not ended are left to do.
	Total int
	// Requests and Estimate are the cost of a dry run's [Planned] items: their
	// calls, and how long the budget would hold those up.
	Requests int
	Estimate time.Duration
	// Restarted means that [Job.Restart] took effect, so the next run resumes
	// without it. Otherwise the journal still holds the earlier runs.
	Restarted bool

	journalFile string
	failures    []Result
}

// AllSkipped reports whether the job had items, and earlier runs had done them all.
func (r Report) AllSkipped() bool { return r.Skipped > 0 && r.Skipped == r.Total }

// Failures lists the first 1,000 items that ended in a failure, in order of ending.
// An error that holds over 4 KiB is kept only as the start of its text. [Counts] has
// the number of all failures, and [Job.OnResult] gets each one whole.
func (r Report) Failures() iter.Seq[Result] { return slices.Values(r.failures) }

// String sums up the job in one line.
func (r Report) String() string {
	if r.AllSkipped() {
		s := fmt.Sprintf("nothing to do: all %d skipped, as done in an earlier run; to do them again, restart the job", r.Skipped)
		if r.journalFile != "" {
			s += " or delete " + plain.Line(r.journalFile)
		}
		return s
	}
	s := r.summary()
	if left := r.Total - r.Ended(); left > 0 {
		s += fmt.Sprintf(", %d left to do", left)
	}
	if r.Planned > 0 {
		s += "; " + cost(r.Requests, r.Estimate)
	}
	return s
}

func cost(requests int, wait time.Duration) string {
	s := fmt.Sprintf("%d requests", requests)
	if requests == 1 {
		s = "1 request"
	}
	wait = wait.Round(time.Second)
	if wait > 0 {
		s += fmt.Sprintf(", about %v", wait)
	}
	return s
}
