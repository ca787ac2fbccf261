package load

import (
	"cmp"
	"math"
	"time"

	"github.com/harborkit/harborkit"
)

// Targets are the workloads of plain calls that the project's figures are measured on.
var Targets = []Target{
	{Scenario: Scenario{Name: "burst", Calls: 400, Workers: 8}, Within: 4500 * time.Millisecond, Exchanges: 1},
	{Scenario: Scenario{Name: "bulk", Calls: 10_000, Workers: 32}, Within: 948 * time.Second, Exchanges: 2},
	{Scenario: Scenario{Name: "skew +20 s", Calls: 10_000, Workers: 32, Skew: 20 * time.Second}, Within: 948 * time.Second, Exchanges: 2},
	{Scenario: Scenario{Name: "skew -20 s", Calls: 10_000, Workers: 32, Skew: -20 * time.Second}, Within: 948 * time.Second, Exchanges: 2},
	{
		Scenario: Scenario{Name: "neighbour", Calls: 10_000, Workers: 32, Neighbours: []Neighbour{{Every: time.Second}}},
		Within:   1075 * time.Second, NeighbourLosses: 0.01,
	},
	{Scenario: Scenario{Name: "fleet", Calls: 10_000, Clients: 8, Workers: 4}, Within: 955 * time.Second, Max429: 100},
	{Scenario: Scenario{Name: "shared fleet", Calls: 10_000, Clients: 8, Workers: 4, Shared: true}, Within: 948 * time.Second, Exchanges: 2},
	{Scenario: Scenario{Name: "files", Calls: 170, Workers: 4, Fastest: time.Second, Slowest: 3 * time.Second, Files: true}, Within: 10_900 * time.Second},
}

// JobTargets are the same for jobs.
var JobTargets = []Target{
	AmongOthers(Scenario{Name: "users, 60 a minute", Users: 60}),
	AmongOthers(Scenario{Name: "users, 240 a minute; 4 workers", Users: 240, Workers: 4}),
	AmongOthers(Scenario{Name: "users, 180 a minute, on a second client", Users: 180, UsersApart: true, Shared: true}),
	AmongOthers(Scenario{Name: "neighbour, 180 a minute", Neighbours: established(180, Neighbour{})}),
	AmongOthers(Scenario{Name: "neighbour, 300 a minute", Neighbours: established(300, Neighbour{})}),
	AmongOthers(Scenario{Name: "neighbour, 420 a minute; 3,000 calls", Calls: 3000, Neighbours: established(420, Neighbour{})}),
	AmongOthers(Scenario{Name: "neighbour, 240 a minute at random", Neighbours: established(240, Neighbour{Random: true})}),
	AmongOthers(Scenario{Name: "neighbour, 300 a minute for 5 minutes", Neighbours: established(300, Neighbour{Until: 5 * time.Minute})}),
	AmongOthers(Scenario{Name: "10,000 calls over 2 jobs", Calls: 10_000, Clients: 2, Workers: 4}),
	AmongOthers(Scenario{Name: "10,000 calls over 8 jobs", Calls: 10_000, Clients: 8, Workers: 4}),
	AmongOthers(Scenario{Name: "10,000 calls over 2 jobs on one client", Calls: 10_000, Clients: 2, OneClient: true, Workers: 4}),
	AmongOthers(Scenario{Name: "10,000 calls over 8 jobs on one client", Calls: 10_000, Clients: 8, OneClient: true, Workers: 4}),
	{Scenario: Scenario{Name: "alone: 10,000 calls", Job: true, Calls: 10_000, Workers: 32}, Within: 948 * time.Second, Steady: true},
	{
		Scenario: Scenario{Name: "greedy neighbour; 600 calls", Job: true, Calls: 600, Workers: 4, Neighbours: established(1500, Neighbour{})},
		Within:   11 * time.Minute, Max429: math.MaxInt, NeighbourLosses: 1, Steady: true,
	},
	{Scenario: uploads("50 uploads in an empty hour", 50), Within: 35 * time.Second},
	{
		Scenario: uploads("45 uploads, 50 minutes after another's 30", 45,
			Neighbour{Every: time.Second, From: -50 * time.Minute, Until: -50*time.Minute + 30*time.Second}),
		Within: 11 * time.Minute, Max429: 3, Steady: true,
	},
	{
		Scenario: uploads("85 uploads beside 20 an hour", 85, Neighbour{Every: 3 * time.Minute, From: -time.Hour}),
		Options:  []harborkit.Option{harborkit.WithBackgroundLimit(30)}, Within: 135 * time.Minute, Max429: math.MaxInt, Steady: true,
	},
}

// BurstTargets are the same for jobs beside bursts.
var BurstTargets = []Target{
	AmongOthers(Scenario{Name: "200 calls over 10 s, from second 2", Workers: 4, Neighbours: bursts(200, 10, time.Minute, 2)}),
	AmongOthers(Scenario{Name: "150 over 3 s, from second 45", Workers: 4, Neighbours: bursts(150, 3, time.Minute, 45)}),
	AmongOthers(Scenario{Name: "80 over 2 s, at seconds 10, 30 and 50; 32 workers", Neighbours: bursts(80, 2, 20*time.Second, 10)}),
	AmongOthers(Scenario{Name: "400 over 20 s, in every fifth minute; 10,000 calls", Calls: 10_000, Workers: 4, Neighbours: bursts(400, 20, 5*time.Minute, 5)}),
	AmongOthers(Scenario{
		Name: "200 over 4 s, at random, every other minute; 20,000 calls on 32 workers", Calls: 20_000,
		Neighbours: []Neighbour{{Every: 2 * time.Minute, Random: true, Burst: 200, Over: 4 * time.Second, From: -2 * time.Minute}},
	}).losing(0.06),
	AmongOthers(Scenario{Name: "users: 3 page views a minute, of 20 calls; 30,000 calls", Calls: 30_000, Workers: 4, Users: 60, PageView: 20}).losing(0.04),
}

// bursts returns a neighbour whose first burst is at a second of the minute, two minutes before the job's first.
func bursts(calls, overSeconds int, every time.Duration, second int) []Neighbour {
	return []Neighbour{{Every: every, Burst: calls, Over: time.Duration(overSeconds) * time.Second, From: time.Duration(second-17-120) * time.Second}}
}

// AmongOthers makes s a job, by default of 6,000 calls on 32 workers, with the
// target that holds whoever else is at work.
func AmongOthers(s Scenario) Target {
	s.Job = true
	s.Calls = cmp.Or(s.Calls, 6000)
	s.Workers = cmp.Or(s.Workers, 32)
	steady := (s.Clients <= 1 || s.OneClient || s.Shared) && s.PageView == 0 && s.Outages == nil // Jobs that cannot be seen are others that leave.
	for _, n := range s.Neighbours {
		steady = steady && n.From < 0 && n.Until == 0 && n.Every <= time.Minute && (n.Burst == 0 || !n.Random)
	}
	return Target{Scenario: s, Used: 0.97, NeighbourLosses: 0.01, UserLosses: 0.005, Max429: s.Calls / 200, Steady: steady}
}

// established returns n at a rate, and at work for two minutes when the job starts.
func established(perMinute int, n Neighbour) []Neighbour {
	n.Every = time.Minute / time.Duration(perMinute)
	n.From = -2 * time.Minute
	return []Neighbour{n}
}

func uploads(name string, n int, others ...Neighbour) Scenario {
	return Scenario{Name: name, Job: true, Calls: n, Workers: 4, Fastest: time.Second, Slowest: 3 * time.Second, Files: true, Neighbours: others}
}
