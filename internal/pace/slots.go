package pace

import (
	"slices"
	"time"
)

// maxSlots bounds a log under a high limit.
const maxSlots = 100

// A slot is N requests that stop counting between Soonest and Back.
type slot struct {
	Soonest time.Time `json:"soonest"`
	Back    time.Time `json:"back"`
	N       int       `json:"n"`
}

// slots is a log of the requests that count in a rolling hour, ordered by Back.
type slots []slot

// expire drops those that are back at now, and reports whether there were any.
func (l *slots) expire(now time.Time) (dropped bool) {
	for len(*l) > 0 && !now.Before((*l)[0].Back) {
		*l, dropped = (*l)[1:], true
	}
	return dropped
}

// heldAt counts those that the server certainly still holds at t.
func (l slots) heldAt(t time.Time) int {
	n := 0
	for _, s := range l {
		if s.Soonest.After(t) {
			n += s.N
		}
	}
	return n
}

func (l slots) held() int { return l.heldAt(time.Time{}) }

// nextBack is when the first comes back, or would if it were taken now.
func (l slots) nextBack(now time.Time) time.Time {
	if len(l) == 0 {
		return now.Add(time.Hour)
	}
	return l[0].Back
}

// add puts s in the log. A full log joins its two closest entries, which
// delays the earlier one's return and never hastens any.
func (l *slots) add(s slot) {
	i := len(*l)
	for i > 0 && (*l)[i-1].Back.After(s.Back) {
		i--
	}
	all := slices.Insert(*l, i, s)
	if len(all) > maxSlots {
		width := func(i int) time.Duration { return all[i+1].Back.Sub(all[i].Soonest) }
		best := 0
		for i := range len(all) - 1 {
			if width(i) < width(best) {
				best = i
			}
		}
		a, b := all[best], all[best+1]
		all = slices.Replace(all, best, best+2, slot{earlier(a.Soonest, b.Soonest), b.Back, a.N + b.N})
	}
	*l = all
}

// merge adds the requests that only another copy of the log has.
func (l *slots) merge(other slots) {
	common := slices.Clone(*l)
	for _, theirs := range other {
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
			l.add(theirs)
		}
	}
}
