package pace

import "time"

// maxBraked is the longest that the brake holds a request or a job before it fails.
const maxBraked = 15 * time.Minute

// A brake keeps an outage from spoiling request after request. After a few failures in a row
// it lets one probe go at a time, with backoff, until a response shows that the service is up.
type brake struct {
	Failures int       `json:"failures,omitzero"` // in a row
	RetryAt  time.Time `json:"retry_at,omitzero"`
	Probing  bool      `json:"probing,omitzero"` // a probe is in flight, and RetryAt is when it is given up
}

// brakeAfter is the failures in a row that put the brake on. In a rolling hour each costs a slot.
func (k Kind) brakeAfter() int {
	if k == RollingHour {
		return 1
	}
	return 3
}

// brakes reports whether the brake is meant for want.
func (k Kind) brakes(want Want) bool { return want.Background || want.Job != nil || k == RollingHour }

// on reports whether the brake is on. Failures are forgotten after a window with no probe.
func (b *brake) on(k Kind, now time.Time) bool {
	return b.Failures >= k.brakeAfter() && now.Sub(b.RetryAt) < k.Length()
}

func (b *brake) wait() wait {
	if b.Probing {
		return wait{reason: Probing, until: b.RetryAt}
	}
	return wait{reason: BackingOff, until: b.RetryAt}
}

func (b *brake) report(p Policy, now time.Time, probe bool, r Response) {
	switch on := b.on(p.Kind, now); {
	case r.Up:
		*b = brake{}
	// Requests that were in flight when the brake came on add nothing, unless they cost slots.
	case r.Failed && (!on || probe || p.Kind == RollingHour):
		if now.Sub(b.RetryAt) >= p.Kind.Length() {
			b.Failures = 0
		}
		*b = brake{Failures: b.Failures + 1, RetryAt: now}
		if earlier := b.Failures - p.Kind.brakeAfter(); earlier >= 0 {
			b.RetryAt = now.Add(min(p.Backoff(earlier), maxBraked))
		}
	case probe && b.Probing:
		b.RetryAt, b.Probing = now, false
	}
}
