package bulk

import (
	"context"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/priority"
)

// A pacedClient is a [Client] that can tell more of its budget.
type pacedClient interface {
	EstimateFor(harborkit.Priority, int) time.Duration
	Window() time.Duration
}

// A forecast tells how long the budget would hold up a job's calls.
type forecast struct {
	client   Client // may be nil
	priority harborkit.Priority
}

func newForecast(ctx context.Context, c Client) forecast {
	if priority.IsBackground(priority.BackgroundByDefault(ctx)) {
		return forecast{c, harborkit.Background}
	}
	return forecast{c, harborkit.Foreground}
}

func (f forecast) wait(calls int) time.Duration {
	if c, ok := f.client.(pacedClient); ok {
		return c.EstimateFor(f.priority, calls)
	}
	return f.client.Estimate(calls)
}

// estimate returns how long the budget, as all processes have left it, would hold up a job's calls.
func estimate(ctx context.Context, c Client, calls int) time.Duration {
	if c == nil || calls == 0 {
		return 0
	}
	if c, ok := c.(interface {
		LoadRemaining(context.Context) (harborkit.Remaining, error)
	}); ok {
		_, _ = c.LoadRemaining(ctx) // Failing that, the budget as last seen will do.
	}
	return newForecast(ctx, c).wait(calls)
}
