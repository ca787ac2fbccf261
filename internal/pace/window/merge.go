package window

import (
	"slices"
	"time"
)

// Rewind moves a state that was written by a clock running ahead back to now.
// What it holds keeps its distance from the present.
func (s *State) Rewind(now time.Time) {
	by := now.Sub(s.Now)
	shift := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(by)
			}
		}
	}
	shift(&s.SeenAt, &s.LastPermit, &s.PausedUntil, &s.Minute.SlowSince, &s.Hour.OthersBack)
	for i := range s.Hour.Slots {
		shift(&s.Hour.Slots[i].Soonest, &s.Hour.Slots[i].Back)
	}
	for i := range s.Hour.Pending {
		shift(&s.Hour.Pending[i].At)
	}
	if now.Before(s.Minute.start()) {
		s.Minute = minute{}
	}
	s.Now = now
}

// Merge adds what another copy of the state learned while the two were apart.
// Where they differ it keeps the one that allows less.
func (s *State) Merge(o *State) {
	if o.SeenAt.After(s.SeenAt) {
		s.SeenAt, s.Limit = o.SeenAt, o.Limit
	}
	s.Now = later(s.Now, o.Now)
	s.LastPermit = later(s.LastPermit, o.LastPermit)
	s.PausedUntil = later(s.PausedUntil, o.PausedUntil)

	switch m := &s.Minute; {
	case o.Minute.End.After(m.End):
		*m = o.Minute
	case o.Minute.End.Equal(m.End):
		m.Used = max(m.Used, o.Minute.Used)
		m.Own = max(m.Own, o.Minute.Own)
		m.InFlight = max(m.InFlight, o.Minute.InFlight)
	}

	h := &s.Hour
	common := slices.Clone(h.Slots)
	for _, theirs := range o.Hour.Slots {
		// An entry inside the span of one of ours is the same requests, perhaps joined with more.
		i := slices.IndexFunc(common, func(ours slot) bool {
			return ours.N > 0 && !theirs.Soonest.Before(ours.Soonest) && !theirs.Back.After(ours.Back)
		})
		if i >= 0 {
			same := min(theirs.N, common[i].N)
			common[i].N -= same
			theirs.N -= same
		}
		if theirs.N > 0 {
			h.add(theirs)
		}
	}
	h.Permits = max(h.Permits, o.Hour.Permits)
	h.Answers = max(h.Answers, o.Hour.Answers)
	h.Others = max(h.Others, o.Hour.Others)
	h.OthersBack = later(h.OthersBack, o.Hour.OthersBack)
}
