package pace

import (
	"container/list"
	"context"
	"iter"
	"slices"
	"sync"
	"time"
)

// A rank is a priority. A lower one goes first.
type rank int

const (
	urgent rank = iota // foreground, and too near its deadline to be spaced out
	foreground
	background
)

// A queue orders the callers that wait for a permit, by rank and then by arrival.
//
// It has a lane for each rank, and separate lanes for each job, as one job may have to wait
// while another goes. Only the first waiter in a lane, its leader, looks at the budget, and it
// does so for all who are behind it. So a crowd of waiters costs no more than one. A lane has
// no leader while anybody waits in a lane of a more urgent rank.
type queue struct {
	mu    sync.Mutex
	lanes []*lane
}

type laneKey struct {
	rank rank
	job  *Job // nil outside a job
}

type lane struct {
	laneKey
	waiters list.List // of *waiter
	leader  *waiter   // the one that was last told that it is first
	serving bool      // a waiter is looking at the budget
	notice  notice
}

// holdsUp reports whether a stall in l is a stall in other too.
func (l *lane) holdsUp(other *lane) bool { return l == other || l.rank < other.rank }

// A notice is the wait that a lane's leader has announced. It stands until that waiter leaves the lane.
type notice struct {
	by    *waiter
	until time.Time
	stall bool // nobody in this lane, or of a less urgent rank, can go before until
}

// A waiter is a caller in a queue.
type waiter struct {
	deadline time.Time     // zero for none
	wake     chan struct{} // signals that it may be first now, or have its permit, or that the budget may have changed

	// These change only under queue.mu.
	want   Want
	lane   *lane
	place  *list.Element // nil once it is out of the lane
	away   bool          // it is running its caller's code, and others may pass
	permit *Permit
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *waiter) clearSignal() {
	select {
	case <-w.wake:
	default:
	}
}

// sleep returns when w is signalled, when ctx ends, or at until if that is not zero.
func (w *waiter) sleep(ctx context.Context, until time.Time) {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(time.Until(until))
	}
	select {
	case <-timeout:
	case <-w.wake:
	case <-ctx.Done():
	}
}

// misses reports whether w's deadline comes by t.
func (w *waiter) misses(t time.Time) bool { return !w.deadline.IsZero() && !t.Before(w.deadline) }

func (w *waiter) isQueued() bool { return w.place != nil }

// remove takes w out of its lane, if it is in it.
func (w *waiter) remove() {
	if !w.isQueued() {
		return
	}
	w.lane.waiters.Remove(w.place)
	w.place = nil
	if w.lane.notice.by == w {
		w.lane.notice = notice{}
	}
}

// join puts w at the back of a lane, or at its front.
func (q *queue) join(w *waiter, key laneKey, atFront bool) {
	q.change(func() { q.add(w, key, atFront) })
}

// leave takes w out of the queue, if it is still in it.
func (q *queue) leave(w *waiter) { q.change(w.remove) }

// hurry moves w to an urgent lane, unless it has been served meanwhile.
func (q *queue) hurry(w *waiter) {
	q.change(func() {
		if w.isQueued() {
			w.remove()
			w.want.Urgent = true
			q.add(w, laneKey{urgent, w.lane.job}, false)
		}
	})
}

// stepAside runs f while others may pass w, which keeps its place.
func (q *queue) stepAside(w *waiter, f func()) {
	q.change(func() { w.away = true })
	f()
	q.change(func() { w.away = false })
}

// change applies f under the lock, and wakes the waiters that this makes leaders.
func (q *queue) change(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f()
	q.lanes = slices.DeleteFunc(q.lanes, func(l *lane) bool { return l.job != nil && l.waiters.Len() == 0 })
	for _, l := range q.lanes {
		first := q.first(l)
		if first != nil && first != l.leader {
			first.signal()
		}
		l.leader = first
	}
}

// add is join with q.mu held.
func (q *queue) add(w *waiter, key laneKey, atFront bool) {
	if i := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.laneKey == key }); i >= 0 {
		w.lane = q.lanes[i]
	} else {
		w.lane = &lane{laneKey: key}
		q.lanes = append(q.lanes, w.lane)
	}
	if atFront {
		w.place = w.lane.waiters.PushFront(w)
	} else {
		w.place = w.lane.waiters.PushBack(w)
	}
}

// first returns the waiter of l whose turn it is, if any. q.mu is held.
func (q *queue) first(l *lane) *waiter {
	for _, other := range q.lanes {
		if other.rank < l.rank && nextPresent(other.waiters.Front()) != nil {
			return nil
		}
	}
	return nextPresent(l.waiters.Front())
}

// nextPresent returns the first waiter from place on that is not away, or nil.
func nextPresent(place *list.Element) *waiter {
	for ; place != nil; place = place.Next() {
		if w := place.Value.(*waiter); !w.away {
			return w
		}
	}
	return nil
}

// wakeLeaders tells the leaders that the budget has changed.
func (q *queue) wakeLeaders() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		if l.leader != nil {
			l.leader.signal()
		}
	}
}

// ahead counts the waiters that a newcomer to a lane would be behind, leaving out those of other jobs.
func (q *queue) ahead(key laneKey) (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		if l.rank < key.rank || l.rank == key.rank && (l.job == nil || l.job == key.job) {
			n += l.waiters.Len()
		}
	}
	return n
}

// position reports whether w has its permit, whether it is first, and until when those ahead
// of it are stalled. A waiter that is first must serve its lane, and then call deliver.
func (q *queue) position(w *waiter) (served, first bool, stalledUntil time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		if l.notice.stall && l.holdsUp(w.lane) {
			stalledUntil = later(stalledUntil, l.notice.until)
		}
	}
	served = w.permit != nil
	first = !served && w.lane.leader == w && !w.lane.serving
	if first {
		w.lane.serving = true
	}
	return served, first, stalledUntil
}

// from yields first and those behind it in its lane. The queue is locked meanwhile.
func (q *queue) from(first *waiter) iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		for w := nextPresent(first.place); w != nil; w = nextPresent(w.place.Next()) {
			if !yield(w) {
				return
			}
		}
	}
}

// A grant is a permit on its way to a waiter.
type grant struct {
	to     *waiter
	permit *Permit
}

// deliver hands out the permits that w got for its lane, and returns those whose waiters have gone.
func (q *queue) deliver(w *waiter, grants []grant) (unclaimed []*Permit) {
	q.change(func() {
		w.lane.serving = false
		if w.lane.leader != w {
			// A new leader could not serve while w did. Forgetting it makes change wake it again.
			w.lane.leader = nil
		}
		for _, g := range grants {
			if !g.to.isQueued() {
				unclaimed = append(unclaimed, g.permit)
				continue
			}
			g.to.remove()
			g.to.permit = g.permit
			g.to.signal()
		}
	})
	return unclaimed
}

// announce posts w's wait as its lane's notice, and reports whether it differs from the last.
// A stall wakes the waiters whose deadline is before until, so that they fail at once.
func (q *queue) announce(w *waiter, until time.Time, stall bool) (isNew bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := w.lane.notice
	sameTime := last.until.Sub(until).Abs() <= time.Second
	newStall := stall && !last.stall
	if !w.isQueued() || sameTime && !newStall {
		return false
	}
	w.lane.notice = notice{w, until, stall}
	if !stall {
		return true
	}
	for _, l := range q.lanes {
		if !w.lane.holdsUp(l) {
			continue
		}
		for place := l.waiters.Front(); place != nil; place = place.Next() {
			if other := place.Value.(*waiter); other != w && other.misses(until) {
				other.signal()
			}
		}
	}
	return true
}
