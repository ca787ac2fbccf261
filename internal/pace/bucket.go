package pace

import (
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

// Clients that have each seen a Date agree on the server's time within this.
const clockTolerance = 5 * time.Second

// A bucket hands out the permits of one window.
type bucket struct {
	pacer   *Pacer
	name    string
	policy  Policy
	state   *shared.Value[stored]
	queue   queue
	guesses atomic.Int32 // pauses in a row whose length was guessed
	slowest atomic.Int64 // of the recent round trips, as a Duration
}

// stored is the stored form of a bucket.
type stored struct {
	state
	Written shared.Stamp `json:"written"`         // the writer's own clock at state.Now
	Synced  bool         `json:"synced,omitzero"` // state.Now comes from a Date
}

func (s *stored) merge(local *stored) {
	if local.Now.After(s.Now) {
		s.Written, s.Synced = local.Written, local.Synced
	}
	s.state.merge(&local.state)
}

func newBucket(p *Pacer, name string, policy Policy) *bucket {
	key := "budget-" + shared.Digest(p.cfg.Budget, name)
	return &bucket{pacer: p, name: name, policy: policy, state: shared.NewValue(p.cfg.Link, key, (*stored).merge)}
}

func (b *bucket) roundTrip() time.Duration { return time.Duration(b.slowest.Load()) }

// sync returns the server's time, to apply to s, and whether s had to be moved back to it.
func (b *bucket) sync(s *stored) (now time.Time, rewound bool) {
	p := b.pacer
	stamp := p.cfg.Clock.Stamp()
	now, from := p.server.at(stamp.At)
	synced := from == ownDate
	if !synced && !s.Now.IsZero() {
		// A client that has seen no Date yet goes by the state's writer, so that all count on one clock.
		if from = otherClock; s.Synced {
			from = otherDate
		}
		elapsed, _ := p.cfg.Clock.Since(s.Written)
		p.server.assume(s.Now.Add(elapsed), stamp.At, from)
		now, _ = p.server.at(stamp.At)
	}
	ahead := s.Now.Sub(now)
	if rewound = ahead > clockTolerance || ahead > 0 && !s.Synced; rewound {
		s.rewind(now)
	}
	if !now.Before(s.Now) {
		s.Written, s.Synced = stamp, s.Synced || synced
	}
	return now, rewound
}

// peek shows read the state as last seen, and the server's time.
func (b *bucket) peek(read func(s *state, now time.Time)) {
	b.state.Peek(func(s *stored) {
		now, _ := b.pacer.server.at(b.pacer.cfg.Clock.Now())
		read(&s.state, now)
	})
}

// paused reports whether a 429's pause is in force, as last seen.
func (b *bucket) paused() (paused bool) {
	b.peek(func(s *state, now time.Time) { paused = now.Before(s.PausedUntil) })
	return paused
}
