package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// A request of the last minute that has no response this far into the new one is not
	// expected to be charged to the new one.
	carryFor = 10 * time.Second
	// Spreading aims to end this long before the minute does, so that its last request arrives inside.
	spreadMargin = 250 * time.Millisecond

	// The server's counter may restart a little after its Date header says that the minute has.
	// So after a busy minute the next one opens late, by restartDelay.
	restartDelay = 100 * time.Millisecond
	// For this long into the minute, a response may still carry the last minute's count.
	maxRestartLag = 3 * time.Second
	// After such a response, requests wait this long.
	restartRetry = 500 * time.Millisecond
)

// minute is the [window] of a [FixedMinute].
type minute struct {
	End      time.Time `json:"end"`
	Used     int       `json:"used,omitzero"`      // by anyone; a header that arrives late cannot lower it
	Own      int       `json:"own,omitzero"`       // the part of Used that is ours
	InFlight int       `json:"in_flight,omitzero"` // permits of this minute not yet reported

	// Permits of the last minute, which the server may charge to this one.
	PrevInFlight        int `json:"carried,omitzero"` // those not yet reported
	PrevInFlightAtStart int `json:"crossed,omitzero"` // those not reported when this minute began

	Failed     int       `json:"failed,omitzero"`      // the part of Own that failed with no headers, and so may not have been charged
	ReportedAt time.Time `json:"reported_at,omitzero"` // when the last response came

	PrevUsed        int       `json:"before,omitzero"` // the last minute's Used, until a response shows that the count has restarted
	PrevCountSeenAt time.Time `json:"doubt,omitzero"`  // when a response last showed that it had not

	Others                int       `json:"others,omitzero"`        // the part of Used that cannot be ours
	SpreadingSince        time.Time `json:"slow_since,omitzero"`    // when the budget became low
	OthersBeforeSpreading int       `json:"others_before,omitzero"` // Others at that time
}

func (m *minute) start() time.Time { return m.End.Add(-time.Minute) }

// holds reports whether t is in this minute.
func (m *minute) holds(t time.Time) bool { return !t.Before(m.start()) && t.Before(m.End) }

// advance begins a new minute if now is past this one.
func (m *minute) advance(now time.Time) {
	if !now.Before(m.End) {
		next := minute{End: now.Truncate(time.Minute).Add(time.Minute)}
		if next.start().Equal(m.End) {
			next.PrevInFlight = m.InFlight
			next.PrevInFlightAtStart = m.InFlight
			next.PrevUsed = m.Used
		}
		*m = next
	}
	if now.Sub(m.start()) >= carryFor {
		m.PrevInFlight = 0
	}
}

func (m *minute) spent() int                           { return m.Used + m.InFlight + m.PrevInFlight }
func (m *minute) inFlight() int                        { return m.InFlight }
func (m *minute) refillAt(*state, Want, int) time.Time { return m.End }
func (m *minute) probeTimeout() time.Duration          { return probeTimeout }

// overcounted reports whether a header has included requests that are still in flight, which then count twice.
func (m *minute) overcounted() bool { return m.InFlight > 0 && m.Used > m.Own+m.Others }

// opensAt waits for the server's counter to restart, if the last minute used over half of the limit.
func (m *minute) opensAt(limit int) time.Time {
	if 2*m.PrevUsed <= limit {
		return time.Time{}
	}
	return later(m.start().Add(restartDelay), m.PrevCountSeenAt.Add(restartRetry))
}

