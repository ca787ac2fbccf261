package fake

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Inject adds faults to the end of the queue. Each request meets the first
// queued fault that matches it, if any. Inject panics if a fault makes no sense.
func (s *server) Inject(faults ...Fault) {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	for _, f := range faults {
		if problem := f.problem(); problem != "" {
			panic(fmt.Sprintf("fake: %s: %+v", problem, f))
		}
		f.Header = f.Header.Clone()
		s.faults.queue = append(s.faults.queue, queuedFault{Fault: f})
	}
}

// ClearFaults empties the queue of faults, as at the end of an outage.
func (s *server) ClearFaults() {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.queue = nil
}

// UnfiredFaults returns the queued faults that no request has met.
func (s *server) UnfiredFaults() (faults []Fault) {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	for _, f := range s.faults.queue {
		if f.hits == 0 {
			faults = append(faults, f.Fault)
		}
	}
	return faults
}

type faultQueue struct {
	spared string // a path that a fault hits only by naming it

	mu    sync.Mutex
	queue []queuedFault
}

type queuedFault struct {
	Fault
	hits int
}

// next takes the fault that r meets. The zero Fault does no harm.
func (q *faultQueue) next(r *http.Request) Fault {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.queue, func(f queuedFault) bool { return q.matches(f.Fault, r) })
	if i < 0 {
		return Fault{}
	}
	f := q.queue[i].Fault
	q.queue[i].hits++
	if q.queue[i].hits >= f.Times {
		q.queue = slices.Delete(q.queue, i, i+1)
	}
	return f
}

func (q *faultQueue) matches(f Fault, r *http.Request) bool {
	switch {
	case f.Method != "" && !strings.EqualFold(f.Method, r.Method):
		return false
	case f.Path == r.URL.Path:
		return true
	case r.URL.Path == q.spared:
		return false
	}
	return f.Path == "" || matchPath(f.Path, r.URL)
}

// matchPath reports whether u fits a [Fault.Path].
func matchPath(pattern string, u *url.URL) bool {
	want := strings.Split(pattern, "/")
	got := strings.Split(u.EscapedPath(), "/")
	if strings.HasSuffix(pattern, "...}") && len(got) >= len(want) {
		want = want[:len(want)-1] // The last wildcard takes all the rest.
		got = got[:len(want)]
	}
	return slices.EqualFunc(want, got, func(want, got string) bool {
		got, _ = url.PathUnescape(got) // EscapedPath gives only valid escapes.
		return want == got || got != "" && isWildcard(want)
	})
}

func isWildcard(segment string) bool {
	return strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "}")
}
