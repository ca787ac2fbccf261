package fake

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Stage is the point in a request at which a [Fault] strikes.
type Stage int

const (
	// BeforeWrite is when the request has arrived and the service has not yet
	// looked at it. A request that ends here changes nothing and is not charged.
	BeforeWrite Stage = iota
	// MidUpload is earlier still: half of the request's body has arrived.
	MidUpload
	// AfterWrite is when the service has dealt with the request as usual, and
	// none of the answer has left.
	AfterWrite
	// MidAnswer is later still: the header and half of the body have left.
	MidAnswer
)

// Fault is something that goes wrong with a request. At its stage it waits for
// Delay, and then drops the connection, answers with Status or carries on:
//
//	Fault{Status: 503, Times: 2}             // a short outage
//	Fault{Status: 429, RetryAfter: time.Minute}
//	Fault{At: AfterWrite, Status: 502}       // applied, yet reported as failed
//	Fault{At: AfterWrite, Drop: true}        // applied, and the answer lost
//	Fault{At: MidUpload, Drop: true}         // a broken upload
//	Fault{At: MidAnswer, Drop: true}         // a cut-off body
//	Fault{Delay: time.Minute}                // a stall
//	Fault{Times: 3}                          // three requests pass unharmed
type Fault struct {
	// Method and Path limit the fault to requests that have them. Empty matches
	// all, except that LinkHarbor's token route is hit only if Path names it.
	Method, Path string
	// Times is how many requests are hit. Zero means one.
	Times int
	// At is when the fault strikes.
	At Stage

	// Delay holds the request up. It ends early, and the request with it, if
	// the server notices that the client has left.
	Delay time.Duration
	// Drop breaks the connection, by panicking with [http.ErrAbortHandler].
	// Note that net/http resends a GET by itself when a connection that it had
	// used before is dropped.
	Drop bool

	// Status replaces the answer with an error in the service's format. It
	// carries the budget's headers only if the service dealt with the request.
	Status int
	// Code is that error's "error" field. Empty picks one to suit Status.
	Code string
	// RetryAfter is the wait that the error asks for. Zero asks for none.
	RetryAfter time.Duration
	// Body, if not empty, is sent in place of that error's JSON.
	Body string

	// Header overrides headers of the answer. A nil value removes one.
	Header http.Header
}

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
		s.faults.queue = append(s.faults.queue, f)
	}
}

// ClearFaults empties the queue of faults, as at the end of an outage.
func (s *server) ClearFaults() {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.queue = nil
}

func (f Fault) problem() string {
	switch {
	case f.Times < 0 || f.Delay < 0 || f.RetryAfter < 0:
		return "a fault's Times, Delay and RetryAfter cannot be negative"
	case f.At < BeforeWrite || f.At > MidAnswer:
		return "a fault's At is not a stage"
	case f.Status == 0 && (f.Code != "" || f.Body != "" || f.RetryAfter != 0):
		return "a fault's Code, Body and RetryAfter need a Status"
	case f.Status != 0 && (f.Status < 200 || f.Status > 999):
		return "a fault's Status must be from 200 to 999"
	}
	return ""
}

// strike delays and drops the request, if this is the fault's stage.
func (f Fault) strike(ctx context.Context, stage Stage) {
	if f.At != stage {
		return
	}
	if f.Delay > 0 {
		select {
		case <-time.After(f.Delay):
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
	if f.Drop {
		panic(http.ErrAbortHandler)
	}
}

// replace turns a into the fault's error, keeping only the budget's headers.
func (f Fault) replace(a *answer, s service) {
	for name := range a.header {
		if !strings.HasPrefix(name, "X-Ratelimit-") {
			delete(a.header, name)
		}
	}
	a.status = 0
	a.body.Reset()
	s.refuse(a, f.Status, f.Code, "This fault was injected.", f.RetryAfter)
	if f.Body != "" {
		a.body.Reset()
		a.body.WriteString(f.Body)
		a.header.Set("Content-Type", http.DetectContentType(a.body.Bytes()))
	}
}

type faultQueue struct {
	spared string // a path that a fault hits only by naming it

	mu    sync.Mutex
	queue []Fault
}

// next takes the fault that r meets. The zero Fault does no harm.
func (q *faultQueue) next(r *http.Request) Fault {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.queue, func(f Fault) bool {
		return strings.EqualFold(cmp.Or(f.Method, r.Method), r.Method) &&
			(f.Path == r.URL.Path || f.Path == "" && r.URL.Path != q.spared)
	})
	if i < 0 {
		return Fault{}
	}
	f := q.queue[i]
	if q.queue[i].Times--; q.queue[i].Times <= 0 {
		q.queue = slices.Delete(q.queue, i, i+1)
	}
	return f
}
