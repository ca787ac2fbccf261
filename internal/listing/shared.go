package listing

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Shared lets many callers use one reading of a listing. It reads one at a time, for
// all who were waiting when it began. So a thousand creates that fail together cost a
// few listings, and not a thousand.
type Shared[T any] struct {
	begun atomic.Int64                  // counts the readings
	quiet atomic.Pointer[chan struct{}] // if set, writes wait until it is closed

	turn   *semaphore.Weighted // held while reading, and guards the rest
	latest result[T]
	shifts bool // a listing has changed while it was read
}

// A Reading is one whole listing.
type Reading[T any] struct {
	Value T
	Began time.Time
}

type result[T any] struct {
	Reading[T]
	err    error
	number int64 // in the count of readings
}

// NewShared returns a listing that has not been read yet.
func NewShared[T any]() *Shared[T] { return &Shared[T]{turn: semaphore.NewWeighted(1)} }

// Next returns a reading that began after the call. The first caller whose turn comes
// makes it with its own read function, as [Collect] does, and the others use the result.
//
// They also share a failure, if concernsAll is true of it. After any other, such as the
// end of the reader's context, the next caller reads for itself.
func (s *Shared[T]) Next(ctx context.Context, read func() (T, error), concernsAll func(error) bool) (Reading[T], error) {
	tooEarly := s.begun.Load()
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return Reading[T]{}, err
	}
	defer s.turn.Release(1)
	if s.latest.number > tooEarly {
		return s.latest.Reading, s.latest.err
	}

	number := s.begun.Add(1)
	reading, err := s.collect(read)
	if err == nil || concernsAll(err) {
		s.latest = result[T]{reading, err, number}
	}
	return reading, err
}

// collect reads the listing whole. Once it has seen the pages shift, it makes writes wait
// while it reads, as a steady flow of new records would otherwise spoil every reading.
func (s *Shared[T]) collect(read func() (T, error)) (Reading[T], error) {
	began := time.Now()
	done := make(chan struct{})
	defer close(done)
	value, err := Collect(func() (T, error) {
		if s.shifts {
			s.quiet.Store(&done)
		}
		value, err := read()
		if errors.Is(err, ErrChanged) {
			s.shifts = true
		}
		return value, err
	})
	return Reading[T]{value, began}, err
}

// AwaitQuiet waits for the end of a reading whose pages a new record would shift.
func (s *Shared[T]) AwaitQuiet(ctx context.Context) error {
	quiet := s.quiet.Load()
	if quiet == nil {
		return nil
	}
	select {
	case <-*quiet:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
