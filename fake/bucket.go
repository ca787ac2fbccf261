package fake

import (
	"net/http"
	"sync"
	"time"
)

// bucket is a LinkHarbor budget, which restarts at each full UTC minute.
type bucket struct {
	name  string
	limit int

	mu     sync.Mutex
	minute time.Time
	used   int
}

// take spends up to n units of the minute that now lies in.
func (b *bucket) take(now func() time.Time, n int) (granted, left int, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at = now() // Read under the lock, so that a latecomer cannot reopen the last minute.
	if minute := at.Truncate(time.Minute); !minute.Equal(b.minute) {
		b.minute, b.used = minute, 0
	}
	granted = min(max(n, 0), b.limit-b.used)
	b.used += granted
	return granted, b.limit - b.used, at
}

// refund returns a unit taken at the given time, unless that minute is over.
func (b *bucket) refund(at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.minute.Equal(at.Truncate(time.Minute)) {
		b.used--
	}
}

// meter charges b for the answer that serve writes to a, or answers 429.
//
// Assumption: a spent bucket refuses even a request that would have been free.
func (b *bucket) meter(a *answer, now func() time.Time, serve func()) {
	granted, left, at := b.take(now, 1)
	a.bucket, a.charged = b.name, granted > 0
	if a.charged {
		serve()
	} else {
		wait := at.Truncate(time.Minute).Add(time.Minute).Sub(at)
		harborErrors{}.refuse(a, http.StatusTooManyRequests, "", "This minute's requests are used up.", wait)
	}
	if a.charged && isFree(a) {
		b.refund(at)
		a.charged = false
		left++
	}
	a.setBudget(b.limit, left)
	a.header.Set("X-RateLimit-Bucket", b.name)
}

// isFree reports whether a is one of the refusals that LinkHarbor does not charge.
func isFree(a *answer) bool {
	switch a.status {
	case http.StatusBadRequest, http.StatusUnauthorized:
		return true
	case http.StatusForbidden:
		return a.code() == "insufficient_scope"
	case http.StatusUnprocessableEntity:
		return a.code() == codeValidation
	}
	return false
}
