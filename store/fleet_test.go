//go:build realtime

package store_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

const (
	processes, workers, calls = 8, 4, 24
	perProcess                = workers * calls // Seven processes still make more than the limit.
	limit                     = 600
	midway                    = limit / 2
	roundTrip                 = 40 * time.Millisecond // so that many calls are in flight at once

	// A run begins this long before the fake's minute ends, which is several
	// times what spending the minute's budget takes.
	runUp = 12 * time.Second
	// lease is how long a process that died in a token exchange may hold others up.
	lease = 10 * time.Second
)

// A fleet is processes that share a store, and the fake that they call at its real limit.
type fleet struct {
	t        *testing.T
	place    place
	service  *fake.LinkHarbor
	url      string
	children []*child

	arrived atomic.Int64
	midway  chan struct{} // closed when half of the minute's budget has arrived
	trap    atomic.Pointer[trap]
}

// A trap keeps the requests that it matches from ever being served.
type trap struct {
	match  func(*http.Request) bool
	sprung func()
}

func newFleet(t *testing.T, k kind, burst bool) *fleet {
	f := &fleet{t: t, place: k.place(t), service: fake.NewLinkHarbor(fake.LinkHarborConfig{}), midway: make(chan struct{})}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	for range processes {
		f.children = append(f.children, spawn(t, job{Task: listPages, Place: f.place, URL: f.url, Workers: workers, Calls: calls, Burst: burst}))
	}
	return f
}

func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if trap := f.trap.Load(); trap != nil && trap.match(r) {
		trap.sprung()
		panic(http.ErrAbortHandler)
	}
	if f.arrived.Add(1) == midway {
		close(f.midway)
	}
	time.Sleep(roundTrip / 2)
	f.service.ServeHTTP(w, r)
	time.Sleep(roundTrip / 2)
}

// endMinuteIn sets the fake's clock, before any call is made.
func (f *fleet) endMinuteIn(d time.Duration) {
	end := time.Now().Add(d)
	f.service.SetSkew(end.Truncate(time.Minute).Sub(end))
}

func (f *fleet) begin() {
	for _, c := range f.children {
		c.begin()
	}
}

func (f *fleet) await(what string, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(patience):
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
	victim.begin()
	return func() { f.await("the kill", dead) }
}

// finish checks what every run promises: no call is lost, one token serves all,
// the limit was pressed against, and the store ends up knowing the budget.
func (f *fleet) finish(warningsEach int) {
	t := f.t
	for _, c := range f.children {
		if warnings := c.finish(); len(warnings) != warningsEach {
			t.Errorf("a process warned of %q, want %d warnings", warnings, warningsEach)
		}
	}
	var minutes []int // the calls served in each
	log := f.service.Calls()
	served, start := 0, log[0].Time.Truncate(time.Minute)
	for _, call := range log {
		if call.Path == "/v1/pages" && call.Status == http.StatusOK {
			i := int(call.Time.Sub(start) / time.Minute)
			for len(minutes) <= i {
				minutes = append(minutes, 0)
			}
			minutes[i]++
			served++
		}
	}
	stats := f.service.Stats()
	t.Logf("calls in each minute: %v; 429s: %d; token exchanges: %d", minutes, stats.RateLimited, stats.Exchanges)
	if want := len(f.children) * perProcess; served < want {
		t.Fatalf("%d calls were served, want %d", served, want)
	}
	if minutes[0] < limit*5/6 { // The slowdown begins at four fifths.
		t.Errorf("the first minute had %d calls, too few to put the limit of %d to the test", minutes[0], limit)
	}
	if stats.Exchanges != 1 {
		t.Errorf("%d token exchanges, want 1", stats.Exchanges)
	}

	newcomer, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(f.url), harborkit.WithStore(f.place.store(t)))
	must(t, err)
	r, err := newcomer.LoadRemaining(t.Context())
	must(t, err)
	// Calls in flight at a fault, and at the turn of the minute, may be counted on top.
	if left := limit - minutes[len(minutes)-1]; r.Left > left || r.Left < left-2*processes*workers {
		t.Errorf("a new client reads %+v from the store, want %d left", r, left)
	}
}

func (f *fleet) expectNo429() {
	if n := f.service.Stats().RateLimited; n > 0 {
		f.t.Errorf("%d 429s, want none", n)
	}
}

func undisturbed(f *fleet) {
	f.endMinuteIn(runUp)
	f.begin()
	f.finish(0)
	f.expectNo429()
}

func killedInACall(f *fleet) {
	f.endMinuteIn(runUp)
	pid := strconv.Itoa(f.children[0].cmd.Process.Pid)
	var sent atomic.Int64
	wait := f.killAt(func(r *http.Request) bool { return r.Header.Get(pidHeader) == pid && sent.Add(1) > perProcess/4 })
	f.begin()
	wait()
	f.finish(0)
	f.expectNo429()
}

func killedInTheExchange(f *fleet) {
	f.endMinuteIn(lease + runUp)
	f.killAt(func(r *http.Request) bool { return r.URL.Path == "/v1/token" })()
	f.trap.Store(nil)
	f.begin()
	f.finish(0) // A longer hold-up would leave the first minute unspent.
	f.expectNo429()
}

// While Redis is away each process paces itself, so a 429 is possible.
func redisRestarted(f *fleet) {
	f.endMinuteIn(runUp)
	f.begin()
	f.await("the middle of the run", f.midway)
	f.place.server.Stop()
	time.Sleep(2 * time.Second) // longer than a client waits for its store
	f.place.server.Restart()
	f.finish(1)
}

func TestEightProcessesShareOneBudgetAndToken(t *testing.T) {
	var wg sync.WaitGroup
	defer wg.Wait()
	// The runs mostly sleep, so all go at once, whatever -parallel says. Each
	// starts a little after the last, so that their busy seconds do not coincide.
	var delay time.Duration
	run := func(name string, k kind, burst bool, story func(*fleet)) {
		after := delay
		delay += time.Second
		wg.Go(func() {
			t.Run(k.name+"/"+name, func(t *testing.T) {
				time.Sleep(after)
				story(newFleet(t, k, burst))
			})
		})
	}
	for _, k := range []kind{inFiles, inRedis} {
		run("one is killed in the token exchange", k, false, killedInTheExchange)
	}
	for _, k := range []kind{inFiles, inRedis} {
		run("with default options", k, false, undisturbed)
		run("at full speed to the last request", k, true, undisturbed)
		run("one is killed in a call", k, false, killedInACall)
	}
	run("Redis is restarted midway", inRedis, false, redisRestarted)
}
