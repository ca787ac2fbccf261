package vault

import (
	"context"
	"fmt"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/shared"
)

// Failed exchanges lock the user's IP address, so after a refusal they rest,
// twice as long each time.
const (
	FirstRest   = time.Minute
	longestRest = time.Hour
)

// A Refusal is the answer that caused a lockout.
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

func (l *LockoutError) Error() string { return fmt.Sprintf("exchanges rest for %v more", l.Left) }

// LockOut forbids exchanges for wait. With rest, it does so for at least a rest
// that doubles with each refusal in a row.
func (v *Vault) LockOut(ctx context.Context, cause Refusal, wait time.Duration, rest bool) {
	cause.Code, cause.Message = plain.Short(cause.Code, 100), plain.Short(cause.Message, 300)
	v.record.Write(ctx, func(r *record) {
		wait := wait
		if rest {
			if v.lockedOut(r) == nil {
				r.Rejections++
			}
			wait = max(wait, min(FirstRest<<min(max(0, r.Rejections-1), 10), longestRest))
		}
		r.Lockout = lockout{v.clock.Stamp(), wait, cause}
	})
}

func (v *Vault) lockedOut(r *record) *LockoutError {
	age, _ := v.clock.Since(r.Lockout.Since)
	if age >= r.Lockout.For {
		return nil
	}
	return &LockoutError{r.Lockout.Refusal, r.Lockout.For - age}
}
