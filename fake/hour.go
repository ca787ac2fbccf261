package fake

import (
	"slices"
	"sync"
	"time"
)

// rollingHour is a budget in which each unit comes back an hour after its use.
type rollingHour struct {
	limit int

	mu      sync.Mutex
	returns []time.Time // when each spent unit comes back, soonest first
}

// take spends up to n units. It also says how long it is until one comes back.
func (h *rollingHour) take(n int) (granted, left int, wait time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for len(h.returns) > 0 && !h.returns[0].After(now) {
		h.returns = h.returns[1:]
	}
	granted = min(max(n, 0), h.limit-len(h.returns))
	h.returns = append(h.returns, slices.Repeat([]time.Time{now.Add(time.Hour)}, granted)...)
	if len(h.returns) > 0 {
		wait = h.returns[0].Sub(now)
	}
	return granted, h.limit - len(h.returns), wait
}
