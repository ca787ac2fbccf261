package pace

import (
	"crypto/rand"
	"sync"
	"time"
)

// A Job is a run of requests of which only the end matters. It is safe for concurrent use.
type Job struct {
	id       string
	deadline time.Time // zero for none

	mu          sync.Mutex
	speed       float64
	left        int
	outageSince time.Time // since when the circuit breaker has held it; zero if it does not
	yieldedAt   time.Time // when it last gave way to others
}

// NewJob returns a job that must end by deadline, unless that is zero.
func NewJob(deadline time.Time) *Job { return &Job{id: rand.Text()[:12], deadline: deadline} }

// Deadline returns the job's deadline, which is zero if it has none.
func (j *Job) Deadline() time.Time { return j.deadline }

// Update says how many requests a second the job makes when nothing holds it up, and
// how many it has left to make. Either is 0 if it is not known.
func (j *Job) Update(speed float64, left int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.speed = speed
	j.left = left
}

func (j *Job) progress() (speed float64, left int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.speed, j.left
}

// recordWait records a wait of d, and returns how long it counts as against [Want.MaxWait].
func (j *Job) recordWait(why Reason, d time.Duration) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	switch {
	case why == BackingOff: // An outage counts from its start.
		if j.outageSince.IsZero() {
			j.outageSince = now
		}
		return now.Sub(j.outageSince) + d
	case why == Yielding, why == Spreading: // Giving way does not count.
		j.yieldedAt = now
		return 0
	case why == Exhausted && now.Add(d).Sub(j.yieldedAt) <= time.Minute: // Others have taken what the job left them.
		return 0
	}
	return d
}

// endOutage records that the circuit breaker no longer holds the job.
func (j *Job) endOutage() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outageSince = time.Time{}
}
