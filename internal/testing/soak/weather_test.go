//go:build simulation

package soak_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

var faults = []fake.Fault{
	{Status: http.StatusServiceUnavailable},
	{Status: http.StatusBadGateway, At: fake.AfterWrite},
	{Status: http.StatusInternalServerError, RetryAfter: 3 * time.Second, Body: "<html>Oops</html>"},
	{Status: http.StatusTooManyRequests},
	{Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Second},
	{Status: http.StatusUnprocessableEntity},
	{Status: http.StatusUnauthorized},
	{Drop: true},
	{Drop: true, At: fake.MidUpload},
	{Drop: true, At: fake.AfterWrite},
	{Drop: true, At: fake.MidAnswer},
	{Delay: time.Minute},
	{Delay: time.Minute, At: fake.AfterWrite},
	{Delay: time.Minute, At: fake.MidAnswer},
	{Header: http.Header{"X-Ratelimit-Remaining": {"many"}, "Date": nil}},
}

// every returns an actor that acts at random times, a mean interval apart.
func every(interval time.Duration, act func(*rand.Rand)) actor {
	return func(ctx context.Context, r *rand.Rand) {
		for sleep(ctx, between(r, 0, 2*interval)) {
			act(r)
		}
	}
}

// weather returns all that goes wrong.
func (w *world) weather() []actor {
	burst := func(r *rand.Rand, longest int) fake.Fault {
		f := faults[r.IntN(len(faults))]
		f.Times = 1 + r.IntN(longest)
		return f
	}
	return []actor{
		every(40*time.Second, func(r *rand.Rand) { w.harbor.Inject(burst(r, 8)) }),
		every(time.Minute, func(r *rand.Rand) { w.events.Inject(burst(r, 6)) }),
		every(15*time.Minute, func(r *rand.Rand) { w.tools.Inject(burst(r, 3)) }),
		every(15*time.Minute, func(*rand.Rand) { w.harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable, Times: 100}) }),
		every(10*time.Minute, func(r *rand.Rand) {
			f := burst(r, 3)
			f.Path = "/v1/token"
			if f.Status/100 != 4 { // A rejected key stops its clients for minutes.
				w.harbor.Inject(f)
			}
		}),
		every(20*time.Minute, func(*rand.Rand) { w.harbor.RevokeTokens() }),
		every(time.Second, func(*rand.Rand) { w.harbor.Spend(1) }),
		every(3*time.Minute, func(r *rand.Rand) { w.harbor.Spend(r.IntN(200)) }),
		func(ctx context.Context, r *rand.Rand) { // Outages of a few minutes.
			for sleep(ctx, between(r, 0, 2*time.Hour)) {
				w.harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable, Times: math.MaxInt})
				sleep(ctx, between(r, 0, 3*time.Minute))
				w.harbor.ClearFaults()
			}
		},
		every(20*time.Minute, func(r *rand.Rand) {
			skew := between(r, -time.Minute, time.Minute)
			w.harbor.SetSkew(skew)
			w.tools.SetSkew(skew)
		}),
		every(2*time.Minute, func(r *rand.Rand) { w.store.health.Store(r.Int32N(2 * healthy)) }),
	}
}

// The health of an unreliableStore. Any higher value is healthy too.
const (
	down     = iota + 1 // it refuses updates
	hung                // it never responds
	garbled             // it gives damaged values
	emptied             // it gives no values
	doubtful            // it writes, and then reports a failure
	healthy
)

type unreliableStore struct {
	harborkit.Store
	health atomic.Int32
}

func (s *unreliableStore) Update(ctx context.Context, key string, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	health := s.health.Load()
	switch health {
	case down:
		return errors.New("the store is down")
	case hung:
		<-ctx.Done()
		return ctx.Err()
	}
	err := s.Store.Update(ctx, key, ttl, func(old []byte) ([]byte, error) {
		switch health {
		case garbled:
			old = old[:len(old)/2]
		case emptied:
			old = nil
		}
		return change(old)
	})
	if err == nil && health == doubtful {
		return errors.New("the store's response was lost")
	}
	return err
}
