package load

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Neighbour is a program that the clients cannot see, and that does not retry.
type Neighbour struct {
	Every       time.Duration // between its calls, or the starts of its bursts
	Random      bool          // Every is only the mean of a Poisson process
	From, Until time.Duration // since the scenario's start; it stays if Until is zero
	Burst       int           // calls that come together, if any; the first burst is at From
	Over        time.Duration // and how long they take
}

// play calls act at n's times.
func (n Neighbour) play(ctx context.Context, start time.Time, seed, stream uint64, act func()) {
	dice := rand.New(rand.NewPCG(seed, stream))
	at := n.From
	if n.Burst == 0 {
		at += time.Duration(dice.Int64N(int64(n.Every)))
	}
	for n.Until == 0 || at < n.Until {
		calls := max(1, n.Burst)
		for i := range calls {
			intoBurst := n.Over * time.Duration(i) / time.Duration(calls)
			if err := sleep(ctx, time.Until(start.Add(at+intoBurst))); err != nil {
				return
			}
			act()
		}
		if n.Random {
			at += time.Duration(dice.ExpFloat64() * float64(n.Every))
		} else {
			at += n.Every
		}
	}
}
