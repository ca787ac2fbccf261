// Package shared keeps a value in a store when the store works, and in memory
// when it does not, so that a failing store never fails a call.
package shared

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// SlowUpdate is too long for an update. A call takes two, so with slower ones a job's four workers cannot make 600 calls a minute.
	SlowUpdate = 100 * time.Millisecond

	// A store that a caller's deadline cuts off counts as failed only if it had this long.
	fairChance = 15 * time.Millisecond
	// A write gets this long even when its deadline has passed.
	writeGrace = 20 * time.Millisecond
	// After a cancellation it gets longer, as a program that is stopping has no later chance to write.
	cancelGrace = 100 * time.Millisecond

	timeout     = time.Second      // for one update
	maxSlowTime = 3 * time.Second  // consecutive slow updates that last this long count as a failure
	cooldown    = 5 * time.Second  // a store that failed is left alone this long
	healthyFor  = 30 * time.Second // trouble is over after this long without a fault
	ttl         = 25 * time.Hour   // outlasts the longest pause or lockout that is kept
)

// Store is harborkit.Store.
type Store interface {
	Update(ctx context.Context, key string, ttl time.Duration, change func(old []byte) ([]byte, error)) error
}

// A Link is one client's connection to a store, and its view of the store's health.
type Link struct {
	store Store

	mu          sync.Mutex
	cooldownEnd time.Time     // the store is not tried until then
	lastFault   time.Time     // zero while healthy
	lastEnd     time.Time     // of an update
	slowTime    time.Duration // taken by the latest updates, if they were slow and close together
	changes     []error       // see Changes
}

// NewLink returns a link to store, or nil, which shares nothing, if there is none.
func NewLink(store Store) *Link {
	if store == nil {
		return nil
	}
	return &Link{store: store}
}

// Changes returns, once each, the changes in the store's health: an error when
// trouble began, and nil when it ended.
func (l *Link) Changes() (changes []error) {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	changes = l.changes
	l.changes = nil
	return changes
}

// usable reports whether the store is worth trying now.
func (l *Link) usable() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return !time.Now().Before(l.cooldownEnd)
}

// An outcome is how one update went.
type outcome struct {
	took      time.Duration
	lostRaces int   // how often another client wrote first
	storeErr  error // the store failed
	valueErr  error // the store worked, but its value was damaged or too new
}

// quick reports whether the store kept up. The time is spread over all the writes that
// it took meanwhile, or clients would leave a busy store just when they need it most.
func (o outcome) quick() bool { return o.took/time.Duration(1+o.lostRaces) < SlowUpdate }

// record takes an outcome into the store's health.
func (l *Link) record(o outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	idle := now.Sub(l.lastEnd) - o.took
	if o.quick() || idle > o.took {
		l.slowTime = 0
	}
	l.slowTime += o.took
	l.lastEnd = now

	if o.storeErr == nil && (l.slowTime >= maxSlowTime || o.took > timeout) {
		o.storeErr = fmt.Errorf("the store is slow: an update took %v", o.took.Round(time.Millisecond))
	}
	if o.storeErr != nil {
		l.cooldownEnd = now.Add(cooldown)
	}

	fault := cmp.Or(o.storeErr, o.valueErr)
	healthy := l.lastFault.IsZero()
	switch {
	case fault != nil:
		l.lastFault = now
		if healthy {
			l.changes = append(l.changes, fault)
		}
	case !healthy && o.quick() && now.Sub(l.lastFault) >= healthyFor:
		l.lastFault = time.Time{}
		l.changes = append(l.changes, nil)
	}
}
