package vault

import (
	"context"
	"fmt"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/shared"
)

// Failed exchanges lock the user's IP address, so a cooldown follows each refusal.
const (
	FirstCooldown    = time.Minute
	longestDoubling  = time.Hour     // of [Doubling]
	rejectedCooldown = 6 * time.Hour // of [Rejected], from the second time on
)

// A Cooldown says how long exchanges are put off, at the least, after a refusal.
type Cooldown int

const (
	// AsTold is for a refusal that names its own wait.
	AsTold Cooldown = iota
	// Doubling is a minute, doubled for each refusal in a row, up to an hour.
	Doubling
	// Rejected is for a wrong secret: a minute the first time, as a new key may not
	// be active yet, and 6 hours from then on.
	Rejected
)

// A Refusal is the response that caused a lockout.
type Refusal struct {
	Status  int    `json:"status"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// lockout is the stored form of a [LockoutError].
type lockout struct {
	Since shared.Stamp  `json:"since"`
	For   time.Duration `json:"for_ns"`
	Refusal
}

// A LockoutError is the error of [Vault.Acquire] while exchanges are forbidden.
type LockoutError struct {
	Refusal
	Left time.Duration
}

func (l *LockoutError) Error() string { return fmt.Sprintf("no exchange for %v more", l.Left) }

// LockOut forbids exchanges for wait or for the cooldown, whichever is longer, and returns
// for how long. A lockout that is in force is never shortened.
func (v *Vault) LockOut(ctx context.Context, cause Refusal, wait time.Duration, c Cooldown) (left time.Duration) {
	cause.Code = plain.Short(cause.Code, 100)
	cause.Message = plain.Short(cause.Message, 300)
	v.record.Write(ctx, func(r *record) {
		inForce := v.lockedOut(r)
		cooldown := r.countRefusal(c, inForce != nil)
		left = max(wait, cooldown)
		if inForce != nil && inForce.Left > left {
			left = inForce.Left
			return
		}
		r.Lockout = lockout{v.clock.Stamp(), left, cause}
	})
	return left
}

// countRefusal records a refusal, and returns its cooldown. A refusal that arrives during a
// lockout is of a request that was already in flight, so it does not lengthen the cooldown.
func (r *record) countRefusal(c Cooldown, lockedOut bool) time.Duration {
	switch c {
	case Doubling:
		if !lockedOut {
			r.Refusals++
		}
		doublings := min(max(0, r.Refusals-1), 10) // The cap prevents an overflow.
		return min(FirstCooldown<<doublings, longestDoubling)
	case Rejected:
		if r.Rejected && !lockedOut {
			return rejectedCooldown
		}
		r.Rejected = true
		return FirstCooldown
	}
	return 0
}

// clearLockout ends a lockout, and forgets the refusals that led to it.
func (r *record) clearLockout() {
	r.Lockout = lockout{}
	r.Refusals = 0
	r.Rejected = false
}

// lockedOut returns the lockout that is in force, or nil.
func (v *Vault) lockedOut(r *record) *LockoutError {
	age, _ := v.clock.Since(r.Lockout.Since)
	if age >= r.Lockout.For {
		return nil
	}
	return &LockoutError{r.Lockout.Refusal, r.Lockout.For - age}
}
