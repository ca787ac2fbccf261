package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// A request with no response this far into the next minute is not expected to land in it.
	carryFor = 10 * time.Second
	// Spreading aims to end this long before the minute does, so that its last request lands inside.
	landing = 250 * time.Millisecond
	// The clock that counts requests may lag the one that writes Date. So after a busy
	// minute the next opens this late, and for staleFor its responses may be the old one's.
	guard, staleFor = 100 * time.Millisecond, 3 * time.Second
)

// minute counts a window that restarts at each full minute.
type minute struct {
	End      time.Time `json:"end"`
	Used     int       `json:"used,omitzero"`      // by anyone; a late header cannot lower it
	Own      int       `json:"own,omitzero"`       // the part of Used that is ours
	InFlight int       `json:"in_flight,omitzero"` // permits of this minute not yet reported
	Carried  int       `json:"carried,omitzero"`   // permits of the last minute not yet reported
	Crossed  int       `json:"crossed,omitzero"`   // permits of the last minute that may have landed in this one

	Failed     int       `json:"failed,omitzero"`      // the part of Own that failed with no headers, and so may not have been charged
	ReportedAt time.Time `json:"reported_at,omitzero"` // the last response

	Before    int       `json:"before,omitzero"` // the last minute's Used, until a response shows that the count has restarted
	LastStale time.Time `json:"doubt,omitzero"`  // when a response last showed that it had not

	Others       int       `json:"others,omitzero"`        // the part of Used that cannot be ours
	SlowSince    time.Time `json:"slow_since,omitzero"`    // when the budget became low
	OthersBefore int       `json:"others_before,omitzero"` // Others at SlowSince
}

func (m *minute) start() time.Time { return m.End.Add(-time.Minute) }

func (m *minute) holds(t time.Time) bool { return !t.Before(m.start()) && t.Before(m.End) }

func (m *minute) advance(now time.Time) {
	if !now.Before(m.End) {
		next := minute{End: now.Truncate(time.Minute).Add(time.Minute)}
		if next.start().Equal(m.End) {
			next.Carried, next.Crossed, next.Before = m.InFlight, m.InFlight, m.Used
		}
		*m = next
	}
	if m.Carried > 0 && now.Sub(m.start()) >= carryFor {
		m.Carried = 0
	}
}

func (m *minute) spent() int                           { return m.Used + m.InFlight + m.Carried }
func (m *minute) inFlight() int                        { return m.InFlight }
func (m *minute) refillAt(*state, Want, int) time.Time { return m.End }

// overcounted reports whether a header has included requests that are still in flight.
func (m *minute) overcounted() bool { return m.InFlight > 0 && m.Used > m.Own+m.Others }

func (m *minute) opensAt(limit int) time.Time {
	if 2*m.Before <= limit {
		return time.Time{}
	}
	return later(m.start().Add(guard), m.LastStale.Add(5*guard))
}

func (m *minute) probe() (time.Duration, time.Time) { return probeLease, m.start() }

// spreadUntil spaces what is left evenly over the rest of the minute, after
// setting aside what others will spend if they go on as they have since the
// budget became low. Their earlier burst says nothing of that.
func (m *minute) spreadUntil(s *state, limit, left int) time.Time {
	if m.SlowSince.IsZero() {
		m.SlowSince, m.OthersBefore, s.news = s.Now, m.Others, true
	}
	ours := float64(left)
	if m.Others > 0 {
		seenAt := later(s.SeenAt, m.SlowSince)
		rate := float64(m.Others-m.OthersBefore) / max(1, seenAt.Sub(m.SlowSince).Seconds())
		// The margin covers their requests in flight, and the scatter of their rate.
		ours -= rate*m.End.Sub(seenAt).Seconds() + 2 + math.Sqrt(rate)
		if ours < 1 {
			if rate == 0 || left <= limit/50 {
				return m.End
			}
			// They may stop. Look again when they would have spent half of what is left.
			half := time.Duration(float64(left) / rate / 2 * float64(time.Second))
			return earlier(m.End, later(seenAt, s.LastPermit).Add(half))
		}
	}
	last := later(s.LastPermit, m.start().Add(-time.Minute/time.Duration(limit)))
	return last.Add(time.Duration(float64(m.End.Add(-landing).Sub(last)) / (ours + 1)))
}

func (m *minute) take(at time.Time, background bool) Permit {
	if at.Before(m.start()) {
		m.Carried++
	} else {
		m.InFlight++
	}
	return Permit{at: at, expires: m.End, background: background}
}

func (m *minute) report(s *state, t Permit, r Response, used int) bool {
	now := s.Now
	if r.Date.IsZero() {
		r.Date = now
	}
	datedNow := !r.Date.Before(m.start())
	grantedNow := m.holds(t.at)
	if grantedNow {
		m.InFlight = max(0, m.InFlight-1)
	} else {
		m.Carried = max(0, m.Carried-1)
	}

	// A request that straddles the full minute may have been charged to either
	// side, so it counts against this one and its headers are ignored.
	current := (grantedNow || m.holds(r.sent)) && datedNow
	if current && used >= 0 && m.Before > 0 {
		if used > m.Before && used > m.spent()+1 && now.Sub(m.start()) < staleFor && 2*m.Before > cmp.Or(r.Limit, used) {
			current, m.LastStale = false, now
		} else {
			m.Before = 0
		}
	}
	if r.Charged && datedNow {
		if current {
			m.Own++
		}
		if !current || used < 0 {
			m.Used++
		}
	}
	if current && used < 0 && r.Charged && r.Failed {
		m.Failed++
	}
	if current && used >= 0 {
		if t.at.After(m.ReportedAt) { // This count has all that came before, if they were charged.
			m.Used, m.Own, m.Failed = m.Used-m.Failed, m.Own-m.Failed, 0
		}
		m.Used = max(m.Used, used, m.Own)
		m.Others = max(m.Others, used-m.Own-m.InFlight-m.Crossed)
	} else if used = -1; current && r.PauseFor > 0 {
		used = s.Limit // Others have taken the rest.
	}
	m.ReportedAt = now
	s.Share.Demand.report(m, t, earlier(r.sent, now), r.Charged && datedNow, used)
	return current
}
