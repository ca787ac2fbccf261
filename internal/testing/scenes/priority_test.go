package scenes_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func background(ctx context.Context) context.Context {
	return harborkit.ContextWithPriority(ctx, harborkit.Background)
}

// backlog keeps 16 background calls going until the test ends, and returns a count of those that were served.
func backlog(t *testing.T, c harborkit.Doer) (served func() int) {
	var mu sync.Mutex
	var n int
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	for range 16 {
		wg.Go(func() {
			for rig.Get(background(t.Context()), c) == nil {
				mu.Lock()
				n++
				mu.Unlock()
			}
		})
	}
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return n
	}
}

func TestPriorities(t *testing.T) {
	t.Parallel()
	rig.Virtual(t, "a foreground call passes those that wait", func(t *testing.T) {
		s := rig.NewScript(rig.Counted("600", "0"), rig.Okay)
		lh := rig.Connect(t, s, harborkit.WithSlowdownThreshold(1))
		expect.NoError(t, rig.Get(t.Context(), lh))
		backlog(t, lh)
		synctest.Wait()
		expect.NoError(t, lh.Do(t.Context(), "GET", "/urgent", nil, nil))
		expect.Equal(t, "the new minute's first request", s.Requests[1].URL.Path, "/urgent")
	})
	rig.Virtual(t, "a job leaves a fifth, which is not spaced out", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		var events rig.Recorder
		lh := rig.Connect(t, rt, events.Option())
		served := backlog(t, lh)
		time.Sleep(5250 * time.Millisecond)
		expect.Equal(t, "background calls", served(), 491)
		expect.Equal(t, "their wait", rig.Recorded[harborkit.WaitEvent](&events)[0].Reason, harborkit.WaitYield)
		start := time.Now()
		rig.Crowd(t, lh, 100)
		expect.Equal(t, "time for 100 foreground calls", time.Since(start), 20*time.Millisecond)
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	rig.Virtual(t, "spacing makes no call miss its deadline", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		srv.Spend(590)
		lh := rig.Connect(t, rt)
		rig.Work(10, 1, func() { expect.Is(t, rig.Get(rig.Within(t, 2*time.Second), lh), nil) })
	})
	rig.Virtual(t, "nor one whose round trip is slow", func(t *testing.T) {
		srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		srv.Spend(560)
		lh := rig.Connect(t, load.Delay(memnet.Direct(srv), time.Second, time.Second, 0))
		expect.NoError(t, rig.Get(t.Context(), lh))
		rig.Work(10, 1, func() { expect.Is(t, rig.Get(rig.Within(t, 2*time.Second), lh), nil) })
	})
	rig.Virtual(t, "calls that have time to be spaced out do not use up the minute", func(t *testing.T) {
		_, rt := rig.Workspace(fake.LinkHarborConfig{})
		lh := rig.Connect(t, rt)
		time.Sleep(17 * time.Second)
		var failed atomic.Int32
		rig.Work(8, 200, func() {
			if rig.Get(rig.Within(t, 10*time.Second), lh) != nil {
				failed.Add(1)
			}
		})
		expect.Equal(t, "failed calls", failed.Load(), 0)
	})
	for _, c := range []struct {
		name        string
		option      harborkit.Option
		early, late int // served after 5.25 s, and in the minute
	}{
		{"a reserve is never spent", harborkit.WithReserve(200), 327, 400},
		{"a threshold of 0 bursts", harborkit.WithSlowdownThreshold(0), 600, 600},
		{"a low threshold leaves less", harborkit.WithSlowdownThreshold(0.05), 572, 600},
		{"a threshold of 1 spaces out all", harborkit.WithSlowdownThreshold(1), 53, 600},
		{"a limit holds", harborkit.WithBackgroundLimit(100), 100, 100},
	} {
		rig.Virtual(t, c.name, func(t *testing.T) {
			_, rt := rig.Workspace(fake.LinkHarborConfig{})
			served := backlog(t, rig.Connect(t, rt, c.option))
			time.Sleep(5250 * time.Millisecond)
			expect.Equal(t, "served early", served(), c.early)
			time.Sleep(54740 * time.Millisecond)
			expect.Equal(t, "served in the minute", served(), c.late)
		})
	}
	rig.Virtual(t, "the limit counts calls that land in the next minute", func(t *testing.T) {
		srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		lh := rig.Connect(t, load.Delay(memnet.Direct(srv), time.Second, time.Second, 0), harborkit.WithBackgroundLimit(10))
		time.Sleep(57700 * time.Millisecond) // The token and one call take 2 s.
		served := backlog(t, lh)
		time.Sleep(time.Minute)
		expect.Equal(t, "served", served(), 1+10)
	})
	rig.Virtual(t, "cancelled calls are no outage", func(t *testing.T) {
		c := rig.Hourly(t, rig.Tools(fake.NewFreeFileTools(fake.FreeFileToolsConfig{})))
		expect.NoError(t, rig.Get(t.Context(), c))
		rig.Work(8, 1, func() {
			expect.Is(t, rig.Get(background(rig.CancelledAfter(t, 700*time.Millisecond)), c), context.Canceled)
		})
		start := time.Now()
		rig.Work(4, 1, func() { expect.Is(t, rig.Get(background(t.Context()), c), nil) })
		expect.Equal(t, "time for the next calls", time.Since(start), time.Second)
	})
	rig.Virtual(t, "the limit is the background's alone, and the store's", func(t *testing.T) {
		rt, opts := rig.Tools(fake.NewFreeFileTools(fake.FreeFileToolsConfig{})), []harborkit.Option{harborkit.WithBackgroundLimit(45), harborkit.WithStore(harborkit.NewMemoryStore())}
		served := backlog(t, rig.Hourly(t, rt, opts...))
		time.Sleep(time.Minute)
		expect.Equal(t, "served", served(), 45)
		second, start := rig.Hourly(t, rt, opts...), time.Now()
		expect.Is(t, rig.Get(background(rig.Within(t, time.Minute)), second), harborkit.ErrWaitTooLong)
		rig.Crowd(t, second, 5)
		expect.Between(t, "time for the rest in the foreground", time.Since(start), 0, 2*time.Second)
		time.Sleep(time.Hour)
		expect.Equal(t, "served an hour later", served(), 90)
	})
	rig.Virtual(t, "a threshold spaces out a job's hour", func(t *testing.T) {
		served := backlog(t, rig.Hourly(t, rig.Tools(fake.NewFreeFileTools(fake.FreeFileToolsConfig{})), harborkit.WithSlowdownThreshold(0.2)))
		time.Sleep(time.Minute)
		expect.Equal(t, "served", served(), 40)
	})
}
