package pace

import (
	"cmp"
	"time"
)

// estimate returns how long pacing would hold up n more requests, if each got
// its response at once. Only for the background does it allow for others. It does not change s.
func (s *state) estimate(p Policy, background bool, now time.Time, n int) time.Duration {
	s = s.clone()
	s.advance(p, now)
	s.Share.brake = brake{} // Nobody knows when an outage will end.
	if background && n > 0 && s.Share.Demand.Usual >= 1 {
		return max(0, s.finishAmongOthers(p, float64(n)).Sub(now), s.PausedUntil.Sub(now))
	}
	if back := s.Share.OthersBack; background && now.Sub(back) < time.Minute {
		s.Hour.OthersBack = earlier(s.Hour.OthersBack, back) // Assumption: the rest follow the first.
	}
	s.Share.Demand = demand{End: s.Share.Demand.End, Spent: s.Share.Demand.Spent, InFlight: s.Share.Demand.InFlight}
	limited := background && p.BackgroundLimit > 0
	if limited { // Others is an upper bound, and the limit was chosen to fit beside them.
		s.Hour.Others = min(s.Hour.Others, max(0, s.limit(p)-p.BackgroundLimit))
	}
	v := s.view(p, now)
	if p.Kind == None || v.Limit == 0 || !limited && float64(v.Left-p.Reserve-s.keptForUsers(v.Limit)-n) > p.Threshold*float64(v.Limit) {
		n = min(n, 1) // They all go when the first does.
	}
	return s.play(p, Want{Background: background, imagined: true}, now, n)
}

// alongside returns how many requests other jobs will make while want's makes n, as they share evenly.
func (d *demand) alongside(want Want, n int) (sum int) {
	for _, j := range d.Jobs {
		if want.Background && (want.Job == nil || j.ID != want.Job.id) {
			sum += min(cmp.Or(j.Left, n), n, 1<<24)
		}
	}
	return sum
}

// play spends n requests with no one else about, and returns how long that takes.
func (s *state) play(p Policy, want Want, now time.Time, n int) time.Duration {
	// Whole windows past the second are all alike, so they need not be played out.
	budget := max(1, s.limit(p)-p.Reserve)
	if want.Background {
		budget = min(budget, cmp.Or(p.BackgroundLimit, budget))
	}
	skipped := max(0, n/budget-2)
	at := now
	for n -= skipped * budget; n > 0; {
		permit, refusal := s.take(p, want, at)
		if refusal.reason != Go {
			at = refusal.until
			continue
		}
		s.report(p, at, permit, Response{Charged: true, Served: true})
		n--
	}
	return at.Sub(now) + time.Duration(min(skipped, 1e6))*p.Kind.Length()
}

// finishAmongOthers returns when n background requests will have gone, if others
// spend their usual count of each minute. The last go early in a minute if they are
// few, and otherwise late, and chance decides which. The result lies between the two.
func (s *state) finishAmongOthers(p Policy, n float64) time.Time {
	d, limit, budget := &s.Share.Demand, float64(s.limit(p)), float64(s.limit(p)-p.Reserve)
	most := min(budget, cmp.Or(float64(p.BackgroundLimit), budget))
	if s.hasForeground() {
		limit = budget
	}
	ours := func(others float64) float64 { return max(1, min(most, max(claimed*budget, limit-others))) }
	thisMinute := ours(float64(d.Others)+d.Usual*d.End.Sub(d.AsOf).Minutes()) - float64(s.backgroundSpent())
	minutes := (n-max(0, thisMinute))/ours(d.Usual) - 0.25
	return d.End.Add(time.Duration(min(minutes, 1e6) * float64(time.Minute)))
}
