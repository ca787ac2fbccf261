package load

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Delay gives each round trip a seeded length between fastest and slowest, half
// on the way out and half on the way back.
func Delay(next http.RoundTripper, fastest, slowest time.Duration, seed uint64) http.RoundTripper {
	return &delayed{next: next, fastest: fastest, spread: slowest - fastest, rand: rand.New(rand.NewPCG(seed, 0))}
}

type delayed struct {
	next            http.RoundTripper
	fastest, spread time.Duration

	mu   sync.Mutex
	rand *rand.Rand
}

func (d *delayed) RoundTrip(req *http.Request) (*http.Response, error) {
	d.mu.Lock()
	half := (d.fastest + time.Duration(d.rand.Int64N(int64(d.spread)+1))) / 2
	d.mu.Unlock()
	if err := sleep(req.Context(), half); err != nil {
		return nil, err
	}
	resp, err := d.next.RoundTrip(req)
	if err == nil {
		err = sleep(req.Context(), half)
	}
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
