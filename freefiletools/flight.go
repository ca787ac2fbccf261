package freefiletools

import (
	"context"
	"sync"

	"github.com/harborkit/harborkit"
)

// flights lets identical calls share one request.
//
// The first caller does the work on its own goroutine, with its own context and
// files, so its deadline and observers apply and nothing outlives it. If it fails
// for a reason that may be its own, one of the others takes over. That is what
// x/sync's singleflight lacks.
type flights struct {
	mu     sync.Mutex
	active map[key]*flight
}

// A flight is one request, and the calls that wait for its result.
type flight struct {
	joined bool // a second call waits for it; guarded by flights.mu
	done   chan struct{}
	// Once done, the outcome. With neither, the others must try for themselves.
	result *Result
	err    error
}

// do returns the result of work, or of an identical call that is already doing it.
func (g *flights) do(ctx context.Context, k key, work func() (*Result, error)) (*Result, error) {
	for {
		f, first := g.join(k)
		if first {
			return g.lead(k, f, work)
		}
		select {
		case <-f.done:
		case <-ctx.Done():
			return nil, interrupted(ctx)
		}
		switch {
		case f.result != nil:
			return f.result.copyAsCached(), nil
		case f.err != nil:
			return nil, f.err
		}
	}
}

// join returns the flight of k, and whether the caller has started it and must do its work.
func (g *flights) join(k key) (f *flight, first bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f, ok := g.active[k]; ok {
		f.joined = true
		return f, false
	}
	if g.active == nil {
		g.active = map[key]*flight{}
	}
	g.active[k] = &flight{done: make(chan struct{})}
	return g.active[k], true
}

// lead does the work of a flight, and passes the outcome on to those that wait.
func (g *flights) lead(k key, f *flight, work func() (*Result, error)) (result *Result, err error) {
	defer func() { // Even after a panic, the others must not wait for ever.
		g.mu.Lock()
		delete(g.active, k)
		g.mu.Unlock()
		if result != nil && f.joined {
			f.result = result.copyAsCached() // The first caller is free to change its own.
		}
		if _, final := err.(*harborkit.APIError); final { //nolint:errorlint // When it is wrapped, something else ended the call.
			f.err = err
		}
		close(f.done)
	}()
	return work()
}
