package window

import (
	"slices"
	"time"
)

const (
	// A permit must be used within permitLife. Unreported after slowPermit, it belongs to a slow
	// upload, which no header counts yet, or to a dead process, so no one waits for it.
	// After permitLease it may have been spent, and the next headers will tell.
	permitLife, slowPermit, permitLease = 30 * time.Second, time.Minute, 10 * time.Minute
	// maxSlots bounds the log under a high limit.
	maxSlots = 100
	// Our reading of the server's clock may be this far behind it.
	clockLag = 2 * time.Second
)

// hour counts a window in which each request holds a slot for an hour.
type hour struct {
	Slots   []slot    `json:"slots,omitempty"`   // ours, by Back
	Pending []pending `json:"pending,omitempty"` // permits not yet reported, oldest first
	Permits int       `json:"turns,omitzero"`    // ever granted
	Answers int       `json:"answers,omitzero"`  // ever added to Slots

	Others     int       `json:"others,omitzero"`      // slots that someone else holds
	OthersBack time.Time `json:"others_back,omitzero"` // when all of those are back at the latest
	Returning  bool      `json:"returning,omitzero"`   // they held the whole hour, and a 429 told when it frees up
}

// A slot is N requests that stop counting between Soonest and Back.
type slot struct {
	Soonest time.Time `json:"soonest"`
	Back    time.Time `json:"back"`
	N       int       `json:"n"`
}

type pending struct {
	ID int       `json:"id"`
	At time.Time `json:"at"`
}

func (h *hour) advance(now time.Time) {
	for len(h.Slots) > 0 && !now.Before(h.Slots[0].Back) {
		h.Slots, h.Returning = h.Slots[1:], false
	}
	for len(h.Pending) > 0 && now.Sub(h.Pending[0].At) >= permitLease {
		h.Others++
		h.OthersBack = later(h.OthersBack, h.Pending[0].At.Add(time.Hour+permitLease))
		h.Pending = h.Pending[1:]
	}
	if !now.Before(h.OthersBack) {
		h.Others = 0
	}
}

// heldAt counts our slots that the server certainly still holds at t. At the
// zero time, that is all of them.
func (h *hour) heldAt(t time.Time) int {
	n := 0
	for _, s := range h.Slots {
		if s.Soonest.After(t) {
			n += s.N
		}
	}
	return n
}

func (h *hour) held() int     { return h.heldAt(time.Time{}) }
func (h *hour) spent() int    { return h.held() + len(h.Pending) + h.Others }
func (h *hour) inFlight() int { return len(h.Pending) }

func (h *hour) overcounted() bool     { return false }
func (h *hour) opensAt(int) time.Time { return time.Time{} }

func (h *hour) probe() (time.Duration, time.Time) { return 10 * time.Second, time.Time{} }

// nextBack is when a slot is next known to come back.
func (h *hour) nextBack(now time.Time) time.Time {
	next := now.Add(time.Hour)
	if len(h.Slots) > 0 {
		next = h.Slots[0].Back
	}
	if h.Others > 0 {
		next = earlier(next, h.OthersBack)
	}
	return next
}

// refillAt waits for a known slot. Only a request can find out whether others'
// slots are back, and it may earn a 429, so one is risked only when none of
// ours is due, or a 429 has shown that theirs are coming back.
func (h *hour) refillAt(s *State, reserve int) time.Time {
	next := h.nextBack(s.Now)
	awaited := len(h.Pending) > 0 && s.Now.Sub(h.Pending[len(h.Pending)-1].At) < slowPermit
	if h.Others == 0 || awaited || reserve > 0 {
		return next
	}
	switch {
	case !s.PausedUntil.IsZero():
		return s.PausedUntil
	case len(h.Slots) == 0 || h.Returning:
		return earlier(next, s.LastPermit.Add(time.Hour/time.Duration(h.spent())))
	}
	return next
}

// spreadUntil spaces what is left until a slot comes back, but never wider than
// the even rate, and not at all if the slot is nearer than that.
func (h *hour) spreadUntil(s *State, limit, left int) time.Time {
	even := time.Hour / time.Duration(limit)
	next := h.nextBack(s.Now)
	if next.Sub(s.Now) <= even || !s.PausedUntil.IsZero() {
		return s.Now
	}
	gap := min(even, next.Sub(s.LastPermit)/time.Duration(left+1))
	return earlier(s.LastPermit.Add(gap), next.Add(-even))
}

// take notes in the permit how things stand, for report to compare.
func (h *hour) take(at time.Time) Permit {
	h.Permits++
	h.Pending = append(h.Pending, pending{h.Permits, at})
	return Permit{At: at, Expires: at.Add(permitLife), id: h.Permits, answers: h.Answers, held: h.held()}
}

func (h *hour) report(now time.Time, t Permit, a Answer, used int) bool {
	if i := slices.IndexFunc(h.Pending, func(p pending) bool { return p.ID == t.id }); i >= 0 {
		h.Pending = slices.Delete(h.Pending, i, i+1)
	} else {
		h.Others = max(0, h.Others-1) // Its lease ran out.
	}
	overlapped := max(0, h.Answers-t.answers)
	this := 0
	if a.Charged {
		this = 1
	}
	if used >= 0 {
		// Requests that overlapped this one may have been counted before it or
		// after, so the header gives only a range for what others hold.
		most := max(0, used-this-max(0, h.heldAt(now.Add(clockLag))-overlapped))
		least := used - this - t.held - overlapped - len(h.Pending)
		switch {
		case least > h.Others:
			h.Others, h.OthersBack = most, now.Add(time.Hour+clockLag)
		case most < h.Others:
			h.Others = most
		}
		h.Returning = h.Returning && h.Others > 0
	}
	if a.Charged {
		h.Answers++
		// Date is rounded down, so the request counts from before Date plus a second.
		answered := later(now, a.Date.Add(time.Second))
		h.add(slot{earlier(t.At, now).Add(time.Hour), answered.Add(time.Hour), 1})
	}
	return true
}

// add puts s in the log. A full log joins its two closest entries, which
// delays the earlier one's return and never hastens any.
func (h *hour) add(s slot) {
	i := len(h.Slots)
	for i > 0 && h.Slots[i-1].Back.After(s.Back) {
		i--
	}
	h.Slots = slices.Insert(h.Slots, i, s)
	if len(h.Slots) <= maxSlots {
		return
	}
	width := func(i int) time.Duration { return h.Slots[i+1].Back.Sub(h.Slots[i].Soonest) }
	best := 0
	for i := range len(h.Slots) - 1 {
		if width(i) < width(best) {
			best = i
		}
	}
	a, b := h.Slots[best], h.Slots[best+1]
	h.Slots = slices.Replace(h.Slots, best, best+2, slot{earlier(a.Soonest, b.Soonest), b.Back, a.N + b.N})
}
