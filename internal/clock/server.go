package clock

import (
	"net/http"
	"sync"
	"sync/atomic"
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
	lastHeader atomic.Pointer[header]

	mu      sync.Mutex
	offset  span // server's clock less ours
	source  Source
	outlier *span // the previous Date, if it contradicted offset
}

// A Source is what an estimate rests on. A greater one is better.
type Source int

// The sources of an estimate.
const (
	Unknown   Source = iota // the local clock
	Hearsay                 // the clock of a client that had seen no Date
	OtherDate               // a Date that another client saw
	OwnDate                 // a Date that this client saw
)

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
	synced := s.source == OwnDate
	if synced && !seen.near(s.offset) && (s.outlier == nil || !seen.near(*s.outlier)) {
		s.outlier = new(seen)
		return false
	}
	both := span{max(s.offset.least, seen.least), min(s.offset.most, seen.most)}
	if !synced || both.least >= both.most { // One of the clocks has drifted or been set.
		both = seen
	}
	s.offset, s.source, s.outlier = both, OwnDate, nil
	return true
}

// ObserveHeader is Observe for the text of a Date header. It returns the date, or
// zero if that is missing, malformed or not believed.
func (s *Server) ObserveHeader(text string, sent, received time.Time) time.Time {
	last := s.lastHeader.Load()
	if last == nil || last.text != text { // All the answers of one second have the same.
		last = &header{text: text}
		last.date, _ = http.ParseTime(text)
		s.lastHeader.Store(last)
	}
	if last.date.IsZero() || !s.Observe(last.date, sent, received) {
		return time.Time{}
	}
	return last.date
}

type header struct {
	text string
	date time.Time
}

// Assume takes in a lower bound from a source less than OwnDate, unless a better one is known.
func (s *Server) Assume(server, local time.Time, source Source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offset := server.Sub(local)
	if source > s.source || source == s.source && offset > s.offset.least {
		s.offset, s.source = span{offset, offset}, source
	}
}

// At returns the server's time at a local time, and what it rests on.
func (s *Server) At(local time.Time) (time.Time, Source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return local.Add(s.offset.least), s.source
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
