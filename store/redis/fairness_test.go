package redis_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit/internal/testing/redistest"
)

func TestASlowWriterIsNotStarvedByAFastOne(t *testing.T) {
	server := redistest.Start(t)
	fast := open(t, server.Client())
	slow := open(t, server.Client())
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	must(t, add(ctx, fast, "f"))
	wg.Go(func() {
		for ctx.Err() == nil {
			_ = add(ctx, fast, "f") // Only its interference matters.
		}
	})
	for range 5 {
		runs := 0
		must(t, slow.Update(ctx, "k", time.Hour, func([]byte) ([]byte, error) {
			runs++
			if runs > 10 { // Two will do, unless this machine stalls.
				return nil, errors.New("starved")
			}
			time.Sleep(10 * time.Millisecond)
			return []byte("s"), nil
		}))
	}
}

func TestALoserThatGivesUpBlocksNobody(t *testing.T) {
	for name, dies := range map[string]bool{"it declines to write": false, "it dies": true} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t)
			client := server.Client()
			loser := open(t, server.Client())
			winner := open(t, client)
			hasClaim := func() bool { return client.HExists(t.Context(), "harborkit:k", "claim").Val() }
			ctx, die := context.WithCancel(t.Context())
			defer die()
			err := loser.Update(ctx, "k", time.Hour, func(old []byte) ([]byte, error) {
				if old == nil {
					return []byte("lost"), add(ctx, winner, "won")
				}
				if !hasClaim() {
					t.Error("losing made no claim")
				}
				if dies {
					die()
				}
				return nil, errSkip
			})
			if !errors.Is(err, errSkip) || hasClaim() != dies {
				t.Errorf("got %v, and a claim is left: %v", err, hasClaim())
			}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			must(t, add(ctx, winner, " again"))
			expect(t, winner, "won again")
		})
	}
}
