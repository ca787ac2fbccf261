package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

const usersPerSecond = 4

// A tally is how users' requests fared.
type tally struct {
	requests, failed int
	slowest          time.Duration
}

// visit sends users to a handler until stop is called.
func visit(ctx context.Context, handler http.Handler) (stop func() tally) {
	var mu sync.Mutex
	var t tally
	request := func() {
		began := time.Now()
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/pages", nil))
		mu.Lock()
		defer mu.Unlock()
		t.requests++
		t.slowest = max(t.slowest, time.Since(began))
		if response.Code != http.StatusOK {
			t.failed++
		}
	}

	var running sync.WaitGroup
	done := make(chan struct{})
	running.Go(func() {
		ticks := time.Tick(time.Second / usersPerSecond)
		for {
			select {
			case <-ticks:
				running.Go(request)
			case <-done:
				return
			}
		}
	})
	return func() tally {
		close(done)
		running.Wait()
		return t
	}
}
