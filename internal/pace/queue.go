package pace

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

// A lane is a priority. A lower one goes first.
type lane int

const (
	urgent lane = iota // foreground, and too near its deadline to be spaced out
	foreground
	background
	lanes
)

func laneOf(isBackground bool) lane {
	if isBackground {
		return background
	}
	return foreground
}

// A queue orders waiters by lane and then by arrival. Only the first looks at the
// budget, so a crowd costs nothing. Being first is not held: a waiter asks each
// time it wakes, so a more urgent one passes it at once.
type queue struct {
	mu      sync.Mutex
	waiters [lanes]list.List // of *waiter
	notices [lanes]notice
}

// A notice is the wait that a lane's first waiter has announced. It stands until that waiter leaves the lane.
type notice struct {
	by    *waiter
	until time.Time
	stall bool // nobody in this lane or a later one goes before until
}

type waiter struct {
	deadline time.Time     // zero for none
	wake     chan struct{} // it may be first now, or the budget may have changed
	served   atomic.Bool   // it has its permit, and is about to leave

	lane  lane
	place *list.Element
	away  bool // it is running its caller's code, and others may pass
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// join adds a waiter at the back of a lane, or at its front. It must leave.
func (q *queue) join(l lane, deadline time.Time, front bool) *waiter {
	w := &waiter{deadline: deadline, wake: make(chan struct{}, 1), lane: l}
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.place = q.waiters[l].PushBack(w); front {
		q.waiters[l].MoveToFront(w.place)
	}
	return w
}

func (q *queue) leave(w *waiter) { q.change(func() { q.remove(w) }) }

// hurry moves w to the urgent lane.
func (q *queue) hurry(w *waiter) {
	q.change(func() {
		q.remove(w)
		w.lane, w.place = urgent, q.waiters[urgent].PushBack(w)
	})
}

// stepAside runs f while others may pass w, which keeps its place.
func (q *queue) stepAside(w *waiter, f func()) {
	q.change(func() { w.away = true })
	f()
	q.change(func() { w.away = false })
}

// wakeFirst tells the first waiter that the budget has changed.
func (q *queue) wakeFirst() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if first := q.first(); first != nil {
		first.signal()
	}
}

// change applies f, and wakes the waiter that this makes first.
func (q *queue) change(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	was := q.first()
	f()
	if first := q.first(); first != nil && first != was {
		first.signal()
	}
}

func (q *queue) remove(w *waiter) {
	q.waiters[w.lane].Remove(w.place)
	if q.notices[w.lane].by == w {
		q.notices[w.lane] = notice{}
	}
}

func (q *queue) first() *waiter {
	for l := range lanes {
		for place := q.waiters[l].Front(); place != nil; place = place.Next() {
			if w := place.Value.(*waiter); !w.away {
				return w
			}
		}
	}
	return nil
}

// ahead counts the waiters that a newcomer to a lane would be behind.
func (q *queue) ahead(of lane) (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for l := range of + 1 {
		for place := q.waiters[l].Front(); place != nil; place = place.Next() {
			if !place.Value.(*waiter).served.Load() {
				n++
			}
		}
	}
	return n
}

// position reports whether w is first, and until when those ahead of it are stalled.
func (q *queue) position(w *waiter) (first bool, stalled time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, n := range q.notices[:w.lane+1] {
		if n.stall && n.until.After(stalled) {
			stalled = n.until
		}
	}
	return q.first() == w, stalled
}

// announce posts w's wait, and reports whether it is news. A stall wakes the
// waiters whose deadline is before until, so that they fail at once.
func (q *queue) announce(w *waiter, until time.Time, stall bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := &q.notices[w.lane]; n.until.Sub(until).Abs() <= time.Second && (n.stall || !stall) {
		return false
	}
	q.notices[w.lane] = notice{w, until, stall}
	for l := w.lane; stall && l < lanes; l++ {
		for place := q.waiters[l].Front(); place != nil; place = place.Next() {
			if other := place.Value.(*waiter); other != w && other.misses(until) {
				other.signal()
			}
		}
	}
	return true
}

// misses reports whether w's deadline comes by t.
func (w *waiter) misses(t time.Time) bool { return !w.deadline.IsZero() && !t.Before(w.deadline) }
