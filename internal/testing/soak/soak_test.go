//go:build simulation

// Package soak_test runs several clients through hours of seeded faults in
// virtual time, and checks the promises that must hold whatever happens.
package soak_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/harborkit/harborkit/internal/testing/load"
)

var (
	hours = flag.Int("hours", 1, "length of the soak in virtual hours")
	seed  = flag.Uint64("seed", 1, "seed of the workload and the faults")
)

const (
	leastCallsADay = 500_000
	heapAllowance  = 1 << 20 // growth from the first quarter to the end
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// dice returns the given stream of the seed.
func dice(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// between returns a duration from least up to most.
func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestSoak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		length := time.Duration(*hours) * time.Hour
		w := newWorld(t)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		for i, actor := range append(w.weather(), w.workers()...) {
			running.Go(func() { actor(ctx, dice(i)) })
		}

		time.Sleep(length / 4)
		early := liveHeap()
		time.Sleep(length - length/4)
		late := liveHeap()
		stop()
		running.Wait()
		time.Sleep(aftermath)
		synctest.Wait()

		if late-early > heapAllowance {
			t.Errorf("the heap grew from %d to %d bytes", early, late)
		}
		if n := w.harbor.Stats().ExpiredTokens; n > 0 {
			t.Errorf("%d requests came with an expired token", n)
		}
		w.audit.conclude(leastCallsADay * *hours / 24)
		t.Logf("live heap %d KiB, then %d KiB; LinkHarbor saw %+v", early>>10, late>>10, w.harbor.Stats())
	})
}

// Faults fail calls whatever the pacing, so fairness is judged with none but outages, for a sixth as long.
func TestAJobAmongUsersAndPassingNeighbours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := dice(0)
		length := time.Duration(*hours) * time.Hour / 6
		s := load.Scenario{Seed: *seed, Workers: 32, Users: 120, Calls: 350 * int(length.Minutes()), Slowest: time.Second, Fastest: 40 * time.Millisecond}
		for at := time.Minute; at < length; at += between(r, time.Minute, 3*time.Minute) {
			n := load.Neighbour{Every: between(r, 200*time.Millisecond, time.Second), Random: r.IntN(2) == 0, From: at}
			if r.IntN(2) == 0 {
				n = s.RandomBursts(r, 300)
				n.From += at.Truncate(time.Minute) + 3*time.Minute
			}
			if r.IntN(3) == 0 {
				s.Outages = append(s.Outages, load.Outage{From: at, Until: at + between(r, time.Second, 3*time.Minute)})
			}
			at += between(r, 3*time.Minute, 15*time.Minute)
			n.Until = at
			s.Neighbours = append(s.Neighbours, n)
		}
		target := load.AmongOthers(s)
		result := target.Run(target.Harborkit())
		for _, miss := range target.Misses(result) {
			t.Error(miss)
		}
		t.Logf("in %v: %.1f%% of the budget used, %d 429s, %.2f%% of users' calls failed, %.2f%% of the neighbours' refused",
			result.Elapsed.Round(time.Minute), 100*result.Used(s.Outages...), result.RateLimited,
			100*s.Judged(result, result.Users).Lost(), 100*s.Judged(result, result.Neighbours).Lost())
	})
}
