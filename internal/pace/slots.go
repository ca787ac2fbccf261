package pace

import (
	"slices"
	"time"
)

// maxSlots bounds the entries of a log, for a service with a high limit.
const maxSlots = 100

// A slot is N requests that stop counting at some time between Soonest and Back. N is 1 until entries are joined.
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
		*l = (*l)[1:]
		dropped = true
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

// held counts them all.
func (l slots) held() int { return l.heldAt(time.Time{}) }

// nextBack is when the first comes back, or would if it were taken now.
func (l slots) nextBack(now time.Time) time.Time {
	if len(l) == 0 {
		return now.Add(time.Hour)
	}
	return l[0].Back
}

// add puts s in the log.
func (l *slots) add(s slot) {
	i := len(*l)
	for i > 0 && (*l)[i-1].Back.After(s.Back) {
		i--
	}
	*l = slices.Insert(*l, i, s)
	if len(*l) > maxSlots {
		*l = l.joinClosest()
	}
}

// joinClosest makes one entry of the two that are closest in time. That delays the
// earlier one's return, and never hastens any.
func (l slots) joinClosest() slots {
	width := func(i int) time.Duration { return l[i+1].Back.Sub(l[i].Soonest) }
	best := 0
	for i := range len(l) - 1 {
		if width(i) < width(best) {
			best = i
		}
	}
	a, b := l[best], l[best+1]
	joined := slot{Soonest: earlier(a.Soonest, b.Soonest), Back: b.Back, N: a.N + b.N}
	return slices.Replace(l, best, best+2, joined)
}

// merge adds the requests that only another copy of the log has.
func (l *slots) merge(other slots) {
	unmatched := slices.Clone(*l)
	for _, theirs := range other {
		// An entry inside the span of one of ours is the same requests, perhaps joined with more.
		i := slices.IndexFunc(unmatched, func(ours slot) bool {
			return ours.N > 0 && !theirs.Soonest.Before(ours.Soonest) && !theirs.Back.After(ours.Back)
		})
		if i >= 0 {
			same := min(theirs.N, unmatched[i].N)
			unmatched[i].N -= same
			theirs.N -= same
		}
		if theirs.N > 0 {
			l.add(theirs)
		}
	}
}
