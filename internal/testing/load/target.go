package load

import (
	"fmt"
	"net/http"
	"time"

	"github.com/harborkit/harborkit"
)

// UserDelay is what 99% of the users' calls that are served may take beside any job.
const UserDelay = 500 * time.Millisecond

// A Target is what harborkit must achieve in a scenario. No call of its own may fail in any.
type Target struct {
	Scenario
	Options         []harborkit.Option
	AtLeast, Within time.Duration // Within is unchecked if zero
	Max429          int
	Exchanges       int     // unchecked if zero
	NeighbourLosses float64 // the share of their calls that may be refused
	UserLosses      float64 // and of the users' that may fail
	Used            float64 // the least share of the budget
	Steady          bool    // the job's finishing time is checked
}

// Harborkit returns a source of clients for [Scenario.Run], with default
// settings apart from t's options and, if t allows one, a store.
func (t Target) Harborkit() func(*http.Client) Client { return harborkitClients(t) }

// losing lets others lose that share of their calls.
func (t Target) losing(share float64) Target {
	t.NeighbourLosses = share
	t.UserLosses = share
	return t
}

// Misses lists the ways in which r falls short of t.
func (t Target) Misses(r Result) (misses []string) {
	check := func(met bool, format string, args ...any) {
		if !met {
			misses = append(misses, fmt.Sprintf(format, args...))
		}
	}
	users := t.Judged(r, r.Users)
	neighbours := t.Judged(r, r.Neighbours)
	took, waited := users.P99()
	if t.Slowest != 0 { // The round trip itself may take longer.
		took = waited
	}
	check(r.Done == t.Calls, "%d of %d calls were done, and %d failed, the first with: %v", r.Done, t.Calls, r.Failed, r.FirstErr)
	check(r.Elapsed >= t.AtLeast && (t.Within == 0 || r.Elapsed <= t.Within), "took %v, want %v to %v", r.Elapsed, t.AtLeast, t.Within)
	check(r.RateLimited <= t.Max429, "got %d 429s, want at most %d", r.RateLimited, t.Max429)
	check(t.Exchanges == 0 || r.Exchanges == t.Exchanges, "made %d token exchanges, want %d", r.Exchanges, t.Exchanges)
	check(r.Unauthorized == 0, "got %d 401s", r.Unauthorized)
	check(neighbours.Lost() <= t.NeighbourLosses, "%.2f%% of the neighbour's calls were refused", 100*neighbours.Lost())
	check(users.Lost() <= t.UserLosses, "%.2f%% of users' calls failed", 100*users.Lost())
	check(took <= UserDelay || t.PageView > 0, "1%% of users' calls took %v or more", took)
	check(r.Used(t.Outages...) >= t.Used, "%.1f%% of the budget was used", 100*r.Used(t.Outages...))
	check(!t.Steady || r.FinishError <= 1, "the finishing time was off by %.1f times what is allowed", r.FinishError)
	return misses
}
