package pace

import (
	"slices"
	"time"
)

const (
	// usualOver is about how many minutes demand.Usual averages.
	usualOver = 5

	// A job that spends late plans on a share of its real speed, and all jobs together
	// on maxSpeed a second at most. They aim to be done early by lateMargin and two round trips.
	speedShare, maxSpeed, lateMargin = 0.6, 50, 3 * time.Second
	// A job that has not asked for this long after its last wait has ended.
	jobLife = 10 * time.Second
	maxJobs = 32
)

// demand is who spends a fixed minute: background work, and others, who are all the rest that the headers count.
type demand struct {
	End      time.Time `json:"end"`
	Spent    int       `json:"spent,omitzero"`     // background requests that count in this minute
	InFlight int       `json:"in_flight,omitzero"` // background permits of this minute not yet reported
	Jobs     []job     `json:"jobs,omitempty"`
	NoJob    int       `json:"no_job,omitzero"` // background permits that were not a job's

	Others  int       `json:"others,omitzero"` // they had spent at least this many
	AsOf    time.Time `json:"as_of"`           // by about this time
	Usual   float64   `json:"usual,omitzero"`  // their mean count in the last Minutes minutes
	Minutes int       `json:"minutes,omitzero"`
}

// A job is what all clients of a budget know of a [Job].
type job struct {
	ID     string    `json:"id"`
	Until  time.Time `json:"until"`
	Left   int       `json:"left,omitzero"`   // 0 if it is not known
	Speed  float64   `json:"speed,omitzero"`  // that it plans on; 0 unless it spends late
	Taken  int       `json:"taken,omitzero"`  // in this minute
	Peak   int       `json:"peak,omitzero"`   // the most that others have spent in one of its minutes
	Filled bool      `json:"filled,omitzero"` // it was at work in the last minute, and that was spent
}

// advance brings d up to now, which is in the minute m.
func (d *demand) advance(m *minute, now time.Time, budget int) {
	d.Jobs = slices.DeleteFunc(d.Jobs, func(j job) bool { return now.After(j.Until) })
	if d.End.Equal(m.End) {
		return
	}
	next := demand{End: m.End, AsOf: m.start(), Jobs: d.Jobs}
	if d.End.Equal(m.start()) {
		if d.Spent > 0 { // A minute without background work may have been seen only in part.
			next.Minutes = min(d.Minutes+1, usualOver)
		}
		next.Usual = d.Usual + (float64(d.Others)-d.Usual)/float64(max(1, next.Minutes))
	}
	for i := range next.Jobs {
		j := &next.Jobs[i]
		j.Taken, j.Peak, j.Filled = 0, max(j.Peak, d.Others), float64(m.Before) >= (1-claimed)*float64(budget)
	}
	*d = next
}

// report books a response whose headers say that used requests of m are gone, or -1.
func (d *demand) report(m *minute, t Permit, sent time.Time, charged bool, used int) {
	if t.background && m.holds(t.at) {
		d.InFlight = max(0, d.InFlight-1)
	}
	if t.background && charged {
		d.Spent++
	}
	if used >= 0 {
		d.Others = max(d.Others, used-d.Spent-d.InFlight-m.Carried)
		d.AsOf = later(d.AsOf, sent)
	}
}

// rate is how many requests a second others are expected to make in the rest of the minute.
func (d *demand) rate() float64 {
	return max(d.Usual/60, float64(d.Others)/max(1, (time.Minute-d.End.Sub(d.AsOf)).Seconds()))
}

// entry returns j's place in d.Jobs, which it adds if there is room.
func (d *demand) entry(j *Job) *job {
	i := slices.IndexFunc(d.Jobs, func(e job) bool { return e.ID == j.id })
	switch {
	case i >= 0:
		return &d.Jobs[i]
	case len(d.Jobs) >= maxJobs:
		return new(job)
	}
	d.Jobs = append(d.Jobs, job{ID: j.id})
	return &d.Jobs[len(d.Jobs)-1]
}

// note books what became of a background want, and reports whether other clients must be told.
func (d *demand) note(j *Job, now time.Time, w wait) (news bool) {
	if j == nil {
		if w.reason == Go {
			d.NoJob++
		}
		return false
	}
	e, until := d.entry(j), later(now, w.until).Add(jobLife)
	if w.reason == Go {
		e.Taken++
	}
	if _, e.Left = j.progress(); until.Sub(e.Until) > jobLife/2 {
		e.Until, news = until, true
	}
	return news
}

// lateStart returns when a job must take its next request if it is still to spend its part
// of those that are left. A job that cannot end in this minute gains nothing by spending
// sooner, so others have first pick, whatever their pattern.
func (d *demand) lateStart(want Want, now time.Time, left, free float64) time.Time {
	me := d.entry(want.Job)
	speed, calls := want.Job.progress()
	deadline := want.Job.deadline
	free = min(free, left-float64(me.Peak-d.Others)) // Its last minute may be one with a burst.
	me.Speed = min(speedShare*speed, maxSpeed)
	if calls == 0 && !me.Filled || calls > 0 && float64(calls+d.alongside(want, calls)) <= free ||
		!deadline.IsZero() && time.Until(deadline) < d.End.Sub(now) {
		me.Speed = 0 // It may end in this minute.
	}
	if me.Speed == 0 || me.Taken < d.NoJob { // Other background work would take what it left.
		return time.Time{}
	}
	jobs, taken, together := 1.0, float64(me.Taken), me.Speed
	for _, j := range d.Jobs {
		if j.Speed > 0 && j.ID != me.ID {
			jobs, taken, together = jobs+1, taken+float64(j.Taken), together+j.Speed
		}
	}
	// It starts in time for its even part, and for any that the other jobs leave.
	part := (left+taken)/jobs - float64(me.Taken)
	needs := max(part/min(me.Speed, maxSpeed/jobs), left/min(together, maxSpeed))
	return d.End.Add(-lateMargin - 2*want.roundTrip - seconds(needs))
}
