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

	mu        sync.Mutex
	speed     float64
	left      int
	brakedAt  time.Time // since when the brake has held it; zero if it does not
	yieldedAt time.Time // when it last gave way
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
	j.speed, j.left = speed, left
}

func (j *Job) progress() (speed float64, left int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.speed, j.left
}

// waited notes a wait, and returns how much of it counts against the longest that is allowed.
// An outage counts from its start. Giving way does not count, and neither does waiting
// for the next minute once others have taken what the job left them.
func (j *Job) waited(why Reason, d time.Duration) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch now := time.Now(); {
	case why == BackingOff:
		if j.brakedAt.IsZero() {
			j.brakedAt = now
		}
		return now.Sub(j.brakedAt) + d
	case why == Yielding, why == Spreading:
		j.yieldedAt = now
		return 0
	case why == Exhausted && now.Add(d).Sub(j.yieldedAt) <= time.Minute:
		return 0
	}
	return d
}

// released notes that the brake no longer holds the job.
func (j *Job) released() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.brakedAt = time.Time{}
}
