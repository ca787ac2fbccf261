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

type flight struct {
	joined bool // guarded by flights.mu
	done   chan struct{}
	// Once done, the outcome. With neither, the others must try for themselves.
	result *Result
	err    error
}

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
			return f.result.shared(), nil
		case f.err != nil:
			return nil, f.err
		}
	}
}

func (g *flights) join(k key) (f *flight, first bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f = g.active[k]; f != nil {
		f.joined = true
		return f, false
	}
	if g.active == nil {
		g.active = map[key]*flight{}
	}
	g.active[k] = &flight{done: make(chan struct{})}
	return g.active[k], true
}

func (g *flights) lead(k key, f *flight, work func() (*Result, error)) (result *Result, err error) {
	defer func() { // Even after a panic, the others must not wait for ever.
		g.mu.Lock()
		delete(g.active, k)
		g.mu.Unlock()
		if result != nil && f.joined {
			f.result = result.shared() // The first caller is free to change its own.
		}
		if _, final := err.(*harborkit.APIError); final { //nolint:errorlint // When it is wrapped, something else ended the call.
			f.err = err
		}
		close(f.done)
	}()
	return work()
}
