package freefiletools_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

func TestPacingFollowsTheHeaders(t *testing.T) {
	const workers = 4
	for name, tc := range map[string]struct{ limit, spent, calls, hours, rateLimited int }{
		"a small job":             {limit: 50, calls: 40},
		"hour partly spent":       {limit: 50, spent: 30, calls: 60, hours: 1},
		"one request left":        {limit: 50, spent: 49, calls: 32, hours: 1},
		"hour spent":              {limit: 50, spent: 50, calls: 40, hours: 1, rateLimited: 1}, // Only a 429 can tell.
		"higher limit, with room": {limit: 500, calls: 300},
		"higher limit, exceeded":  {limit: 200, calls: 300, hours: 1},
		"lower limit":             {limit: 10, calls: 24, hours: 2},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(fake.FreeFileToolsConfig{Limit: tc.limit})
			server.Spend(tc.spent)
			client := harbortest.FreeFileToolsFor(t, server, freefiletools.Config{})
			start := time.Now()
			var all sync.WaitGroup
			for range workers {
				all.Go(func() {
					for range tc.calls / workers {
						echo(t, client, "x")
					}
				})
			}
			all.Wait()
			if late := time.Since(start) - time.Duration(tc.hours)*time.Hour; late < 0 || late > time.Minute {
				t.Errorf("took %v, want %d hours", time.Since(start), tc.hours)
			}
			wantRequests(t, server, tc.calls+tc.rateLimited)
			if got := client.Remaining().Limit; got != tc.limit {
				t.Errorf("the limit is %d, want %d", got, tc.limit)
			}
		})
	}
}

func TestNewClientLearnsOfASpentHourFromTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := harborkit.WithStore(harborkit.NewMemoryStore())
		first, server := connect(t, freefiletools.Config{}, store, harborkit.WithSlowdownThreshold(0))
		for range 50 {
			echo(t, first, "x")
		}
		second := harbortest.FreeFileToolsFor(t, server, freefiletools.Config{}, store, harborkit.WithMaxWait(0))
		if got, err := second.LoadRemaining(t.Context()); err != nil || !got.Known || got.Left != 0 {
			t.Errorf("got %+v, %v; want nothing left", got, err)
		}
		if got := second.Estimate(t.Context(), 1).Round(time.Minute); got != time.Hour {
			t.Errorf("the estimate is %v, want an hour", got)
		}
		_, err := second.Call(t.Context(), echoOf(text("x")))
		wantError(t, err, harborkit.ErrWaitTooLong)
		if api, ok := errors.AsType[*harborkit.APIError](err); !ok || api.RetryAfter.Round(time.Minute) != time.Hour {
			t.Errorf("got %v, want an hour's wait", err)
		}
		wantRequests(t, server, 50)
	})
}
