//go:build simulation

package scenes_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

var scenes = flag.Int("scenes", 8, "how many random scenes a job is tried in")

// randomScene returns a job of about six minutes among others who need at most 80% of the budget.
func randomScene(seed uint64) (s load.Scenario, others int) {
	dice := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(dice.Int64N(int64(most-least)))
	}
	s = load.Scenario{
		Seed: seed, Job: true, Workers: 1 << dice.IntN(8), Skew: between(-time.Minute, time.Minute),
		Slowest: between(10*time.Millisecond, time.Second),
	}
	s.Fastest = between(s.Slowest/4, s.Slowest)
	others = 30 + dice.IntN(450)
	if dice.IntN(3) > 0 {
		s.Users = max(30, dice.IntN(others))
		s.UsersApart = dice.IntN(3) == 0
		s.Shared = s.UsersApart
	}
	if rate := others - s.Users; rate > 0 {
		n := load.Neighbour{Every: time.Minute / time.Duration(rate), Random: dice.IntN(2) == 0, From: -2 * time.Minute}
		if dice.IntN(3) == 0 {
			n.From = between(time.Second, 2*time.Minute)
		}
		if dice.IntN(3) == 0 {
			n.Until = between(3*time.Minute, 5*time.Minute)
		}
		if dice.IntN(2) == 0 {
			n = s.RandomBursts(dice, rate)
		}
		s.Neighbours = append(s.Neighbours, n)
	}
	if from := between(time.Second, 4*time.Minute); dice.IntN(3) == 0 {
		s.Outages = []load.Outage{{From: from, Until: from + between(time.Second, 3*time.Minute)}}
	}
	s.Calls = 6 * min(600-others, capacity(s))
	return s, others
}

// capacity is how many calls the workers of s can make in a minute.
func capacity(s load.Scenario) int {
	return int(time.Duration(s.Workers) * 2 * time.Minute / (s.Fastest + s.Slowest))
}

func TestAJobSharesTheBudgetInAnyScene(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*scenes) {
		rig.Virtual(t, fmt.Sprint(seed), func(t *testing.T) {
			s, others := randomScene(seed)
			target := load.AmongOthers(s)
			if others > 420 { // What is left to the job is small beside the scatter of theirs.
				target.Used = 0
				target.Steady = false
			}
			if capacity(s) < 840 { // The first minute has only 43 s.
				target.Used = 0
			}
			for _, miss := range target.Misses(s.Run(target.Harborkit())) {
				t.Errorf("%s, in %+v", miss, s)
			}
		})
	}
}
