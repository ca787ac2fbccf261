package bulk

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/pace"
)

// A tally counts what happens in a job. It is safe for concurrent use.
type tally struct {
	job   *pace.Job // is told the job's speed and the calls that it has left
	total int
	busy  func() int // counts the workers that have an item

	mu         sync.Mutex
	counts     Counts
	failures   []Result
	unserved   int             // the items that are Failed because the service was unusable
	ran, calls int             // the items that were run or planned, and their declared calls
	running    map[string]bool // the keys of those that have not ended
	recent     work
	waits      map[*tracker]wait
	changed    bool // the last estimate no longer holds
}

// work is what recent items took. It is a moving sum, in which about the last fifty count.
type work struct {
	items, calls float64
	seconds      float64 // in Do, less its calls' waits
	serial       float64 // seconds in reading the items and in the callbacks, which no worker can share
}

// perItem returns the seconds that an item adds to the job.
func (t *tally) perItem() float64 {
	return (t.recent.seconds/float64(max(1, t.busy())) + t.recent.serial) / max(1, t.recent.items)
}

type wait struct {
	reason harborkit.WaitReason
	until  time.Time
}

func newTally(job *pace.Job, total int, busy func() int) *tally {
	return &tally{job: job, total: total, busy: busy, running: map[string]bool{}, waits: map[*tracker]wait{}}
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

// addWork notes what an item took.
func (t *tally) addWork(calls int, d time.Duration) {
	const kept = 0.98 // of the weight of the earlier items
	t.mu.Lock()
	defer t.mu.Unlock()
	w := &t.recent
	w.items = w.items*kept + 1
	w.calls = w.calls*kept + float64(calls)
	w.seconds = w.seconds*kept + d.Seconds()
	w.serial *= kept

	callsEach := w.calls / w.items
	callsPerSecond := callsEach / max(t.perItem(), 1e-6)
	itemsLeft := max(0, t.total-t.counts.Ended())
	t.job.Update(callsPerSecond, int(math.Ceil(callsEach*float64(itemsLeft))))
}

// addSerial notes time that held up all the workers.
func (t *tally) addSerial(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent.serial += d.Seconds()
}

func (t *tally) ended(r Result) {
	unserved := r.Outcome == Failed && (isUnusable(r.Err) || isHeldBack(r.Err))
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

// incomplete returns the error of a job that has reached its end with failures.
func (t *tally) incomplete() error {
	err := fmt.Errorf("%w: %s", ErrIncomplete, t.counts.summary())
	if t.unserved > 0 && t.unserved+t.counts.Blocked == t.counts.NotDone() {
		return fmt.Errorf("%w: %w", ErrTryLater, err)
	}
	return err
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
	if reason == harborkit.WaitBudget || reason == harborkit.WaitRateLimited {
		t.changed = true // No item may end for a long time, so the estimate is made now.
	}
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
	p := Progress{Counts: t.counts, Total: t.total}
	now := time.Now()
	for _, w := range t.waits {
		if w.until.After(now) && w.until.After(p.WaitUntil) {
			p.WaitReason = w.reason
			p.WaitUntil = w.until
		}
	}
	left := remainder{items: t.total - t.counts.Ended(), changed: t.changed}
	t.changed = false
	left.calls = max(0, left.items-len(t.running))
	if t.ran > 0 {
		left.calls = int(float64(left.calls) * float64(t.calls) / float64(t.ran))
	}
	left.work = time.Duration(float64(left.items) * t.perItem() * float64(time.Second))
	return p, left
}
