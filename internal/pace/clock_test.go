package pace

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestServerEstimateIsATightLowerBound(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	within := func(d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }
	for range 100 {
		var s serverClock
		skew := within(2*time.Minute) - time.Minute
		now := epoch
		var lag time.Duration
		for range 200 {
			sent := now
			served := now.Add(within(50 * time.Millisecond))
			now = served.Add(within(50 * time.Millisecond))
			s.observe(served.Add(skew).Truncate(time.Second), sent, now)
			estimate, _ := s.at(now)
			lag = now.Add(skew).Sub(estimate)
			if lag < 0 {
				t.Fatalf("the estimate is %v ahead", -lag)
			}
		}
		if lag > 100*time.Millisecond {
			t.Fatalf("the estimate is still %v behind", lag)
		}
	}
}

func TestServerBelievesAJumpOnlyWhenItIsRepeated(t *testing.T) {
	var s serverClock
	for i, step := range []struct{ date, want time.Duration }{
		{0, 0}, {time.Hour, 0}, {0, 0}, {time.Hour, 0}, {-time.Hour, 0}, {-time.Hour, -time.Hour},
	} {
		s.observe(epoch.Add(step.date), epoch, epoch)
		if got, _ := s.at(epoch); got.Sub(epoch) != step.want {
			t.Errorf("after Date %d the offset is %v, want %v", i, got.Sub(epoch), step.want)
		}
	}
}
