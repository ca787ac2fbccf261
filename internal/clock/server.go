package clock

import (
	"sync"
	"time"
)

const (
	// A Date further than this from the estimate is believed only if the next agrees.
	maxStep = 2 * time.Second
	// A Date further than this from the local clock would overflow a Duration's sums.
	maxOffset = 100 * 365 * 24 * time.Hour
)

// Server estimates the server's clock from Date headers. The estimate is a
// lower bound: when it says that a minute has begun, it has. The zero value
// follows the local clock. It is safe for concurrent use.
type Server struct {
	mu      sync.Mutex
	offset  span // server's clock less ours
	synced  bool
	outlier *span // the previous Date, if it contradicted offset
}

type span struct{ least, most time.Duration }

func (a span) near(b span) bool {
	return a.least <= b.most+maxStep && b.least <= a.most+maxStep
}

// Observe takes in the Date of an answer to a request that was under way from
// sent to received, local time. It reports whether the Date was believed.
func (s *Server) Observe(date, sent, received time.Time) bool {
	if date.Sub(received).Abs() > maxOffset {
		return false
	}
	// Date is rounded down to the second, at some moment during the request.
	seen := span{date.Sub(received), date.Add(time.Second).Sub(sent)}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.synced && !seen.near(s.offset) && (s.outlier == nil || !seen.near(*s.outlier)) {
		s.outlier = new(seen)
		return false
	}
	both := span{max(s.offset.least, seen.least), min(s.offset.most, seen.most)}
	if !s.synced || both.least >= both.most { // One of the clocks has drifted or been set.
		both = seen
	}
	s.offset, s.synced, s.outlier = both, true, nil
	return true
}

// Assume sets the estimate from hearsay, until a Date has been seen.
func (s *Server) Assume(server, local time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.synced {
		offset := server.Sub(local)
		s.offset = span{offset, offset}
	}
}

// At returns the server's time at a local time, and whether it rests on a Date.
func (s *Server) At(local time.Time) (server time.Time, synced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return local.Add(s.offset.least), s.synced
}

// ToLocal converts a time of the server's for display. It leaves the time
// alone if, for all that is known, the two clocks agree.
func (s *Server) ToLocal(server time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if server.IsZero() || s.offset.least <= 0 && s.offset.most >= 0 {
		return server
	}
	return server.Add(-s.offset.least)
}
