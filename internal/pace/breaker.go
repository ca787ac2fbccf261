package pace

import "time"

// maxOutageWait is the longest that an outage holds a request or a job before it fails.
const maxOutageWait = 15 * time.Minute

// A breaker is a circuit breaker, which keeps an outage from spoiling request after request.
// After a few failures in a row it opens. It then lets one probe go at a time, with backoff,
// until a response shows that the service is up.
type breaker struct {
	Failures int       `json:"failures,omitzero"` // in a row
	RetryAt  time.Time `json:"retry_at,omitzero"` // when the next probe may go
	Probing  bool      `json:"probing,omitzero"`  // a probe is in flight, and RetryAt is when it is given up
}

// failuresToOpen is how many failures in a row open the breaker. In a rolling hour each costs a slot.
func failuresToOpen(k Kind) int {
	if k == RollingHour {
		return 1
	}
	return 3
}

// obeysBreaker reports whether an open breaker holds want back. A foreground call outside a
// job would rather try and fail than wait, unless each failure costs a slot for an hour.
func obeysBreaker(k Kind, want Want) bool {
	return want.Background || want.Job != nil || k == RollingHour
}

func (b *breaker) isOpen(k Kind, now time.Time) bool {
	return b.Failures >= failuresToOpen(k) && !b.expired(k, now)
}

// expired reports whether the failures are to be forgotten, as a whole window has passed with no probe.
func (b *breaker) expired(k Kind, now time.Time) bool { return now.Sub(b.RetryAt) >= k.Length() }

// wait is that of a request while the breaker is open.
func (b *breaker) wait() wait {
	if b.Probing {
		return wait{reason: Probing, until: b.RetryAt}
	}
	return wait{reason: BackingOff, until: b.RetryAt}
}

func (b *breaker) beginProbe(now time.Time) {
	b.Probing = true
	b.RetryAt = now.Add(slowPermit)
}

// report takes in what became of a request, which may have been the probe.
func (b *breaker) report(p Policy, now time.Time, probe bool, r Response) {
	// Requests that were in flight when the breaker opened add nothing, unless they cost slots.
	counts := probe || !b.isOpen(p.Kind, now) || p.Kind == RollingHour
	switch {
	case r.Up:
		*b = breaker{}
	case r.Failed && counts:
		b.addFailure(p, now)
	case probe && b.Probing: // It showed nothing, so another may go at once.
		b.Probing = false
		b.RetryAt = now
	}
}

func (b *breaker) addFailure(p Policy, now time.Time) {
	if b.expired(p.Kind, now) {
		b.Failures = 0
	}
	b.Failures++
	b.Probing = false
	b.RetryAt = now
	if failedProbes := b.Failures - failuresToOpen(p.Kind); failedProbes >= 0 {
		b.RetryAt = now.Add(min(p.Backoff(failedProbes), maxOutageWait))
	}
}
