package pace

import (
	"cmp"
	"time"
)

// maxWindows bounds an estimate, so that it does not overflow.
const maxWindows = 1e6

// estimate returns how long pacing would hold up n more requests, if each got its response
// at once. Only for the background does it allow for others. It does not change s.
func estimate(s *state, p Policy, background bool, now time.Time, n int) time.Duration {
	s = s.clone()
	s.advance(p, now)
	bg := &s.Background
	bg.breaker = breaker{} // Nobody knows when an outage will end.
	if background && n > 0 && bg.Demand.Usual >= 1 {
		finish := finishAmongOthers(s, p, float64(n))
		return max(0, finish.Sub(now), s.PausedUntil.Sub(now))
	}

	// From here on, others spend no more.
	bg.Demand = demand{End: bg.Demand.End, Spent: bg.Demand.Spent, InFlight: bg.Demand.InFlight}
	if background && now.Sub(bg.OthersBack) < time.Minute {
		// Assumption: the rest of their slots follow the one that a 429 has just told of.
		s.Hour.OthersBack = earlier(s.Hour.OthersBack, bg.OthersBack)
	}
	limited := background && p.BackgroundLimit > 0
	if limited { // Others is an upper bound, and the limit was chosen to fit beside them.
		s.Hour.Others = min(s.Hour.Others, max(0, s.limit(p)-p.BackgroundLimit))
	}

	v := s.view(p, now)
	leftAfter := v.Left - p.Reserve - s.keptForUsers(v.Limit) - n
	plenty := !limited && float64(leftAfter) > p.Threshold*float64(v.Limit)
	if p.Kind == None || v.Limit == 0 || plenty {
		n = min(n, 1) // They all go when the first does.
	}
	return simulate(s, p, Want{Background: background, estimating: true}, now, n)
}

// simulate spends n requests with no one else about, and returns how long that takes.
func simulate(s *state, p Policy, want Want, now time.Time, n int) time.Duration {
	budget := max(1, s.limit(p)-p.Reserve)
	if want.Background && p.BackgroundLimit > 0 {
		budget = min(budget, p.BackgroundLimit)
	}
	// Whole windows past the second are all alike, so they are counted and not simulated.
	skipped := max(0, n/budget-2)
	n -= skipped * budget

	at := now
	for n > 0 {
		permit, w := s.take(p, want, at)
		if w.reason != Go {
			at = w.until
			continue
		}
		s.report(p, at, permit, Response{Charged: true, Served: true})
		n--
	}
	return at.Sub(now) + time.Duration(min(skipped, maxWindows))*p.Kind.Length()
}

// finishAmongOthers returns when n background requests will have gone, if others
// spend their usual count of each minute.
func finishAmongOthers(s *state, p Policy, n float64) time.Time {
	d := &s.Background.Demand
	budget := float64(s.limit(p) - p.Reserve)
	most := min(budget, cmp.Or(float64(p.BackgroundLimit), budget))
	room := float64(s.limit(p))
	if s.hasForeground() { // Our own calls cannot use the reserve.
		room = budget
	}
	// ours is what background work gets of a minute in which others spend that many.
	ours := func(others float64) float64 { return max(1, min(most, max(guaranteedShare*budget, room-others))) }

	othersThisMinute := float64(d.Others) + d.Usual*d.End.Sub(d.AsOf).Minutes()
	thisMinute := max(0, ours(othersThisMinute)-float64(s.backgroundSpent()))
	// The last requests go early in their minute if they are few, and otherwise late. A quarter
	// of a minute less puts the result between the two.
	minutes := (n-thisMinute)/ours(d.Usual) - 0.25
	return d.End.Add(time.Duration(min(minutes, maxWindows) * float64(time.Minute)))
}
