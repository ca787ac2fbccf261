package vault

import (
	"fmt"
	"time"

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
