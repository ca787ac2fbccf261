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
	at = now() // Read under the lock, or a request that waited for it could restart the count of a minute that is over.
	if minute := at.Truncate(time.Minute); !minute.Equal(b.minute) {
		b.minute = minute
		b.used = 0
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

// meter charges b for the response that serve writes to w, or responds with 429.
//
// Assumption: a spent bucket refuses even a request that would have been free.
func (b *bucket) meter(w *response, now func() time.Time, serve func()) {
	granted, left, at := b.take(now, 1)
	w.bucket = b.name
	w.charged = granted > 0
	if w.charged {
		serve()
	} else {
		wait := at.Truncate(time.Minute).Add(time.Minute).Sub(at)
		harborErrors{}.refuse(w, http.StatusTooManyRequests, "", "This minute's requests are used up.", wait)
	}
	if w.charged && isFree(w) {
		b.refund(at)
		w.charged = false
		left++
	}
	w.setBudget(b.limit, left)
	w.header.Set("X-RateLimit-Bucket", b.name)
}

// isFree reports whether w is one of the refusals that LinkHarbor does not charge.
func isFree(w *response) bool {
	switch w.status {
	case http.StatusBadRequest, http.StatusUnauthorized:
		return true
	case http.StatusForbidden:
		return w.code() == "insufficient_scope"
	case http.StatusUnprocessableEntity:
		return w.code() == codeValidation
	}
	return false
}
