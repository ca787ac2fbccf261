package pace

import (
	"testing"
	"time"
)

var minutely = Policy{Kind: FixedMinute, Limit: 600, Threshold: 0.2}

// work sends background requests that get a response at once, from one second of a minute
// until another, and returns how many went. others gives their count at each second.
func work(s *state, from, until float64, others func(second float64) int) (sent int) {
	for now := epoch.Add(seconds(from)); now.Before(epoch.Add(seconds(until))); {
		permit, refusal := s.take(minutely, Want{Background: true}, now)
		if refusal.reason != Go {
			now = refusal.until
			continue
		}
		sent++
		left := 600 - s.backgroundSpent() - others(now.Sub(epoch).Seconds())
		s.report(minutely, now, permit, Response{Charged: true, Served: true, sent: now, Left: left, HasLeft: true})
	}
	return sent
}

func TestAJobTakesItsTenthAndThenWhatABurstHasLeft(t *testing.T) {
	var s state
	burst := func(float64) int { return 300 }
	if sent := work(&s, 2, 8, burst); sent != 61 {
		t.Errorf("%d went while the burst might go on, want the tenth and one look", sent)
	}
	if sent := work(&s, 8, 60, burst); sent < 234 {
		t.Errorf("only %d more went in the rest of the minute", sent)
	}
}

func TestTheLastOfWhatIsFreeIsSpacedOut(t *testing.T) {
	var s state
	steady := func(second float64) int { return int(5 * second) }
	// They are left 200 and a margin of 42, which frees 258.
	if first, later := work(&s, 20, 20.001, steady), work(&s, 20.001, 30, steady); first != 198 || later < 50 {
		t.Errorf("%d went at once, and %d in the next ten seconds", first, later)
	}
}

func TestAJobLeavesHalfOfANewMinutesProbes(t *testing.T) {
	var s state
	work(&s, 59, 59.001, func(float64) int { return 598 })
	for _, background := range []bool{true, false} {
		granted := 0
		for range 20 {
			if _, refusal := s.take(minutely, Want{Background: background}, epoch.Add(61*time.Second)); refusal.reason == Go {
				granted++
			}
		}
		if granted != 6 {
			t.Errorf("background %v: %d went ahead", background, granted)
		}
	}
}

func TestAnHoursBackgroundLimitSurvivesAMerge(t *testing.T) {
	p := Policy{Kind: RollingHour, Limit: 50, BackgroundLimit: 2}
	want := Want{Background: true}
	var copies [2]state
	for i := range copies {
		now := epoch.Add(time.Duration(i) * time.Minute)
		permit, _ := copies[i].take(p, want, now)
		copies[i].report(p, now, permit, Response{Charged: true, Served: true})
	}
	copies[0].merge(&copies[1])
	if _, refusal := copies[0].take(p, want, epoch.Add(2*time.Minute)); refusal != (wait{reason: Limited, until: epoch.Add(time.Hour)}) {
		t.Errorf("wait = %v, want one for the first slot", refusal)
	}
}

func TestFailuresThatWereNotChargedAreGivenBack(t *testing.T) {
	p := minutely
	p.Backoff = func(int) time.Duration { return time.Second }
	var s state
	for range 100 {
		permit, _ := s.take(p, Want{}, epoch)
		s.report(p, epoch, permit, Response{Charged: true, Failed: true})
	}
	now := epoch.Add(time.Second)
	before := s.view(p, now).Left
	permit, _ := s.take(p, Want{}, now)
	s.report(p, now, permit, Response{Charged: true, Served: true, Up: true, Left: 599, HasLeft: true})
	if after := s.view(p, now).Left; before != 500 || after != 599 {
		t.Errorf("%d were left in the outage, and %d after it", before, after)
	}
}

func TestAForegroundRequestThatGotA429KeepsTwoSlotsFromJobs(t *testing.T) {
	p := Policy{Kind: RollingHour, Limit: 50, Threshold: 0.2}
	var local, stored state
	permit, _ := local.take(p, Want{}, epoch)
	local.report(p, epoch, permit, Response{PauseFor: time.Minute})
	stored.merge(&local)
	stored.merge(&local)
	if kept := stored.keptForUsers(50); kept != 2 {
		t.Errorf("%d slots are kept", kept)
	}
}
