package line

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStallTurnsAwayOnlyThoseWhoCannotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Line
		var wg sync.WaitGroup
		var served []time.Duration
		if stall, err := l.Enter(t.Context()); stall != nil || err != nil {
			t.Fatal(stall, err)
		}
		for _, patience := range []time.Duration{time.Hour, time.Second, 2 * time.Minute} {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				stall, err := l.Enter(ctx)
				if err != nil {
					t.Errorf("a waiter slept until its deadline: %v", err)
				} else if stall == nil {
					served = append(served, patience)
					l.Leave()
				}
			})
			synctest.Wait()
		}
		l.Stall(time.Now().Add(time.Minute))
		time.Sleep(time.Minute)
		l.Leave()
		wg.Wait()
		if !slices.Equal(served, []time.Duration{time.Hour, 2 * time.Minute}) {
			t.Errorf("served %v", served)
		}
	})
}

// If an admission were lost, the bubble would report a deadlock.
func TestAWaiterCancelledAsItIsAdmittedPassesTheFrontOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Line
		for range 200 {
			if _, err := l.Enter(t.Context()); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				if _, err := l.Enter(ctx); err == nil {
					l.Leave()
				}
			}()
			synctest.Wait()
			cancel()
			l.Leave()
		}
	})
}
