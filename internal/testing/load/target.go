package load

import (
	"fmt"
	"time"

	"github.com/harborkit/harborkit"
)

// A Target is what harborkit must achieve in a scenario. No call may fail in any.
type Target struct {
	Scenario
	Options         []harborkit.Option
	AtLeast, Within time.Duration
	Max429          int
	Exchanges       int     // unchecked if zero
	NeighbourLosses float64 // the share of its calls that may be refused
}

// Targets are the workloads that the project's figures are measured on.
var Targets = []Target{
	{Scenario: Scenario{Name: "burst", Calls: 400, Workers: 8}, Within: 4500 * time.Millisecond, Exchanges: 1},
	{Scenario: Scenario{Name: "bulk", Calls: 10_000, Workers: 32}, Within: 948 * time.Second, Exchanges: 2},
	{Scenario: Scenario{Name: "skew +20 s", Calls: 10_000, Workers: 32, Skew: 20 * time.Second}, Within: 948 * time.Second, Exchanges: 2},
	{Scenario: Scenario{Name: "skew -20 s", Calls: 10_000, Workers: 32, Skew: -20 * time.Second}, Within: 948 * time.Second, Exchanges: 2},
	{Scenario: Scenario{Name: "neighbour", Calls: 10_000, Workers: 32, Neighbour: time.Second}, Within: 1075 * time.Second, NeighbourLosses: 0.01},
	{Scenario: Scenario{Name: "fleet", Calls: 10_000, Clients: 8, Workers: 4}, Within: 955 * time.Second, Max429: 100},
	{Scenario: Scenario{Name: "shared fleet", Calls: 10_000, Clients: 8, Workers: 4, Shared: true}, Within: 948 * time.Second, Exchanges: 2},
	{Scenario: Scenario{Name: "files", Calls: 170, Workers: 4, Fastest: time.Second, Slowest: 3 * time.Second, Files: true}, Within: 10_900 * time.Second},
}

// Misses lists the ways in which r falls short of t.
func (t Target) Misses(r Result) (misses []string) {
	if r.Failed > 0 {
		misses = append(misses, fmt.Sprintf("%d calls failed, the first with: %v", r.Failed, r.FirstErr))
	}
	if r.Elapsed > t.Within || r.Elapsed < t.AtLeast {
		misses = append(misses, fmt.Sprintf("took %v, want %v to %v", r.Elapsed, t.AtLeast, t.Within))
	}
	if r.RateLimited > t.Max429 {
		misses = append(misses, fmt.Sprintf("got %d 429s, want at most %d", r.RateLimited, t.Max429))
	}
	if t.Exchanges > 0 && r.Exchanges != t.Exchanges {
		misses = append(misses, fmt.Sprintf("made %d token exchanges, want %d", r.Exchanges, t.Exchanges))
	}
	if float64(r.NeighbourRefused) > t.NeighbourLosses*float64(r.NeighbourCalls) {
		misses = append(misses, fmt.Sprintf("%d of the neighbour's %d calls were refused", r.NeighbourRefused, r.NeighbourCalls))
	}
	if r.Unauthorized > 0 {
		misses = append(misses, fmt.Sprintf("got %d 401s", r.Unauthorized))
	}
	return misses
}
