package postgres

import "time"

// WithLease changes the length of a lease, and the durations that follow from it.
func WithLease(d time.Duration) Option {
	return func(s *State) error {
		s.timing.lease = d
		s.timing.renewEvery = d / 6
		s.timing.margin = d / 3
		return nil
	}
}

// WithStatementLimit changes how long a small statement may take.
func WithStatementLimit(d time.Duration) Option {
	return func(s *State) error {
		s.timing.statement = d
		return nil
	}
}

// WithPatience changes how long a call keeps trying.
func WithPatience(d time.Duration) Option {
	return func(s *State) error {
		s.timing.patience = d
		return nil
	}
}
