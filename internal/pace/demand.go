package pace

import (
	"cmp"
	"slices"
	"time"
)

const (
	// demand.Usual is a mean over about this many minutes.
	usualOver = 5

	// A job that starts late plans on this share of its measured speed,
	speedShare = 0.6
	// and all such jobs together on this many requests a second at most.
	maxSpeed = 50
	// They aim to be done this long, and two round trips, before the minute ends.
	lateMargin = 3 * time.Second

	// A job that has not asked for a permit for this long after its last wait counts as ended.
	jobLife = 10 * time.Second
	maxJobs = 32
)

// demand is who spends a fixed minute: background work, and others, who are all the rest that the headers count.
type demand struct {
	End        time.Time  `json:"end"`
	Spent      int        `json:"spent,omitzero"`     // background requests that count in this minute
	InFlight   int        `json:"in_flight,omitzero"` // background permits of this minute not yet reported
	Jobs       []jobEntry `json:"jobs,omitempty"`
	OutsideJob int        `json:"no_job,omitzero"` // background permits of this minute that were not a job's

	Others  int       `json:"others,omitzero"`  // how many they had spent, at the least,
	AsOf    time.Time `json:"as_of"`            // by about this time
	Usual   float64   `json:"usual,omitzero"`   // their mean count in recent minutes
	Minutes int       `json:"minutes,omitzero"` // how many minutes went into Usual
}

// A jobEntry is what all clients of a budget know of a [Job].
type jobEntry struct {
	ID         string    `json:"id"`
	Until      time.Time `json:"until"`           // when it counts as ended
	Left       int       `json:"left,omitzero"`   // requests still to make; 0 if that is not known
	Speed      float64   `json:"speed,omitzero"`  // that it plans on; 0 unless it starts late
	Taken      int       `json:"taken,omitzero"`  // permits in this minute
	OthersPeak int       `json:"peak,omitzero"`   // the most that others have spent in one of its minutes
	PrevFull   bool      `json:"filled,omitzero"` // it was at work in the last minute, and that was nearly all spent
}

// advance brings d up to now, which is in the minute m.
func (d *demand) advance(m *minute, now time.Time, budget int) {
	d.Jobs = slices.DeleteFunc(d.Jobs, func(j jobEntry) bool { return now.After(j.Until) })
	if d.End.Equal(m.End) {
		return
	}
	next := demand{End: m.End, AsOf: m.start(), Jobs: d.Jobs}
	if d.End.Equal(m.start()) {
		if d.Spent > 0 { // A minute without background work may have been seen only in part, so the mean starts again.
			next.Minutes = min(d.Minutes+1, usualOver)
		}
		next.Usual = d.Usual + (float64(d.Others)-d.Usual)/float64(max(1, next.Minutes))
	}
	for i := range next.Jobs {
		j := &next.Jobs[i]
		j.Taken = 0
		j.OthersPeak = max(j.OthersPeak, d.Others)
		j.PrevFull = float64(m.PrevUsed) >= (1-guaranteedShare)*float64(budget)
	}
	*d = next
}

// report counts a response whose headers say that used requests of m are gone, which may be unknown.
func (d *demand) report(m *minute, permit Permit, sent time.Time, charged bool, used int) {
	if permit.background && m.holds(permit.at) {
		d.InFlight = max(0, d.InFlight-1)
	}
	if permit.background && charged {
		d.Spent++
	}
	if used != unknown {
		d.Others = max(d.Others, used-d.Spent-d.InFlight-m.PrevInFlight)
		d.AsOf = later(d.AsOf, sent)
	}
}

// rate is how many requests a second others are expected to make in the rest of the minute:
// their usual rate, or their rate in this minute if that is higher.
func (d *demand) rate() float64 {
	elapsed := time.Minute - d.End.Sub(d.AsOf)
	return max(d.Usual/60, float64(d.Others)/max(1, elapsed.Seconds()))
}

// entry returns j's entry, which it adds if need be. When there is no room, the entry is not kept.
func (d *demand) entry(j *Job) *jobEntry {
	i := slices.IndexFunc(d.Jobs, func(e jobEntry) bool { return e.ID == j.id })
	switch {
	case i >= 0:
		return &d.Jobs[i]
	case len(d.Jobs) >= maxJobs:
		return new(jobEntry)
	}
	d.Jobs = append(d.Jobs, jobEntry{ID: j.id})
	return &d.Jobs[len(d.Jobs)-1]
}

// recordAnswer records that a background request, whose job may be nil, got a permit or the
// wait w. It reports whether the state must be stored, to tell other clients that the job is alive.
func (d *demand) recordAnswer(j *Job, now time.Time, w wait) (changed bool) {
	granted := w.reason == Go
	if j == nil {
		if granted {
			d.OutsideJob++
		}
		return false
	}
	e := d.entry(j)
	if granted {
		e.Taken++
	}
	_, e.Left = j.progress()
	until := later(now, w.until).Add(jobLife)
	if until.Sub(e.Until) <= jobLife/2 { // Too small a change to be worth a write.
		return false
	}
	e.Until = until
	return true
}

// alongside returns how many requests other jobs will make while want's makes n, as jobs share evenly.
func (d *demand) alongside(want Want, n int) (sum int) {
	if !want.Background {
		return 0
	}
	for _, j := range d.Jobs {
		if want.Job == nil || j.ID != want.Job.id {
			sum += min(cmp.Or(j.Left, n), n, 1<<24) // The cap prevents an overflow.
		}
	}
	return sum
}

// lateStart returns when a job must take its next request if it is still to spend its part of
// those that are left in the minute. It returns zero for a job that should not wait. It also
// records the speed that the job plans on, for other jobs to see.
func (d *demand) lateStart(want Want, now time.Time, left, free float64) time.Time {
	me := d.entry(want.Job)
	speed, _ := want.Job.progress()
	me.Speed = min(speedShare*speed, maxSpeed)
	if d.mayEndThisMinute(want, me, now, left, free) {
		me.Speed = 0
	}
	// Background work outside a job does not start late, and would take what the job left for others.
	if me.Speed == 0 || me.Taken < d.OutsideJob {
		return time.Time{}
	}

	// Sum up the jobs that start late, this one included.
	jobs := 1.0
	taken := float64(me.Taken)
	totalSpeed := me.Speed
	for _, j := range d.Jobs {
		if j.Speed > 0 && j.ID != me.ID {
			jobs++
			taken += float64(j.Taken)
			totalSpeed += j.Speed
		}
	}
	// It needs time for its own even part, and all need time for all that is left.
	myPart := (left+taken)/jobs - float64(me.Taken)
	secondsForMine := myPart / min(me.Speed, maxSpeed/jobs)
	secondsForAll := left / min(totalSpeed, maxSpeed)
	return d.End.Add(-lateMargin - 2*want.roundTrip - seconds(max(secondsForMine, secondsForAll)))
}

// mayEndThisMinute reports whether a job would lose time by starting late.
func (d *demand) mayEndThisMinute(want Want, me *jobEntry, now time.Time, left, free float64) bool {
	if deadline := want.Job.deadline; !deadline.IsZero() && time.Until(deadline) < d.End.Sub(now) {
		return true
	}
	_, calls := want.Job.progress()
	if calls == 0 { // Its size is not known.
		return !me.PrevFull
	}
	burstToCome := me.OthersPeak - d.Others // Its last minute may be one with a burst.
	return float64(calls+d.alongside(want, calls)) <= min(free, left-float64(burstToCome))
}
