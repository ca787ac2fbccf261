//go:build realtime

package store_test

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestEightProcessesShareOneBudgetAndToken(t *testing.T) {
	var wg sync.WaitGroup
	defer wg.Wait()
	run := func(name string, k kind, burst bool, story func(*fleet)) {
		wg.Go(func() { // The runs mostly sleep, so -parallel would be too tight a bound.
			t.Run(k.name+"/"+name, func(t *testing.T) { story(newFleet(t, k, burst)) })
		})
	}
	for _, k := range []kind{inFiles, inRedis} {
		run("one is killed in the token exchange", k, false, killedInTheExchange)
		run("one is killed in a call", k, false, killedInACall)
		run("with default options", k, false, undisturbed)
		// The slowdown leaves a margin. Without it, only an exact shared count avoids a 429.
		run("at full speed to the last request", k, true, undisturbed)
	}
	run("Redis is restarted midway", inRedis, false, redisRestarted)
}

func undisturbed(f *fleet) {
	f.endMinuteIn(runUp)
	f.begin()
	f.finish()
	f.expectNo429()
}

func killedInACall(f *fleet) {
	f.endMinuteIn(runUp)
	pid := strconv.Itoa(f.children[0].cmd.Process.Pid)
	var sent atomic.Int64
	wait := f.killAt(func(r *http.Request) bool { return r.Header.Get(pidHeader) == pid && sent.Add(1) > 20 })
	f.begin()
	wait()
	f.finish()
	f.expectNo429()
}

func killedInTheExchange(f *fleet) {
	const lease = 10 * time.Second // how long the dead process may hold the others up
	f.endMinuteIn(lease + runUp)
	f.killAt(func(r *http.Request) bool { return r.URL.Path == "/v1/token" })()
	f.trap.Store(nil)
	f.calm() // Nothing moves until the lease ends.
	killed := time.Now().Add(f.skew)
	f.begin()
	f.finish()
	if calls := f.service.Calls(); len(calls) > 0 && calls[0].Time.Sub(killed) > 2*lease {
		f.t.Errorf("the others were held up for %v, want about %v", calls[0].Time.Sub(killed), lease)
	}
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
	if n := f.finish(); n != processes {
		f.t.Errorf("%d processes warned of the outage, want all %d", n, processes)
	}
}
