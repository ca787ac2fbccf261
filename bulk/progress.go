package bulk

import (
	"context"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
)

// Progress is the state of a job at one moment.
type Progress struct {
	Counts
	// Total is [Job.Total]: 0 if it is not known.
	Total int
	// WaitReason and WaitUntil describe the longest wait that an item is in. Both
	// are zero if there is none. A wait for a permit can end sooner. The reason is
	// [harborkit.WaitYield] while the job leaves room for others, and
	// [harborkit.WaitBackoff] while it waits for the service. It is [WaitTurn] while
	// it waits for another run to be out of the way.
	WaitReason harborkit.WaitReason
	WaitUntil  time.Time
	// Finish is when the budget and the workers are expected to have got through the
	// remaining items, if others go on as they have. It is zero without [Job.Total]
	// and [Job.Client].
	Finish time.Time
}

// estimateEvery spaces out calls of Client.Estimate, which plays out whole windows.
const estimateEvery = 5 * time.Second

// A reporter runs a job's callbacks on one goroutine of its own, so that no two
// run at once and none runs under a lock.
type reporter struct {
	ctx        context.Context
	client     Client // may be nil
	tally      *tally
	onProgress func(Progress)

	results chan func()
	news    chan struct{} // a wait has begun
	closed  chan struct{}

	finish    time.Time // when the job is expected to end
	estimated time.Time // when that was worked out
}

func startReporter(ctx context.Context, c Client, t *tally, onProgress func(Progress)) *reporter {
	r := &reporter{
		ctx: ctx, client: c, tally: t, onProgress: onProgress,
		results: make(chan func()), news: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	go r.run()
	return r
}

func (r *reporter) run() {
	defer close(r.closed)
	for {
		select {
		case report, ok := <-r.results:
			if !ok {
				return
			}
			report()
		case <-r.news:
			r.publish()
		}
	}
}

// close returns when no callback is running, or will.
func (r *reporter) close() {
	close(r.results)
	<-r.closed
}

// ended counts a result, calls tell, and reports progress. It returns when it has done so.
func (r *reporter) ended(result Result, tell func()) {
	done := make(chan struct{})
	r.results <- func() {
		defer close(done)
		began := time.Now()
		r.tally.ended(result)
		tell()
		r.publish()
		r.tally.addSerial(time.Since(began))
	}
	<-done
}

// waiting notes a wait that is beginning. It does not wait for the callback, which
// may be making a call that is behind this one.
func (r *reporter) waiting(who *tracker, reason harborkit.WaitReason, d time.Duration) {
	r.tally.waiting(who, reason, d)
	select {
	case r.news <- struct{}{}:
	default:
	}
}

func (r *reporter) publish() {
	if r.onProgress == nil {
		return
	}
	p, left := r.tally.progress()
	if r.client != nil && p.Total > 0 {
		p.Finish = r.expectedFinish(left)
	}
	r.onProgress(p)
}

// expectedFinish returns when the job should end. It asks the client only if the last answer is stale.
func (r *reporter) expectedFinish(left remainder) time.Time {
	now := time.Now()
	if left.items <= 0 {
		return now
	}
	if left.changed || now.Sub(r.estimated) >= estimateEvery {
		r.estimated = now
		r.finish = now.Add(max(r.client.Estimate(r.ctx, left.calls), left.work))
	}
	if r.finish.Before(now) {
		return now
	}
	return r.finish
}

// estimate returns how long the budget would hold up a job's calls.
func estimate(ctx context.Context, c Client, calls int) time.Duration {
	if c == nil || calls == 0 {
		return 0
	}
	return c.Estimate(callctx.BackgroundByDefault(ctx), calls)
}
