package pace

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

// A serverClock estimates the server's clock from Date headers. The estimate is a
// lower bound: when it says that a minute has begun, it has. The zero value
// follows the local clock. It is safe for concurrent use.
type serverClock struct {
	mu      sync.Mutex
	offset  span // the server's clock less ours lies in this range
	source  source
	outlier *span // the previous Date, if it contradicted offset
}

// A source is what an estimate is based on. A greater one is better.
type source int

// The sources of an estimate.
const (
	localClock source = iota // the local clock
	otherClock               // the clock of a client that had seen no Date
	otherDate                // a Date that another client saw
	ownDate                  // a Date that this client saw
)

// A span is a range of offsets between two clocks.
type span struct{ least, most time.Duration }

func (a span) near(b span) bool {
	return a.least <= b.most+maxStep && b.least <= a.most+maxStep
}

// observe takes in the Date of a response to a request that was under way from
// sent to received, local time. It reports whether the Date was believed.
func (s *serverClock) observe(date, sent, received time.Time) bool {
	if date.Sub(received).Abs() > maxOffset {
		return false
	}
	// Date is rounded down to the second, at some moment during the request.
	seen := span{date.Sub(received), date.Add(time.Second).Sub(sent)}

	s.mu.Lock()
	defer s.mu.Unlock()
	synced := s.source == ownDate
	repeatsOutlier := s.outlier != nil && seen.near(*s.outlier)
	if synced && !seen.near(s.offset) && !repeatsOutlier {
		s.outlier = new(seen)
		return false
	}
	overlap := span{max(s.offset.least, seen.least), min(s.offset.most, seen.most)}
	if !synced || overlap.least >= overlap.most { // One of the clocks has drifted or been set.
		overlap = seen
	}
	s.offset = overlap
	s.source = ownDate
	s.outlier = nil
	return true
}

// assume takes in another client's word that the server's clock was at least at server when
// ours was at local. It is ignored if a better estimate is known.
func (s *serverClock) assume(server, local time.Time, from source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offset := server.Sub(local)
	if from > s.source || from == s.source && offset > s.offset.least {
		s.offset = span{offset, offset}
		s.source = from
	}
}

// at returns the server's time at a local time, and what it is based on.
func (s *serverClock) at(local time.Time) (time.Time, source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return local.Add(s.offset.least), s.source
}

// toLocal converts a time of the server's for display. It leaves the time
// alone if, for all that is known, the two clocks agree.
func (s *serverClock) toLocal(server time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if server.IsZero() || s.offset.least <= 0 && s.offset.most >= 0 {
		return server
	}
	return server.Add(-s.offset.least)
}
