package load

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Neighbour is a program that the clients cannot see, and that does not retry.
type Neighbour struct {
	Every       time.Duration // between its calls
	Random      bool          // Every is only the mean of a Poisson process
	From, Until time.Duration // since the scenario's start; it stays if Until is zero
}

// play calls act at n's times.
func (n Neighbour) play(ctx context.Context, start time.Time, seed, stream uint64, act func()) {
	dice := rand.New(rand.NewPCG(seed, stream))
	at := n.From + time.Duration(dice.Int64N(int64(n.Every)))
	for (n.Until == 0 || at < n.Until) && sleep(ctx, time.Until(start.Add(at))) == nil {
		act()
		if n.Random {
			at += time.Duration(dice.ExpFloat64() * float64(n.Every))
		} else {
			at += n.Every
		}
	}
}
