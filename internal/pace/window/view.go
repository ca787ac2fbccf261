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

// Clone returns a copy that shares nothing with s.
func (s *State) Clone() *State {
	c := *s
	c.Hour.Slots = slices.Clone(s.Hour.Slots)
	c.Hour.Pending = slices.Clone(s.Hour.Pending)
	c.Share = s.Share.clone()
	return &c
}

// View describes s at now, without changing it.
func (s *State) View(p Policy, now time.Time) View {
	s = s.Clone()
	v := View{Known: s.Limit > 0, Limit: s.limit(p), SeenAt: s.SeenAt}
	if v.SeenAt.IsZero() { // The only answers have straddled a minute's end.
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
