package pace

import (
	"slices"
	"time"
)

// A View is a state as users see it.
type View struct {
	Known       bool // headers have been seen
	Limit, Left int
	SeenAt      time.Time
	ResetAt     time.Time // when budget next comes back; zero if none is spent or no window is known
}

// clone returns a copy that shares nothing with s.
func (s *state) clone() *state {
	c := *s
	c.Hour.Slots = slices.Clone(s.Hour.Slots)
	c.Hour.Pending = slices.Clone(s.Hour.Pending)
	c.Share = s.Share.clone()
	return &c
}

// view describes s at now, without changing it.
func (s *state) view(p Policy, now time.Time) View {
	s = s.clone()
	v := View{Known: s.Limit > 0, Limit: s.limit(p), SeenAt: s.SeenAt}
	if v.SeenAt.IsZero() { // The only responses have straddled a minute's end.
		v.SeenAt = s.LastPermit
	}
	if c := s.advance(p, now); c != nil {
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
