package bulk

import (
	"sync"
	"time"

	"github.com/harborkit/harborkit"
)

// A tally counts what happens in a job. It is safe for concurrent use.
type tally struct {
	workers, total int

	mu         sync.Mutex
	counts     Counts
	failures   []Result
	unserved   int               // the items that are Failed because the service was unusable
	ran, calls int               // the items that were run or planned, and their declared calls
	running    map[string]bool   // the keys of those that have not ended
	timed      int               // those whose Do has returned
	worked     time.Duration     // and the time that it took, less its calls' waits
	waits      map[*tracker]wait // nil stands for the item that is yet to start
	changed    bool              // the last estimate no longer holds
}

type wait struct {
	reason harborkit.WaitReason
	until  time.Time
}

func newTally(workers, total int) *tally {
	return &tally{workers: workers, total: total, running: map[string]bool{}, waits: map[*tracker]wait{}}
}

// starting notes an item that is about to run.
func (t *tally) starting(it Item) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = t.changed || t.ran == 0 // The last estimate counted items that were then skipped.
	t.ran++
	t.running[it.Key] = true
	t.calls += it.calls()
}

// addWork notes how long an item worked.
func (t *tally) addWork(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timed, t.worked = t.timed+1, t.worked+d
}

func (t *tally) ended(r Result) {
	unserved := r.Outcome == Failed && isUnusable(r.Err)
	if r.Err != nil {
		r = bounded(r)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.add(r.Outcome)
	delete(t.running, r.Key)
	if r.Err != nil && len(t.failures) < maxFailures {
		t.failures = append(t.failures, r)
	}
	if unserved {
		t.unserved++
	}
}

func (t *tally) anyFailure() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts.NotDone() > 0
}

func (t *tally) waiting(who *tracker, reason harborkit.WaitReason, d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waits[who] = wait{reason, time.Now().Add(d)}
	t.changed = t.changed || reason == harborkit.WaitBudget || reason == harborkit.WaitRateLimited // It may be the last news for long.
}

func (t *tally) doneWaiting(who *tracker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.waits, who)
}

// A remainder is what a job has left to do.
type remainder struct {
	items   int
	calls   int           // of the items that have not started; the client knows of the others'
	work    time.Duration // that the workers need for the items
	changed bool          // the estimate from the last remainder no longer holds
}

// progress returns the job's progress without its Finish, and what that follows from.
func (t *tally) progress() (Progress, remainder) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, now := Progress{Counts: t.counts, Total: t.total}, time.Now()
	for _, w := range t.waits {
		if w.until.After(now) && w.until.After(p.WaitUntil) {
			p.WaitReason, p.WaitUntil = w.reason, w.until
		}
	}
	left := remainder{items: t.total - t.counts.Ended(), changed: t.changed}
	if left.calls, t.changed = max(0, left.items-len(t.running)), false; t.ran > 0 {
		left.calls = int(float64(left.calls) * float64(t.calls) / float64(t.ran))
	}
	left.work = time.Duration(float64(left.items) / float64(t.workers) / float64(max(1, t.timed)) * float64(t.worked))
	return p, left
}
