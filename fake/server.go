package fake

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// service is what differs between the fakes.
type service interface {
	// serve handles a request as the service does when nothing goes wrong.
	serve(w *response, r *request)
	// refuse writes an error in the service's format. A wait of 0 is left out.
	refuse(w http.ResponseWriter, status int, code, message string, wait time.Duration)
}

// server is what the fakes have in common: it takes a request through the
// faults to the service, and keeps the clock, the log and the counters.
type server struct {
	service service
	maxBody int64
	faults  faultQueue
	skew    atomic.Int64
	calls   history[Call]

	statsMu sync.Mutex
	stats   Stats
}

func newServer(s service, maxBody int64, logSize int) *server {
	return &server{service: s, maxBody: maxBody, calls: history[Call]{size: logSize}}
}

const (
	maxReserve = 32 << 20 // the most memory set aside on the word of a Content-Length
	maxDrain   = 32 << 20 // the most of a body that is read past the cap
)

// request is a request and as much of its body as has arrived.
type request struct {
	*http.Request
	arrived  time.Time
	late     time.Duration // see [Fault.Late]
	body     bytes.Buffer
	tooLarge bool // the body passed the cap, and the rest was not kept
}

// receive reads the body until it ends or n bytes have arrived in all. If the
// upload breaks off, so does the handler.
func (r *request) receive(n int64) {
	if r.Body == nil || r.Body == http.NoBody {
		return
	}
	r.body.Grow(int(min(max(r.ContentLength, 0), n, maxReserve)) + bytes.MinRead)
	if _, err := r.body.ReadFrom(io.LimitReader(r.Body, n-int64(r.body.Len()))); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// forward hands h the request with its body unread: now, or as late as its fault says.
func (r *request) forward(w *response, h http.Handler) {
	serve := func(ctx context.Context, w *response) {
		fresh := r.WithContext(ctx)
		fresh.Body = io.NopCloser(bytes.NewReader(r.body.Bytes()))
		h.ServeHTTP(w, fresh)
		w.WriteHeader(http.StatusOK) // In case h wrote nothing.
	}
	if r.late == 0 {
		serve(r.Context(), w)
		return
	}
	time.AfterFunc(r.late, func() {
		defer func() {
			p := recover()
			if p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too.
				panic(p)
			}
		}()
		serve(context.WithoutCancel(r.Context()), &response{header: http.Header{}})
	})
}

// ServeHTTP responds as the service would, unless an injected fault intervenes.
func (s *server) ServeHTTP(to http.ResponseWriter, r *http.Request) {
	fault := s.faults.next(r)
	if fault.Late > 0 {
		fault.At = AfterWrite // The service sees the request, and forward puts the work off.
	}
	w := s.prepare(&request{Request: r, arrived: s.now(), late: fault.Late}, fault)

	fault.strike(r.Context(), AfterWrite)
	body := w.body.Bytes()
	if fault.At != MidAnswer || len(body) == 0 { // With no body, the header would be the whole response.
		fault.strike(r.Context(), MidAnswer)
		w.sendHeader(to)
		_, _ = to.Write(body) // A client that has left needs no response.
		return
	}
	w.sendHeader(to)
	_, _ = to.Write(body[:len(body)/2])
	_ = http.NewResponseController(to).Flush()
	fault.strike(r.Context(), MidAnswer)
	_, _ = to.Write(body[len(body)/2:])
}

// prepare works out the response and logs the call, even if it is cut short. The
// log is thus up to date before the client sees anything.
func (s *server) prepare(r *request, fault Fault) *response {
	w := &response{header: http.Header{}}
	defer s.record(r, w)

	if fault.At == MidUpload {
		r.receive(min(max(r.ContentLength/2, 1), s.maxBody))
		fault.strike(r.Context(), MidUpload)
	}
	if fault.At != MidUpload || fault.Status == 0 {
		r.receive(withRoom(s.maxBody, 1))
		r.tooLarge = int64(r.body.Len()) > s.maxBody
		if r.tooLarge { // A client that is still writing might see a broken pipe, and miss the 413.
			_, _ = io.CopyN(io.Discard, r.Body, maxDrain)
		}
	}
	fault.strike(r.Context(), BeforeWrite)

	if fault.Status == 0 || fault.At == AfterWrite || fault.At == MidAnswer {
		s.service.serve(w, r)
		s.countStatus(w.status)
	}
	if fault.Status != 0 {
		fault.replace(w, s.service)
		s.countStatus(w.status)
	}
	w.header.Set("Date", s.now().UTC().Format(http.TimeFormat))
	for name, values := range fault.Header {
		w.header[http.CanonicalHeaderKey(name)] = values
	}
	return w
}

// SetSkew puts the fake's clock d ahead of the local one, or behind if d is
// negative. That moves the Date header, the times in the log and the start of
// each minute. Spans of time, such as a token's life, are not affected.
func (s *server) SetSkew(d time.Duration) {
	s.skew.Store(int64(d))
}

func (s *server) now() time.Time {
	return time.Now().Add(time.Duration(s.skew.Load()))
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

// Calls returns the log, in the order in which the responses were decided.
func (s *server) Calls() []Call {
	return s.calls.all()
}

// Stats returns the counters.
func (s *server) Stats() Stats {
	s.statsMu.Lock()
	defer s.statsMu.Unlock()
	return s.stats
}

// count adds one to a field of s.stats.
func (s *server) count(counter *int) {
	s.statsMu.Lock()
	defer s.statsMu.Unlock()
	*counter++
}

func (s *server) countStatus(status int) {
	switch status {
	case http.StatusTooManyRequests:
		s.count(&s.stats.RateLimited)
	case http.StatusUnauthorized:
		s.count(&s.stats.Unauthorized)
	}
}

func (s *server) record(r *request, w *response) {
	s.count(&s.stats.Requests)
	if s.calls.off() {
		return
	}
	body := r.body.Bytes()
	if strings.HasSuffix(r.URL.Path, tokenPath) { // Also under a mistaken base URL.
		body = nil
	}
	s.calls.add(Call{
		Time: r.arrived, Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery,
		Status: w.status, Code: w.code(), Workspace: w.workspace, Bucket: w.bucket, Charged: w.charged,
		Body: string(body[:min(len(body), maxLoggedBody)]), BodySize: r.body.Len(), BodySHA256: digest(r.body.Bytes()),
	})
}

// withRoom adds to a limit without overflow, as math.MaxInt64 is a likely limit.
func withRoom(limit, room int64) int64 {
	return min(limit, math.MaxInt64-room) + room
}

// setting returns a configured value, or fallback for zero.
func setting[T ~int | ~int64](name string, value, fallback T) T {
	if value < 0 {
		panic(fmt.Sprintf("fake: %s is negative: %v", name, value))
	}
	return cmp.Or(value, fallback)
}
