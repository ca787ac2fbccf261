package harborkit_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/load"
)

// A goal is what a scenario must achieve. No call may fail in any.
type goal struct {
	load.Scenario
	opts            []harborkit.Option
	within          time.Duration
	atLeast         time.Duration
	max429          int
	exchanges       int     // unchecked if zero
	neighbourLosses float64 // the share of its calls that may be refused
}

func checkGoals(t *testing.T, goals []goal) {
	for i, g := range goals {
		t.Run(g.Name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				g.Seed = uint64(i)
				r := g.Run(g.Harborkit(g.opts...))
				if r.Failed > 0 {
					t.Errorf("%d calls failed, the first with: %v", r.Failed, r.FirstErr)
				}
				if r.Elapsed > g.within || r.Elapsed < g.atLeast {
					t.Errorf("took %v, want %v to %v", r.Elapsed, g.atLeast, g.within)
				}
				if r.RateLimited > g.max429 {
					t.Errorf("got %d 429s, want at most %d", r.RateLimited, g.max429)
				}
				if g.exchanges > 0 && r.Exchanges != g.exchanges {
					t.Errorf("made %d token exchanges, want %d", r.Exchanges, g.exchanges)
				}
				if float64(r.NeighbourRefused) > g.neighbourLosses*float64(r.NeighbourCalls) {
					t.Errorf("%d of the neighbour's %d calls were refused", r.NeighbourRefused, r.NeighbourCalls)
				}
				if r.Unauthorized > 0 {
					t.Errorf("got %d 401s", r.Unauthorized)
				}
			})
		})
	}
}

func TestPacingMeetsItsTargets(t *testing.T) {
	t.Parallel()
	const s = time.Second
	checkGoals(t, []goal{
		{Scenario: load.Burst, within: 4500 * time.Millisecond, exchanges: 1},
		{Scenario: load.Bulk, within: 948 * s, exchanges: 2},
		{Scenario: load.SkewAhead, within: 948 * s, exchanges: 2},
		{Scenario: load.SkewBehind, within: 948 * s, exchanges: 2},
		{Scenario: load.Neighbour, within: 1075 * s, neighbourLosses: 0.01},
		{Scenario: load.Fleet, within: 955 * s, max429: 100},
		{Scenario: load.SharedFleet, within: 948 * s, exchanges: 2},
		{Scenario: load.Files, within: 10_900 * s},
	})
}

// 2,000 calls fill three minutes and reach into a fourth, which starts after 163 s.
func TestPacingHoldsAwayFromTheTargets(t *testing.T) {
	t.Parallel()
	const ms, s = time.Millisecond, time.Second
	type sc = load.Scenario
	files := func(name string, calls, workers, spent int) sc {
		return sc{Name: name, Calls: calls, Workers: workers, Spent: spent, Files: true, Fastest: s, Slowest: 3 * s}
	}
	checkGoals(t, []goal{
		{Scenario: sc{Name: "two workers", Calls: 2000, Workers: 2}, within: 175 * s},
		{Scenario: sc{Name: "a thousand workers", Calls: 2000, Workers: 1000}, within: 165 * s},
		{Scenario: sc{Name: "slow line", Calls: 2000, Workers: 64, Fastest: 200 * ms, Slowest: 2 * s}, within: 172 * s},
		{Scenario: sc{Name: "fast line, odd skew", Calls: 2000, Workers: 32, Fastest: ms, Slowest: 3 * ms, Skew: -47300 * ms}, within: 165 * s},
		{Scenario: sc{Name: "server a year ahead", Calls: 2000, Workers: 32, Skew: 8760*time.Hour + 31*s}, within: 165 * s},
		{Scenario: sc{Name: "server a year behind", Calls: 2000, Workers: 32, Skew: -8760*time.Hour - 31*s}, within: 165 * s},
		{Scenario: sc{Name: "busier neighbour", Calls: 1800, Workers: 32, Neighbour: 600 * ms}, within: 167 * s},
		{Scenario: sc{Name: "rare neighbour", Calls: 2000, Workers: 32, Neighbour: 7 * s}, within: 165 * s},
		{Scenario: sc{Name: "neighbour on a slow line", Calls: 2000, Workers: 64, Fastest: 200 * ms, Slowest: s, Neighbour: s}, within: 170 * s},
		{Scenario: sc{Name: "greedy neighbour", Calls: 1800, Workers: 32, Neighbour: 200 * ms}, within: 167 * s, neighbourLosses: 0.7},
		{
			Scenario: sc{Name: "greedy neighbour with a reserve", Calls: 1000, Workers: 32, Neighbour: 200 * ms},
			opts:     []harborkit.Option{harborkit.WithReserve(300)}, within: 230 * s,
		},
		{Scenario: sc{Name: "minute nearly spent", Calls: 400, Workers: 100, Spent: 590}, within: 45 * s},
		{Scenario: sc{Name: "minute spent", Calls: 400, Workers: 100, Spent: 600}, within: 47 * s, max429: 1},
		{Scenario: sc{Name: "fleet of two", Calls: 2000, Clients: 2, Workers: 16}, within: 166 * s, max429: 10},
		{Scenario: sc{Name: "fleet of sixteen", Calls: 2000, Clients: 16, Workers: 2}, within: 167 * s, max429: 20},
		{
			Scenario: sc{Name: "shared fleet, skew and a neighbour", Calls: 2000, Clients: 8, Workers: 4, Shared: true, Skew: 20 * s, Neighbour: s},
			within:   166 * s, exchanges: 1,
		},
		{
			Scenario: sc{Name: "threshold 0 bursts", Calls: 600, Workers: 32},
			opts:     []harborkit.Option{harborkit.WithSlowdownThreshold(0)}, within: 2 * s,
		},
		{
			Scenario: sc{Name: "threshold 1 spreads", Calls: 300, Workers: 32},
			opts:     []harborkit.Option{harborkit.WithSlowdownThreshold(1)}, atLeast: 20 * s, within: 23 * s,
		},
		{Scenario: files("files, a small job", 40, 4, 0), within: 25 * s},
		{Scenario: files("files, all at once", 170, 170, 0), within: 10_900 * s},
		{Scenario: files("files, hour partly spent", 60, 4, 30), within: 3700 * s},
		{Scenario: files("files, hour spent", 40, 4, 50), within: 3640 * s, max429: 1},
	})
}
