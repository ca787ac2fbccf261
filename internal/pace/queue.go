package pace

import (
	"container/list"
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

// A queue orders waiters by rank and then by arrival. Each job has lanes of its own, as
// one may have to wait while another goes. Only the first in a lane looks at the budget,
// for all who are behind it, so a crowd costs nothing. Being first is not held: a
// waiter asks each time it wakes, so a more urgent one passes it at once.
type queue struct {
	mu    sync.Mutex
	lanes []*lane
}

type lane struct {
	rank    rank
	job     *Job
	waiters list.List // of *waiter
	leader  *waiter   // the one that was last told that it is first
	serving bool      // a waiter is looking at the budget
	notice  notice
}

// A notice is the wait that a lane's first waiter has announced. It stands until that waiter leaves the lane.
type notice struct {
	by    *waiter
	until time.Time
	stall bool // nobody in this lane or of a later rank goes before until
}

type waiter struct {
	deadline time.Time     // zero for none
	wake     chan struct{} // it may be first now, or have its permit, or the budget may have changed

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

// misses reports whether w's deadline comes by t.
func (w *waiter) misses(t time.Time) bool { return !w.deadline.IsZero() && !t.Before(w.deadline) }

// change applies f, and wakes the waiters that this makes first.
func (q *queue) change(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f()
	q.lanes = slices.DeleteFunc(q.lanes, func(l *lane) bool { return l.job != nil && l.waiters.Len() == 0 })
	for _, l := range q.lanes {
		if first := q.first(l); first != l.leader {
			if l.leader = first; first != nil {
				first.signal()
			}
		}
	}
}

// add puts w at the back of a lane, or at its front.
func (q *queue) add(w *waiter, r rank, job *Job, front bool) {
	i := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.rank == r && l.job == job })
	if i < 0 {
		i, q.lanes = len(q.lanes), append(q.lanes, &lane{rank: r, job: job})
	}
	w.lane = q.lanes[i]
	if w.place = w.lane.waiters.PushBack(w); front {
		w.lane.waiters.MoveToFront(w.place)
	}
}

// remove takes w out of its lane, and reports whether it was in it.
func (w *waiter) remove() bool {
	if w.place == nil {
		return false
	}
	w.lane.waiters.Remove(w.place)
	if w.place = nil; w.lane.notice.by == w {
		w.lane.notice = notice{}
	}
	return true
}

// hurry moves w to an urgent lane.
func (q *queue) hurry(w *waiter) {
	q.change(func() {
		if w.remove() {
			w.want.Urgent = true
			q.add(w, urgent, w.lane.job, false)
		}
	})
}

// stepAside runs f while others may pass w, which keeps its place.
func (q *queue) stepAside(w *waiter, f func()) {
	q.change(func() { w.away = true })
	f()
	q.change(func() { w.away = false })
}

// wakeFirst tells the first waiters that the budget has changed.
func (q *queue) wakeFirst() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		if l.leader != nil {
			l.leader.signal()
		}
	}
}

// first returns the waiter of l whose turn it is, if any.
func (q *queue) first(l *lane) *waiter {
	if slices.ContainsFunc(q.lanes, func(other *lane) bool { return other.rank < l.rank && present(other.waiters.Front()) != nil }) {
		return nil
	}
	return present(l.waiters.Front())
}

// present returns the first waiter from place on that is not away.
func present(place *list.Element) *waiter {
	for ; place != nil; place = place.Next() {
		if w := place.Value.(*waiter); !w.away {
			return w
		}
	}
	return nil
}

// ahead counts the waiters that a newcomer would be behind, other than those of other jobs.
func (q *queue) ahead(r rank, job *Job) (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		if l.rank < r || l.rank == r && (l.job == nil || l.job == job) {
			n += l.waiters.Len()
		}
	}
	return n
}

// position reports whether w has its permit; or else whether it is first, and so must
// serve its lane, and until when those ahead of it are stalled.
func (q *queue) position(w *waiter) (served, first bool, stalled time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		if l.notice.stall && (l == w.lane || l.rank < w.lane.rank) {
			stalled = later(stalled, l.notice.until)
		}
	}
	if first = w.permit == nil && w.lane.leader == w && !w.lane.serving; first {
		w.lane.serving = true
	}
	return w.permit != nil, first, stalled
}

// each calls f for w and those behind it in its lane, until f returns false.
func (q *queue) each(w *waiter, f func(*waiter) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for w = present(w.place); w != nil && f(w); {
		w = present(w.place.Next())
	}
}

// A grant is a permit on its way to a waiter.
type grant struct {
	to     *waiter
	permit *Permit
}

// deliver ends w's serving of its lane, and returns the permits whose waiters have gone.
func (q *queue) deliver(w *waiter, grants []grant) (unclaimed []*Permit) {
	q.change(func() {
		if w.lane.serving = false; w.lane.leader != w {
			w.lane.leader = nil // It was turned away meanwhile, so it is told again.
		}
		for _, g := range grants {
			if !g.to.remove() {
				unclaimed = append(unclaimed, g.permit)
				continue
			}
			g.to.permit = g.permit
			g.to.signal()
		}
	})
	return unclaimed
}

// announce posts w's wait, and reports whether it is news. A stall wakes the
// waiters whose deadline is before until, so that they fail at once.
func (q *queue) announce(w *waiter, until time.Time, stall bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := &w.lane.notice; w.place == nil || n.until.Sub(until).Abs() <= time.Second && (n.stall || !stall) {
		return false
	}
	w.lane.notice = notice{w, until, stall}
	for _, l := range q.lanes {
		for place := l.waiters.Front(); stall && place != nil && (l == w.lane || l.rank > w.lane.rank); place = place.Next() {
			if other := place.Value.(*waiter); other != w && other.misses(until) {
				other.signal()
			}
		}
	}
	return true
}
