package window

import (
	"slices"
	"time"
)

// A View is a State as users see it.
type View struct {
	Known       bool // headers have been seen
	Limit, Left int
	SeenAt      time.Time
	ResetAt     time.Time // when budget next comes back; zero if none is spent or no window is known
}

func (s *State) clone() *State {
	c := *s
	c.Hour.Slots = slices.Clone(s.Hour.Slots)
	c.Hour.Pending = slices.Clone(s.Hour.Pending)
	return &c
}

// View describes s at now, without changing it.
func (s *State) View(p Policy, now time.Time) View {
	s = s.clone()
	v := View{Known: s.Limit > 0, Limit: s.limit(p), SeenAt: s.SeenAt}
	if c := s.advance(p.Kind, now); c != nil {
		v.Left = max(0, v.Limit-c.spent())
		if p.Kind == FixedMinute {
			v.ResetAt = s.Minute.End
		} else if c.spent() > 0 {
			v.ResetAt = s.Hour.nextBack(s.Now)
		}
	}
	if s.Now.Before(s.PausedUntil) {
		v.Left, v.ResetAt = 0, s.PausedUntil
	}
	return v
}

// Estimate returns how long pacing would hold up n more requests, if each were
// answered at once and no one else spent anything. It does not change s.
func (s *State) Estimate(p Policy, now time.Time, n int) time.Duration {
	// Whole windows past the second are all alike, so they need not be played out.
	var skipped time.Duration
	if limit := s.limit(p); limit > 0 && p.Kind != None {
		budget := max(1, limit-p.Reserve)
		windows := max(0, n/budget-2)
		n -= windows * budget
		skipped = time.Duration(min(windows, 1e6)) * p.Kind.Length()
	}
	if v := s.View(p, now); v.Limit == 0 || float64(v.Left-p.Reserve-n) > p.Threshold*float64(v.Limit) {
		n = min(n, 1) // They all go when the first does.
	}

	s = s.clone()
	at := now
	for n > 0 {
		permit, wait := s.Take(p, Want{}, at)
		if wait.Reason != Go {
			at = wait.Until
			continue
		}
		s.Report(p, at, permit, Answer{Charged: true, Served: true})
		n--
	}
	return at.Sub(now) + skipped
}
