package pace

import "time"

// rewind moves a state that was written by a clock running ahead back to now.
// What it holds keeps its distance from the present.
func (s *state) rewind(now time.Time) {
	by := now.Sub(s.Now)
	shift := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(by)
			}
		}
	}
	shift(&s.SeenAt, &s.LastPermit, &s.PausedUntil, &s.Minute.SlowSince, &s.Minute.ReportedAt, &s.Hour.OthersBack)
	shift(&s.Share.LastPermit, &s.Share.LastForeground, &s.Share.RetryAt, &s.Share.OthersBack)
	for _, log := range []slots{s.Hour.Slots, s.Share.Slots, s.Share.Unserved} {
		for i := range log {
			shift(&log[i].Soonest, &log[i].Back)
		}
	}
	s.Share.Demand.Jobs = nil // They are added again as they ask.
	s.Share.Demand.AsOf = earlier(s.Share.Demand.AsOf, now)
	for i := range s.Hour.Pending {
		shift(&s.Hour.Pending[i].At)
	}
	if now.Before(s.Minute.start()) {
		s.Minute = minute{}
	}
	s.Now = now
}

// merge adds what another copy of the state learned while the two were apart.
// Where they differ it keeps the one that allows less.
func (s *state) merge(o *state) {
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
	h.Slots.merge(o.Hour.Slots)
	h.Permits = max(h.Permits, o.Hour.Permits)
	h.Responses = max(h.Responses, o.Hour.Responses)
	h.Others = max(h.Others, o.Hour.Others)
	h.OthersBack = later(h.OthersBack, o.Hour.OthersBack)

	sh, theirs := &s.Share, o.Share.clone()
	sh.Slots.merge(theirs.Slots)
	sh.Unserved.merge(theirs.Unserved)
	sh.LastPermit, sh.LastForeground = later(sh.LastPermit, theirs.LastPermit), later(sh.LastForeground, theirs.LastForeground)
	if theirs.Demand.AsOf.After(sh.Demand.AsOf) {
		sh.Demand = theirs.Demand
	}
}
