// Package shared keeps a value in a store when the store works, and in memory
// when it does not, so that a failing store never fails a call.
package shared

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// A call takes two updates, so slower ones than this cannot keep up with 600 calls a minute.
	slowUpdate = 50 * time.Millisecond

	timeout    = time.Second      // for one update
	maxDrag    = 3 * time.Second  // of slow updates, each hard on the last, count as a failure
	restFor    = 5 * time.Second  // a store that failed is left alone this long
	healthyFor = 30 * time.Second // trouble is over after this long without a fault
	ttl        = 25 * time.Hour   // outlasts the longest pause or lockout that is kept
)

// Store is harborkit.Store.
type Store interface {
	Update(ctx context.Context, key string, ttl time.Duration, change func(old []byte) ([]byte, error)) error
}

// A Link is one client's connection to a store, and its view of the store's health.
type Link struct {
	store  Store
	notify func(context.Context, error)

	mu        sync.Mutex
	restUntil time.Time
	lastFault time.Time // zero while healthy
	lastEnd   time.Time
	drag      time.Duration
}

// NewLink returns a link that calls notify once when trouble begins, and with
// nil when it is over. It returns nil, which shares nothing, for a nil store.
func NewLink(store Store, notify func(context.Context, error)) *Link {
	if store == nil {
		return nil
	}
	return &Link{store: store, notify: notify}
}

// usable reports whether the store is worth trying now.
func (l *Link) usable() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return !time.Now().Before(l.restUntil)
}

// record takes in how an update went: how long it took, whether the store
// failed, and any fault in the value. It reports whether to notify, and of what.
func (l *Link) record(took time.Duration, failure, fault error) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if idle := now.Sub(l.lastEnd) - took; took < slowUpdate || idle > took {
		l.drag = 0
	}
	l.drag, l.lastEnd = l.drag+took, now
	if failure == nil && (l.drag >= maxDrag || took > timeout) {
		failure = fmt.Errorf("the store is slow: an update took %v", took.Round(time.Millisecond))
	}
	if failure != nil {
		l.restUntil, fault = now.Add(restFor), failure
	}
	healthy := l.lastFault.IsZero()
	switch {
	case fault != nil:
		l.lastFault = now
		return healthy, fault
	case !healthy && took < slowUpdate && now.Sub(l.lastFault) >= healthyFor:
		l.lastFault = time.Time{}
		return true, nil
	}
	return false, nil
}
