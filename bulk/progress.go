package bulk

import (
	"sync"
	"time"

	"github.com/harborkit/harborkit"
)

// Progress is the state of a job at one moment.
type Progress struct {
	Counts
	// Total is [Job.Total]: 0 if it is not known.
	Total int
	// WaitReason and WaitUntil describe the longest wait that an item is in. Both
	// are zero if there is none. A wait for a permit can end sooner. The job's own
	// pause in an outage is a [harborkit.WaitBackoff].
	WaitReason harborkit.WaitReason
	WaitUntil  time.Time
	// Finish is when the budget and the workers are expected to have got through the
	// remaining items, if others go on as they have. It is zero without [Job.Total]
	// and [Job.Client].
	Finish time.Time
}

// estimateEvery spaces out calls of Client.Estimate, which plays out whole windows.
const estimateEvery = time.Second

// A tally counts what happens in a job, and tells the job's callbacks.
type tally struct {
	lock       chan struct{} // not a mutex, which would stop a synctest clock under a callback that sleeps
	forecast   forecast
	workers    int
	onProgress func(Progress)

	progress   Progress
	failures   []Result
	unserved   int             // the items that are Failed because the service was unusable
	ran, calls int             // the items that were run or planned, and their declared calls
	running    map[string]bool // the keys of those that have not ended
	timed      int             // those whose Do has returned
	worked     time.Duration   // and the time that it took, less its calls' waits
	estimated  time.Time

	// A wait ends as an attempt is about to go, which must not wait for a callback:
	// that may be making a call which is behind the attempt.
	waitsMu sync.Mutex
	waits   map[*tracker]wait // nil stands for the item that is yet to start
}

type wait struct {
	reason harborkit.WaitReason
	until  time.Time
}

func newTally(f forecast, workers, total int, onProgress func(Progress)) *tally {
	return &tally{
		lock: make(chan struct{}, 1), forecast: f, workers: workers, onProgress: onProgress,
		progress: Progress{Total: total}, running: map[string]bool{}, waits: map[*tracker]wait{},
	}
}

func (t *tally) locked(f func()) {
	t.lock <- struct{}{}
	defer func() { <-t.lock }()
	f()
}

// starting notes an item that is about to run.
func (t *tally) starting(it Item) {
	t.locked(func() {
		if t.ran == 0 {
			t.estimated = time.Time{} // The last estimate counted items that were then skipped.
		}
		t.ran++
		t.running[it.Key] = true
		t.calls += it.calls()
	})
}

// addWork notes how long an item worked.
func (t *tally) addWork(d time.Duration) {
	t.locked(func() { t.timed, t.worked = t.timed+1, t.worked+d })
}

// ended counts a result, and calls tell before it reports progress.
func (t *tally) ended(r Result, tell func()) {
	t.locked(func() {
		t.progress.add(r.Outcome)
		delete(t.running, r.Key)
		if r.Err != nil && len(t.failures) < maxFailures {
			t.failures = append(t.failures, bounded(r))
		}
		if r.Outcome == Failed && isUnusable(r.Err) {
			t.unserved++
		}
		tell()
		t.publish()
	})
}

func (t *tally) anyFailure() (failed bool) {
	t.locked(func() { failed = t.progress.NotDone() > 0 })
	return failed
}

func (t *tally) waiting(who *tracker, reason harborkit.WaitReason, d time.Duration) {
	t.locked(func() {
		t.waitsMu.Lock()
		t.waits[who] = wait{reason, time.Now().Add(d)}
		t.waitsMu.Unlock()
		if reason == harborkit.WaitBudget || reason == harborkit.WaitRateLimited {
			t.estimated = time.Time{} // This may be the last news for a long time.
		}
		t.publish()
	})
}

func (t *tally) doneWaiting(who *tracker) {
	t.waitsMu.Lock()
	defer t.waitsMu.Unlock()
	delete(t.waits, who)
}

func (t *tally) publish() {
	if t.onProgress == nil {
		return
	}
	now := time.Now()
	t.estimate(now)
	p := t.progress
	t.waitsMu.Lock()
	for _, w := range t.waits {
		if w.until.After(now) && w.until.After(p.WaitUntil) {
			p.WaitReason, p.WaitUntil = w.reason, w.until
		}
	}
	t.waitsMu.Unlock()
	t.onProgress(p)
}

func (t *tally) estimate(now time.Time) {
	p := &t.progress
	if t.forecast.client == nil || p.Total == 0 {
		return
	}
	left := p.Total - p.Ended()
	if left > 0 && now.Sub(t.estimated) >= estimateEvery {
		// The client knows of the running items' calls: they are in flight, or in its queue.
		calls := max(0, left-len(t.running))
		if t.ran > 0 {
			calls = int(float64(calls) * float64(t.calls) / float64(t.ran))
		}
		rounds := float64(left) / float64(t.workers) / float64(max(1, t.timed))
		t.estimated, p.Finish = now, now.Add(max(t.forecast.wait(calls), time.Duration(rounds*float64(t.worked))))
	}
	if left <= 0 || p.Finish.Before(now) {
		p.Finish = now
	}
}
