//go:build simulation

package scenes_test

import (
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func checkTargets(t *testing.T, targets []load.Target) {
	for i, target := range targets {
		rig.Virtual(t, target.Name, func(t *testing.T) {
			target.Seed = uint64(i)
			r := target.Run(target.Harborkit())
			t.Logf("%v, %d 429s, %.1f%% used; %.1f%% of neighbours' calls lost, and %.1f%% of users'; finish error %.2f",
				r.Elapsed.Round(time.Second), r.RateLimited, 100*r.Used(), 100*target.Judged(r, r.Neighbours).Lost(), 100*target.Judged(r, r.Users).Lost(), r.FinishError)
			for _, miss := range target.Misses(r) {
				t.Error(miss)
			}
		})
	}
}

func TestPacingMeetsItsTargets(t *testing.T) {
	t.Parallel()
	checkTargets(t, load.Targets)
}

func TestJobsMeetTheirTargets(t *testing.T) {
	t.Parallel()
	checkTargets(t, load.JobTargets)
	checkTargets(t, load.BurstTargets)
}

// 2,000 calls fill three minutes and reach into a fourth, which starts after 163 s.
func TestPacingHoldsAwayFromTheTargets(t *testing.T) {
	t.Parallel()
	const ms, s = time.Millisecond, time.Second
	type sc = load.Scenario
	every := func(d, from time.Duration) []load.Neighbour { return []load.Neighbour{{Every: d, From: from}} }
	files := func(name string, calls, workers, spent int) sc {
		return sc{Name: name, Calls: calls, Workers: workers, Spent: spent, Files: true, Fastest: s, Slowest: 3 * s}
	}
	checkTargets(t, []load.Target{
		{Scenario: sc{Name: "two workers", Calls: 2000, Workers: 2}, Within: 175 * s},
		{Scenario: sc{Name: "a thousand workers", Calls: 2000, Workers: 1000}, Within: 165 * s},
		{Scenario: sc{Name: "slow line", Calls: 2000, Workers: 64, Fastest: 200 * ms, Slowest: 2 * s}, Within: 172 * s},
		{Scenario: sc{Name: "fast line, odd skew", Calls: 2000, Workers: 32, Fastest: ms, Slowest: 3 * ms, Skew: -47300 * ms}, Within: 165 * s},
		{Scenario: sc{Name: "server a year ahead", Calls: 2000, Workers: 32, Skew: 8760*time.Hour + 31*s}, Within: 165 * s},
		{Scenario: sc{Name: "server a year behind", Calls: 2000, Workers: 32, Skew: -8760*time.Hour - 31*s}, Within: 165 * s},
		{Scenario: sc{Name: "busier neighbour", Calls: 1800, Workers: 32, Neighbours: every(600*ms, 0)}, Within: 167 * s},
		{Scenario: sc{Name: "rare neighbour", Calls: 2000, Workers: 32, Neighbours: every(7*s, 0)}, Within: 165 * s},
		{Scenario: sc{Name: "neighbour on a slow line", Calls: 2000, Workers: 64, Fastest: 200 * ms, Slowest: s, Neighbours: every(s, 0)}, Within: 170 * s},
		load.AmongOthers(sc{Name: "two jobs that share a store, beside bursts", Calls: 2400, Clients: 2, Workers: 4, Shared: true, Neighbours: load.BurstTargets[1].Neighbours}),
		load.AmongOthers(sc{Name: "an ordered job", Calls: 2000, Workers: 1, Fastest: 40 * ms, Slowest: 80 * ms}),
		load.AmongOthers(sc{Name: "a job beside a neighbour that needs half", Calls: 1800, Neighbours: every(200*ms, -time.Minute)}),
		{
			Scenario: sc{Name: "a job with a reserve beside it", Job: true, Calls: 1000, Workers: 32, Neighbours: every(200*ms, -time.Minute)},
			Options:  []harborkit.Option{harborkit.WithReserve(300)}, Within: 230 * s,
		},
		{
			Scenario: sc{Name: "greedy neighbour with a reserve", Calls: 1000, Workers: 32, Neighbours: every(200*ms, 0)},
			Options:  []harborkit.Option{harborkit.WithReserve(300)}, Within: 230 * s,
		},
		{
			Scenario: sc{Name: "a job beside users who cannot spend the reserve", Job: true, Calls: 600, Workers: 32, Users: 200},
			Options:  []harborkit.Option{harborkit.WithReserve(200)}, Within: 230 * s,
		},
		// A first permit goes by the local clock, which is elsewhere in the same minute.
		load.AmongOthers(sc{Name: "a job, server ahead", Calls: 900, Skew: 12 * s, Neighbours: every(200*ms, -time.Minute)}),
		load.AmongOthers(sc{Name: "a job, server behind", Calls: 900, Skew: -30 * s, Neighbours: every(200*ms, -time.Minute)}),
		{Scenario: sc{Name: "minute nearly spent", Calls: 400, Workers: 100, Spent: 590}, Within: 45 * s},
		{Scenario: sc{Name: "minute spent", Calls: 400, Workers: 100, Spent: 600}, Within: 47 * s, Max429: 1},
		{Scenario: sc{Name: "fleet of two", Calls: 2000, Clients: 2, Workers: 16}, Within: 166 * s, Max429: 10},
		{Scenario: sc{Name: "fleet of sixteen", Calls: 2000, Clients: 16, Workers: 2}, Within: 167 * s, Max429: 20},
		{
			Scenario: sc{Name: "shared fleet, skew and a neighbour", Calls: 2000, Clients: 8, Workers: 4, Shared: true, Skew: 20 * s, Neighbours: every(s, 0)},
			Within:   166 * s, Exchanges: 1,
		},
		{
			Scenario: sc{Name: "threshold 0 bursts", Calls: 600, Workers: 32},
			Options:  []harborkit.Option{harborkit.WithSlowdownThreshold(0)}, Within: 2 * s,
		},
		{
			Scenario: sc{Name: "threshold 1 spreads", Calls: 300, Workers: 32},
			Options:  []harborkit.Option{harborkit.WithSlowdownThreshold(1)}, AtLeast: 20 * s, Within: 23 * s,
		},
		{Scenario: files("files, a small job", 40, 4, 0), Within: 25 * s},
		{Scenario: files("files, all at once", 170, 170, 0), Within: 10_900 * s},
		{Scenario: files("files, hour partly spent", 60, 4, 30), Within: 3700 * s},
		{Scenario: files("files, hour spent", 40, 4, 50), Within: 3640 * s, Max429: 1},
	})
}
