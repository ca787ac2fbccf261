package harborkit_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

func background(ctx context.Context) context.Context {
	return hk.ContextWithPriority(ctx, hk.Background)
}

// backlog keeps 16 background calls going until the test ends, and returns a count of those that were served.
func backlog(t *testing.T, c hk.Doer) (served func() int) {
	var mu sync.Mutex
	var n int
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	for range 16 {
		wg.Go(func() {
			for get(background(t.Context()), c) == nil {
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
	virtual(t, "a foreground call passes those that wait", func(t *testing.T) {
		s := newScript(counted("600", "0"), okay)
		lh := connect(t, s, hk.WithSlowdownThreshold(1))
		must(t, get(t.Context(), lh))
		backlog(t, lh)
		synctest.Wait()
		must(t, lh.Do(t.Context(), "GET", "/urgent", nil, nil))
		equal(t, "the new minute's first request", s.requests[1].URL.Path, "/urgent")
	})
	virtual(t, "a job leaves a fifth, which is not spaced out", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		var events recorder
		lh := connect(t, rt, events.option())
		served := backlog(t, lh)
		time.Sleep(5250 * time.Millisecond)
		equal(t, "background calls", served(), 491)
		equal(t, "their wait", recorded[hk.WaitEvent](&events)[0].Reason, hk.WaitYield)
		start := time.Now()
		crowd(t, lh, 100)
		equal(t, "time for 100 foreground calls", time.Since(start), 20*time.Millisecond)
		equal(t, "429s", srv.Stats().RateLimited, 0)
	})
	virtual(t, "spacing makes no call miss its deadline", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		srv.Spend(590)
		lh := connect(t, rt)
		work(10, 1, func() { matches(t, get(within(t, 2*time.Second), lh), nil) })
	})
	virtual(t, "nor one whose round trip is slow", func(t *testing.T) {
		srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		srv.Spend(560)
		lh := connect(t, load.Delay(memnet.Direct(srv), time.Second, time.Second, 0))
		must(t, get(t.Context(), lh))
		work(10, 1, func() { matches(t, get(within(t, 2*time.Second), lh), nil) })
	})
	virtual(t, "calls that have time to be spaced out do not use up the minute", func(t *testing.T) {
		_, rt := workspace(fake.LinkHarborConfig{})
		lh := connect(t, rt)
		time.Sleep(17 * time.Second)
		var failed atomic.Int32
		work(8, 200, func() {
			if get(within(t, 10*time.Second), lh) != nil {
				failed.Add(1)
			}
		})
		equal(t, "failed calls", failed.Load(), 0)
	})
	for _, c := range []struct {
		name        string
		option      hk.Option
		early, late int // served after 5.25 s, and in the minute
	}{
		{"a reserve is never spent", hk.WithReserve(200), 327, 400},
		{"a threshold of 0 bursts", hk.WithSlowdownThreshold(0), 600, 600},
		{"a low threshold leaves less", hk.WithSlowdownThreshold(0.05), 572, 600},
		{"a threshold of 1 spaces out all", hk.WithSlowdownThreshold(1), 53, 600},
		{"a limit holds", hk.WithBackgroundLimit(100), 100, 100},
	} {
		virtual(t, c.name, func(t *testing.T) {
			_, rt := workspace(fake.LinkHarborConfig{})
			served := backlog(t, connect(t, rt, c.option))
			time.Sleep(5250 * time.Millisecond)
			equal(t, "served early", served(), c.early)
			time.Sleep(54740 * time.Millisecond)
			equal(t, "served in the minute", served(), c.late)
		})
	}
	virtual(t, "the limit counts calls that land in the next minute", func(t *testing.T) {
		srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		lh := connect(t, load.Delay(memnet.Direct(srv), time.Second, time.Second, 0), hk.WithBackgroundLimit(10))
		time.Sleep(57700 * time.Millisecond) // The token and one call take 2 s.
		served := backlog(t, lh)
		time.Sleep(time.Minute)
		equal(t, "served", served(), 1+10)
	})
	virtual(t, "cancelled calls are no outage", func(t *testing.T) {
		c := hourly(t, tools(fake.NewFreeFileTools(fake.FreeFileToolsConfig{})))
		must(t, get(t.Context(), c))
		work(8, 1, func() { matches(t, get(background(cancelledAfter(t, 700*time.Millisecond)), c), context.Canceled) })
		start := time.Now()
		work(4, 1, func() { matches(t, get(background(t.Context()), c), nil) })
		equal(t, "time for the next calls", time.Since(start), time.Second)
	})
	virtual(t, "the limit is the background's alone, and the store's", func(t *testing.T) {
		rt, opts := tools(fake.NewFreeFileTools(fake.FreeFileToolsConfig{})), []hk.Option{hk.WithBackgroundLimit(45), hk.WithStore(newGlassStore())}
		served := backlog(t, hourly(t, rt, opts...))
		time.Sleep(time.Minute)
		equal(t, "served", served(), 45)
		second, start := hourly(t, rt, opts...), time.Now()
		matches(t, get(background(within(t, time.Minute)), second), hk.ErrWaitTooLong)
		crowd(t, second, 5)
		between(t, "time for the rest in the foreground", time.Since(start), 0, 2*time.Second)
		time.Sleep(time.Hour)
		equal(t, "served an hour later", served(), 90)
	})
	virtual(t, "a threshold spaces out a job's hour", func(t *testing.T) {
		served := backlog(t, hourly(t, tools(fake.NewFreeFileTools(fake.FreeFileToolsConfig{})), hk.WithSlowdownThreshold(0.2)))
		time.Sleep(time.Minute)
		equal(t, "served", served(), 40)
	})
}