// spreadUntil spaces what is left evenly over the rest of the minute, after
// setting aside what other programs will spend if they go on as they have since the
// budget became low. A burst of theirs before then says nothing of that.
func (m *minute) spreadUntil(s *state, limit, left int) time.Time {
	if m.SpreadingSince.IsZero() {
		m.SpreadingSince = s.Now
		m.OthersBeforeSpreading = m.Others
		s.dirty = true
	}
	seenAt := later(s.SeenAt, m.SpreadingSince)
	theirs := max(0, m.Others-m.OthersBeforeSpreading) // A change of the limit can lower Others.
	theirRate := float64(theirs) / max(1, seenAt.Sub(m.SpreadingSince).Seconds())
	ours := float64(left)
	if m.Others > 0 {
		// The margin covers their requests in flight, and chance changes in their rate.
		ours -= theirRate*m.End.Sub(seenAt).Seconds() + 2 + math.Sqrt(theirRate)
	}

	switch {
	case ours >= 1:
		last := later(s.LastPermit, m.start().Add(-time.Minute/time.Duration(limit)))
		timeLeft := m.End.Add(-spreadMargin).Sub(last)
		return last.Add(time.Duration(float64(timeLeft) / (ours + 1)))
	case theirRate == 0 || left <= limit/50:
		return m.End
	}
	// They need it all, but they may stop. Look again when they would have spent half of it.
	half := time.Duration(float64(left) / theirRate / 2 * float64(time.Second))
	return earlier(m.End, later(seenAt, s.LastPermit).Add(half))
}

func (m *minute) take(at time.Time, background bool) Permit {
	if at.Before(m.start()) {
		m.PrevInFlight++
	} else {
		m.InFlight++
	}
	return Permit{at: at, expires: m.End, background: background}
}

func (m *minute) report(s *state, permit Permit, r Response, used int) (current bool) {
	if m.holds(permit.at) {
		m.InFlight = max(0, m.InFlight-1)
	} else {
		m.PrevInFlight = max(0, m.PrevInFlight-1)
	}

	// A request that straddles the full minute may have been charged to either side.
	// It counts against this minute, and its headers are ignored.
	sentInMinute := m.holds(permit.at) || m.holds(r.sent)
	answeredInMinute := r.Date.IsZero() || !r.Date.Before(m.start())
	current = sentInMinute && answeredInMinute
	if current && used != unknown {
		current = m.checkRestart(s.Now, used, r.Limit)
	}

	charged := r.Charged && answeredInMinute
	switch {
	case !current:
		used = unknown
		if charged {
			m.Used++
		}
	case used == unknown:
		if charged {
			m.countWithoutHeaders(r.Failed)
		}
		if r.PauseFor > 0 {
			used = s.Limit // For the demand: others have taken all the rest.
		}
	default:
		if charged {
			m.Own++
		}
		m.adoptCount(permit, used)
	}
	m.ReportedAt = s.Now
	s.Background.Demand.report(m, permit, earlier(r.sent, s.Now), charged, used)
	return current
}

// checkRestart reports whether a header's count is of this minute. It is the last minute's
// if it comes early, continues from that minute's high count, and is more than we can account for.
func (m *minute) checkRestart(now time.Time, used, limit int) (restarted bool) {
	early := now.Sub(m.start()) < maxRestartLag
	continues := used > m.PrevUsed && 2*m.PrevUsed > cmp.Or(limit, used)
	if early && continues && used > m.spent()+1 {
		m.PrevCountSeenAt = now
		return false
	}
	m.PrevUsed = 0
	return true
}

// countWithoutHeaders counts a request of ours whose response gave no count.
func (m *minute) countWithoutHeaders(failed bool) {
	m.Own++
	m.Used++
	if failed {
		m.Failed++
	}
}

// adoptCount corrects the counts from a header that says that used requests are gone.
func (m *minute) adoptCount(permit Permit, used int) {
	if permit.at.After(m.ReportedAt) {
		// This request left after all the failed ones had ended, so its count includes any that were charged.
		m.Used -= m.Failed
		m.Own -= m.Failed
		m.Failed = 0
	}
	m.Used = max(m.Used, used, m.Own)
	mayBeOurs := m.Own + m.InFlight + m.PrevInFlightAtStart
	m.Others = max(m.Others, used-mayBeOurs)
}

// merge is [state.merge] for a minute.
func (m *minute) merge(other *minute) {
	switch {
	case other.End.After(m.End):
		*m = *other
	case other.End.Equal(m.End):
		m.Used = max(m.Used, other.Used)
		m.Own = max(m.Own, other.Own)
		m.InFlight = max(m.InFlight, other.InFlight)
	}
}
