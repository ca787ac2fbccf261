package pace

import (
	"slices"
	"time"
)

const (
	// A permit must be used within this time.
	permitLife = 30 * time.Second
	// A permit that is unreported after this time belongs to a slow upload, which no header
	// counts yet, or to a dead process. Nobody waits for its response any more.
	slowPermit = time.Minute
	// After this time it is counted as a slot of another program's, which the next headers can correct.
	permitLease = 10 * time.Minute
	// Our estimate of the server's clock may be this far behind it.
	clockLag = 2 * time.Second
)

// hour is the [window] of a [RollingHour].
type hour struct {
	Slots     slots     `json:"slots,omitempty"`   // that our requests hold
	Pending   []pending `json:"pending,omitempty"` // permits not yet reported, oldest first
	Permits   int       `json:"turns,omitzero"`    // how many were ever granted; it numbers them
	Responses int       `json:"answers,omitzero"`  // how many requests were ever added to Slots

	// The headers tell how many slots other programs hold, but not when those come back.
	Others     int       `json:"others,omitzero"`
	OthersBack time.Time `json:"others_back,omitzero"` // when all are back, at the latest
	// OthersReturning means that they held the whole hour, and a 429 told when the first comes back.
	OthersReturning bool `json:"returning,omitzero"`
}

// pending is a permit whose request is in flight.
type pending struct {
	ID         int       `json:"id"`
	At         time.Time `json:"at"`
	Background bool      `json:"background,omitzero"`
}

// advance frees the slots that are back at now, and gives up on permits whose lease has run out.
func (h *hour) advance(now time.Time) {
	freed := h.Slots.expire(now)
	if freed {
		h.OthersReturning = false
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

func (h *hour) spent() int                  { return h.Slots.held() + len(h.Pending) + h.Others }
func (h *hour) inFlight() int               { return len(h.Pending) }
func (h *hour) overcounted() bool           { return false }
func (h *hour) opensAt(int) time.Time       { return time.Time{} }
func (h *hour) start() time.Time            { return time.Time{} }
func (h *hour) probeTimeout() time.Duration { return 10 * time.Second }

// nextBack is when a slot is next known to come back.
func (h *hour) nextBack(now time.Time) time.Time {
	next := h.Slots.nextBack(now)
	if h.Others > 0 {
		next = earlier(next, h.OthersBack)
	}
	return next
}

// expectsResponse reports whether a request in flight is recent enough to wait for.
func (h *hour) expectsResponse(now time.Time) bool {
	return len(h.Pending) > 0 && now.Sub(h.Pending[len(h.Pending)-1].At) < slowPermit
}

// refillAt is when a slot is known to come back, or sooner if it is worth risking a 429:
// other programs' slots may be back already, and only a request can find that out.
func (h *hour) refillAt(s *state, want Want, reserve int) time.Time {
	next := h.nextBack(s.Now)
	if h.Others == 0 || h.expectsResponse(s.Now) || reserve > 0 {
		return next
	}
	evenGap := time.Hour / time.Duration(h.spent())
	switch {
	case s.recovering(): // The 429 has said when one is back.
		return s.PausedUntil
	case want.Background && !want.estimating && next.Sub(s.Now) > evenGap: // It can afford a 429, and none of ours is about to return.
		return s.Now
	case len(h.Slots) == 0 || h.OthersReturning: // None of ours will return, or theirs are known to be returning.
		return earlier(next, s.LastPermit.Add(evenGap))
	}
	return next
}

// spreadUntil spaces what is left until a slot comes back, but never wider than
// the even rate, and not at all if the slot is nearer than that.
func (h *hour) spreadUntil(s *state, limit, left int) time.Time {
	evenGap := time.Hour / time.Duration(limit)
	next := h.nextBack(s.Now)
	if next.Sub(s.Now) <= evenGap || s.recovering() {
		return s.Now
	}
	gap := min(evenGap, next.Sub(s.LastPermit)/time.Duration(left+1))
	return earlier(s.LastPermit.Add(gap), next.Add(-evenGap))
}

func (h *hour) take(at time.Time, background bool) Permit {
	h.Permits++
	h.Pending = append(h.Pending, pending{h.Permits, at, background})
	return Permit{
		at: at, expires: at.Add(permitLife), background: background,
		id: h.Permits, responsesAtGrant: h.Responses, heldAtGrant: h.Slots.held(),
	}
}

func (h *hour) report(s *state, permit Permit, r Response, used int) (current bool) {
	s.Background.reportHour(s.Now, permit, r)
	if i := slices.IndexFunc(h.Pending, func(p pending) bool { return p.ID == permit.id }); i >= 0 {
		h.Pending = slices.Delete(h.Pending, i, i+1)
	} else {
		h.Others = max(0, h.Others-1) // Its lease ran out, so advance has counted it there.
	}
	if used != unknown {
		h.countOthers(s.Now, permit, r, used)
	}
	if r.Charged {
		h.Responses++
		h.Slots.add(slotOf(s.Now, permit, r))
	}
	return true
}

// countOthers works out how many slots other programs hold from a header that says that used are
// gone. Our requests that overlapped this one may have been counted before it or after, so the
// header gives only a range. Others changes only if it is outside that range.
func (h *hour) countOthers(now time.Time, permit Permit, r Response, used int) {
	if r.Charged {
		used-- // Leave this request out.
	}
	overlapped := max(0, h.Responses-permit.responsesAtGrant)
	certainlyOurs := max(0, h.Slots.heldAt(now.Add(clockLag))-overlapped)
	possiblyOurs := permit.heldAtGrant + overlapped + len(h.Pending)
	most := max(0, used-certainlyOurs)
	least := used - possiblyOurs
	switch {
	case h.Others < least:
		h.Others = most
		h.OthersBack = now.Add(time.Hour + clockLag)
	case h.Others > most:
		h.Others = most
	}
	if h.Others == 0 {
		h.OthersReturning = false
	}
}

// merge is [state.merge] for an hour.
func (h *hour) merge(other *hour) {
	h.Slots.merge(other.Slots)
	h.Permits = max(h.Permits, other.Permits)
	h.Responses = max(h.Responses, other.Responses)
	h.Others = max(h.Others, other.Others)
	h.OthersBack = later(h.OthersBack, other.OthersBack)
}

// slotOf returns the slot of a request that was charged, at some moment between its permit and its response.
func slotOf(now time.Time, permit Permit, r Response) slot {
	chargedFrom := earlier(permit.at, now)
	chargedBy := later(now, r.Date.Add(time.Second)) // Date is rounded down.
	return slot{Soonest: chargedFrom.Add(time.Hour), Back: chargedBy.Add(time.Hour), N: 1}
}
