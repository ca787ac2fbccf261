package pace

import (
	"slices"
	"time"
)

const (
	// A permit must be used within permitLife. Unreported after slowPermit, it belongs to a slow
	// upload, which no header counts yet, or to a dead process, so no one waits for it.
	// After permitLease it may have been spent, and the next headers will tell.
	permitLife, slowPermit, permitLease = 30 * time.Second, time.Minute, 10 * time.Minute
	// Our reading of the server's clock may be this far behind it.
	clockLag = 2 * time.Second
)

// hour counts a window in which each request holds a slot for an hour.
type hour struct {
	Slots     slots     `json:"slots,omitempty"`   // ours
	Pending   []pending `json:"pending,omitempty"` // permits not yet reported, oldest first
	Permits   int       `json:"turns,omitzero"`    // ever granted
	Responses int       `json:"answers,omitzero"`  // ever added to Slots

	Others     int       `json:"others,omitzero"`      // slots that someone else holds
	OthersBack time.Time `json:"others_back,omitzero"` // when all of those are back at the latest
	Returning  bool      `json:"returning,omitzero"`   // they held the whole hour, and a 429 told when it frees up
}

type pending struct {
	ID         int       `json:"id"`
	At         time.Time `json:"at"`
	Background bool      `json:"background,omitzero"`
}

func (h *hour) advance(now time.Time) {
	if h.Slots.expire(now) {
		h.Returning = false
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

func (h *hour) spent() int    { return h.Slots.held() + len(h.Pending) + h.Others }
func (h *hour) inFlight() int { return len(h.Pending) }

func (h *hour) overcounted() bool     { return false }
func (h *hour) opensAt(int) time.Time { return time.Time{} }

func (h *hour) probe() (time.Duration, time.Time) { return 10 * time.Second, time.Time{} }

// nextBack is when a slot is next known to come back.
func (h *hour) nextBack(now time.Time) time.Time {
	next := h.Slots.nextBack(now)
	if h.Others > 0 {
		next = earlier(next, h.OthersBack)
	}
	return next
}

// awaited reports whether a response is worth waiting for.
func (h *hour) awaited(now time.Time) bool {
	return len(h.Pending) > 0 && now.Sub(h.Pending[len(h.Pending)-1].At) < slowPermit
}

// refillAt waits for a known slot. Only a request can find out whether others'
// slots are back, and it may earn a 429. A background request risks that unless
// one of ours is about to return. Any other does only when none of ours is due, or a
// 429 has shown that theirs are coming back.
func (h *hour) refillAt(s *state, want Want, reserve int) time.Time {
	next := h.nextBack(s.Now)
	if h.Others == 0 || h.awaited(s.Now) || reserve > 0 {
		return next
	}
	switch even := time.Hour / time.Duration(h.spent()); {
	case !s.PausedUntil.IsZero():
		return s.PausedUntil
	case want.Background && !want.imagined && next.Sub(s.Now) > even:
		return s.Now
	case len(h.Slots) == 0 || h.Returning:
		return earlier(next, s.LastPermit.Add(even))
	}
	return next
}

// spreadUntil spaces what is left until a slot comes back, but never wider than
// the even rate, and not at all if the slot is nearer than that.
func (h *hour) spreadUntil(s *state, limit, left int) time.Time {
	even := time.Hour / time.Duration(limit)
	next := h.nextBack(s.Now)
	if next.Sub(s.Now) <= even || !s.PausedUntil.IsZero() {
		return s.Now
	}
	gap := min(even, next.Sub(s.LastPermit)/time.Duration(left+1))
	return earlier(s.LastPermit.Add(gap), next.Add(-even))
}

// take notes in the permit how things stand, for report to compare.
func (h *hour) take(at time.Time, background bool) Permit {
	h.Permits++
	h.Pending = append(h.Pending, pending{h.Permits, at, background})
	return Permit{at: at, expires: at.Add(permitLife), background: background, id: h.Permits, responses: h.Responses, held: h.Slots.held()}
}

func (h *hour) report(s *state, t Permit, r Response, used int) bool {
	now := s.Now
	s.Share.reportHour(now, t, r)
	if i := slices.IndexFunc(h.Pending, func(p pending) bool { return p.ID == t.id }); i >= 0 {
		h.Pending = slices.Delete(h.Pending, i, i+1)
	} else {
		h.Others = max(0, h.Others-1) // Its lease ran out.
	}
	overlapped := max(0, h.Responses-t.responses)
	this := 0
	if r.Charged {
		this = 1
	}
	if used >= 0 {
		// Requests that overlapped this one may have been counted before it or
		// after, so the header gives only a range for what others hold.
		most := max(0, used-this-max(0, h.Slots.heldAt(now.Add(clockLag))-overlapped))
		least := used - this - t.held - overlapped - len(h.Pending)
		switch {
		case least > h.Others:
			h.Others, h.OthersBack = most, now.Add(time.Hour+clockLag)
		case most < h.Others:
			h.Others = most
		}
		h.Returning = h.Returning && h.Others > 0
	}
	if r.Charged {
		h.Responses++
		h.Slots.add(slotOf(now, t, r))
	}
	return true
}

// slotOf returns the slot of a request that was charged.
func slotOf(now time.Time, t Permit, r Response) slot {
	// Date is rounded down, so the request counts from before Date plus a second.
	return slot{earlier(t.at, now).Add(time.Hour), later(now, r.Date.Add(time.Second)).Add(time.Hour), 1}
}
