//go:build realtime

package store_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

const (
	processes, workers = 8, 4
	inFlight           = processes * workers
	roundTrip          = 40 * time.Millisecond // so that many calls are in flight at once

	limit    = 600
	midway   = limit / 2
	slowdown = limit * 4 / 5

	// A run begins this long before the fake's minute ends. That is several times
	// what spending the budget takes; a machine too busy for it needs a minute more.
	runUp = 12 * time.Second
)

// A fleet is processes that share a store, and the fake that they call at its real limit.
type fleet struct {
	t        *testing.T
	place    place
	service  *fake.LinkHarbor
	skew     time.Duration // of the fake's clock
	url      string
	children []*child

	arrived atomic.Int64
	midway  chan struct{} // closed when half of the minute's budget has arrived
	trap    atomic.Pointer[trap]
	calm    func() // lets the next run start; see rush
}

// A trap keeps the requests that it matches from ever being served.
type trap struct {
	match  func(*http.Request) bool
	sprung func()
}

// rush is held by the one run that is starting processes or calling at full
// speed. The rest of a run is mostly sleep, and overlaps the others. Were all to
// rush at once, a small machine would stall until clients gave up on their store.
var rush sync.Mutex

func newFleet(t *testing.T, k kind, burst bool) *fleet {
	rush.Lock()
	f := &fleet{t: t, calm: sync.OnceFunc(rush.Unlock), midway: make(chan struct{})}
	t.Cleanup(f.calm)
	f.place, f.service = k.place(t), fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	for range processes {
		f.children = append(f.children, spawn(t, job{Task: listPages, Place: f.place, URL: f.url, Workers: workers, Calls: math.MaxInt, Burst: burst}))
	}
	return f
}

func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if trap := f.trap.Load(); trap != nil && trap.match(r) {
		trap.sprung()
		panic(http.ErrAbortHandler)
	}
	switch f.arrived.Add(1) {
	case midway:
		close(f.midway)
	case slowdown:
		f.calm()
	}
	time.Sleep(roundTrip / 2)
	f.service.ServeHTTP(w, r)
	time.Sleep(roundTrip / 2)
}

// endMinuteIn sets the fake's clock, before any call is made.
func (f *fleet) endMinuteIn(d time.Duration) {
	end := time.Now().Add(d)
	f.skew = end.Truncate(time.Minute).Sub(end)
	f.service.SetSkew(f.skew)
}

func (f *fleet) begin() {
	for _, c := range f.children {
		c.nudge()
	}
}

func (f *fleet) await(what string, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(childTimeout):
		f.t.Fatalf("%s never came", what)
	}
}

// killAt takes the first child out of the fleet, and returns a function that
// waits until it has been killed with a matching request in flight.
func (f *fleet) killAt(match func(*http.Request) bool) (wait func()) {
	victim, dead := f.children[0], make(chan struct{})
	f.children = f.children[1:]
	f.trap.Store(&trap{match, sync.OnceFunc(func() {
		victim.kill()
		close(dead)
	})})
	victim.nudge()
	return func() { f.await("the kill", dead) }
}

// minutes returns the calls served in each minute of the fake's, from the first call on.
func (f *fleet) minutes() (counts []int) {
	log := f.service.Calls()
	for _, call := range log {
		if call.Path == "/v1/pages" && call.Status == http.StatusOK {
			i := int(call.Time.Sub(log[0].Time.Truncate(time.Minute)) / time.Minute)
			for len(counts) <= i {
				counts = append(counts, 0)
			}
			counts[i]++
		}
	}
	return counts
}

// pressed reports whether the fleet has spent a minute's budget down into its
// last fifth, and gone on into the next until it was well past the limit.
func pressed(minutes []int) bool {
	n := len(minutes)
	return n >= 2 && minutes[n-2] > slowdown+inFlight && minutes[n-2]+minutes[n-1] > limit+2*inFlight
}

// finish lets the fleet press against the limit, and stops it. It checks what
// every run promises: no call fails, one token serves all, and the store knows
// the budget. It returns how many processes warned of the store.
func (f *fleet) finish() (warners int) {
	t := f.t
	for start := time.Now(); !pressed(f.minutes()); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > childTimeout/2 {
			t.Errorf("the fleet never pressed against the limit of %d", limit)
			break
		}
	}
	for _, c := range f.children {
		c.nudge()
	}
	for _, c := range f.children {
		if warnings := c.finish(); len(warnings) > 0 {
			t.Logf("a process warned: %q", warnings) // A stalled machine is cause enough.
			warners++
		}
	}
	minutes, stats := f.minutes(), f.service.Stats()
	t.Logf("calls in each minute: %v; 429s: %d; token exchanges: %d", minutes, stats.RateLimited, stats.Exchanges)
	if stats.Exchanges != 1 {
		t.Errorf("%d token exchanges, want 1", stats.Exchanges)
	}
	if !t.Failed() {
		f.expectInStore(limit - minutes[len(minutes)-1])
	}
	return warners
}

func (f *fleet) expectInStore(left int) {
	t := f.t
	newcomer, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(f.url), harborkit.WithStore(f.place.store(t)))
	must(t, err)
	r, err := newcomer.LoadRemaining(t.Context())
	must(t, err)
	// Calls in flight at a fault, and at the turn of the minute, may be counted on top.
	if !r.Known || r.Left > left || r.Left < left-2*inFlight {
		t.Errorf("a new client reads %+v from the store, want %d left", r, left)
	}
}

func (f *fleet) expectNo429() {
	if n := f.service.Stats().RateLimited; n > 0 {
		f.t.Errorf("%d 429s, want none", n)
	}
}
