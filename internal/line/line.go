// Package line is a first-come, first-served lock whose waiters can give up, and
// are turned away early when they cannot reach the front before their deadline.
package line

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// A Line lets one goroutine at a time be at its front. The zero value is empty.
// Entering and leaving cost the same however long it is.
type Line struct {
	mu       sync.Mutex
	occupied bool
	waiting  list.List // of *waiter
	stall    *Stall
}

// A Stall is the news that the line will not move for a while.
type Stall struct {
	Until time.Time
}

type waiter struct {
	deadline time.Time   // zero for none
	verdict  chan *Stall // nil admits the waiter
}

// Enter waits for the front of the line. On success it returns nil, nil and the
// caller must Leave. It returns a stall that would outlast ctx's deadline, or
// ctx's error.
func (l *Line) Enter(ctx context.Context) (*Stall, error) {
	l.mu.Lock()
	if !l.occupied {
		l.occupied = true
		l.mu.Unlock()
		return nil, nil
	}
	w := &waiter{verdict: make(chan *Stall, 1)}
	w.deadline, _ = ctx.Deadline()
	if stall := l.stall; stall != nil && w.misses(stall) {
		l.mu.Unlock()
		return stall, nil
	}
	place := l.waiting.PushBack(w)
	l.mu.Unlock()

	select {
	case stall := <-w.verdict:
		return stall, nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.Remove(place)
	select {
	case stall := <-w.verdict:
		if stall == nil {
			l.admitNext() // Admitted at the same moment: pass it on.
		}
	default:
	}
	return nil, ctx.Err()
}

func (w *waiter) misses(s *Stall) bool {
	return !w.deadline.IsZero() && s.Until.After(w.deadline)
}

// Stall is called from the front to turn away those who cannot wait until then.
// It holds until the front leaves, and takes time in proportion to the line.
func (l *Line) Stall(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stall = &Stall{until}
	for place := l.waiting.Front(); place != nil; {
		next := place.Next()
		if w := place.Value.(*waiter); w.misses(l.stall) {
			l.waiting.Remove(place)
			w.verdict <- l.stall
		}
		place = next
	}
}

// Leave gives the front to the next in line.
func (l *Line) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.admitNext()
}

func (l *Line) admitNext() {
	l.stall = nil
	first := l.waiting.Front()
	if first == nil {
		l.occupied = false
		return
	}
	l.waiting.Remove(first).(*waiter).verdict <- nil
}
