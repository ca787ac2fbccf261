package harborkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
)

// creates are those of one collection that are under way.
type creates struct {
	mu       sync.Mutex
	byKey    map[string][]*creation // by folded key
	lookouts map[string]*lookout    // by listing and priority
}

// join gives c its lookout, and marks it and any create of a similar key as contested.
func (all *creates) join(c *creation, background bool) (leave func()) {
	// Priorities are kept apart, so that no foreground call waits for a listing that is giving way.
	scope := fmt.Sprintf("%t %q %q %q", background, c.req.Path, c.req.Query, c.req.Header)
	key := c.sent.Text(c.routes.Key)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey == nil {
		all.byKey, all.lookouts = map[string][]*creation{}, map[string]*lookout{}
	}
	if all.lookouts[scope] == nil {
		all.lookouts[scope] = &lookout{turn: make(chan struct{}, 1)}
	}
	c.lookout = all.lookouts[scope]
	c.lookout.users++
	for _, other := range all.byKey[c.folded] {
		if other.sent.Text(c.routes.Key) != key {
			c.contested.Store(true)
			other.contested.Store(true)
		}
	}
	if c.folded != "" {
		all.byKey[c.folded] = append(all.byKey[c.folded], c)
	}
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if c.lookout.users--; c.lookout.users == 0 {
			delete(all.lookouts, scope)
		}
		all.byKey[c.folded] = slices.DeleteFunc(all.byKey[c.folded], func(other *creation) bool { return other == c })
		if len(all.byKey[c.folded]) == 0 {
			delete(all.byKey, c.folded)
		}
	}
}

// A lookout reads one listing at a time, for all the creates that are waiting when it begins.
type lookout struct {
	users  int           // guarded by creates.mu
	turn   chan struct{} // holds a token while a listing is read
	shifts bool          // one has changed while it was read; guarded by turn

	mu       sync.Mutex
	upcoming *look
	quiet    chan struct{} // if not nil, POSTs wait until it is closed
}

// A look is one whole listing.
type look struct {
	done    chan struct{} // closed once the rest is set
	began   time.Time
	records []listed
	err     error
	shared  bool // that result holds for every caller, and not only for the one that read it
}

// next returns a listing that begins after the call. Any one of those who wait for it
// reads it, with its own context, and if that ends another takes over.
func (o *lookout) next(ctx context.Context, read func(context.Context) ([]listed, error)) (*look, error) {
	for {
		o.mu.Lock()
		if o.upcoming == nil {
			o.upcoming = &look{done: make(chan struct{})}
		}
		l := o.upcoming
		o.mu.Unlock()

		select {
		case <-ctx.Done():
			return nil, callctx.Err(ctx)
		case <-l.done:
		case o.turn <- struct{}{}:
			if o.take(ctx, l, read) {
				return l, l.err
			}
		}
		if l.shared {
			return l, l.err
		}
	}
}

// take uses the caller's turn to read l, and reports false if another has done so already.
func (o *lookout) take(ctx context.Context, l *look, read func(context.Context) ([]listed, error)) bool {
	defer func() { <-o.turn }()
	if !l.began.IsZero() {
		return false
	}
	defer close(l.done)
	o.mu.Lock()
	o.upcoming = nil
	o.mu.Unlock()
	l.began = time.Now()
	l.records, l.err = listing.Collect(func() ([]listed, error) {
		if o.shifts { // A steady flow of creates would otherwise shift every listing.
			o.mu.Lock()
			o.quiet = l.done
			o.mu.Unlock()
		}
		records, err := read(ctx)
		o.shifts = o.shifts || errors.Is(err, listing.ErrChanged)
		return records, err
	})
	l.shared = l.err == nil || mayPass(ctx, l.err)
	return true
}

// awaitQuiet waits for the end of a listing that a new record would shift.
func (o *lookout) awaitQuiet(ctx context.Context) error {
	o.mu.Lock()
	quiet := o.quiet
	o.mu.Unlock()
	if quiet == nil {
		return nil
	}
	select {
	case <-quiet:
		return nil
	case <-ctx.Done():
		return callctx.Err(ctx)
	}
}

// mayPass reports whether a listing failed for a cause that is the server's, and may pass.
func mayPass(ctx context.Context, err error) bool {
	return ctx.Err() == nil && !errors.Is(err, ErrWaitTooLong) &&
		(errors.Is(err, ErrServer) || errors.Is(err, ErrNetwork) || errors.Is(err, listing.ErrChanged))
}
