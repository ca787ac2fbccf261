package fake

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// service is what differs between the fakes.
type service interface {
	// serve answers a request as the service does when nothing goes wrong.
	serve(a *answer, r *request)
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

// forward hands h the request with its body unread.
func (r *request) forward(a *answer, h http.Handler) {
	fresh := r.WithContext(r.Context())
	fresh.Body = io.NopCloser(bytes.NewReader(r.body.Bytes()))
	h.ServeHTTP(a, fresh)
	a.WriteHeader(http.StatusOK) // In case h wrote nothing.
}

// ServeHTTP answers as the service would, unless an injected fault intervenes.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fault := s.faults.next(r)
	a := s.prepare(&request{Request: r, arrived: s.now()}, fault)

	fault.strike(r.Context(), AfterWrite)
	body := a.body.Bytes()
	if fault.At != MidAnswer {
		a.sendHeader(w)
		_, _ = w.Write(body) // A client that has left needs no answer.
		return
	}
	half := len(body) / 2
	if len(body) > 0 { // Otherwise the header would be the whole answer.
		a.sendHeader(w)
		_, _ = w.Write(body[:half])
		_ = http.NewResponseController(w).Flush()
	}
	fault.strike(r.Context(), MidAnswer)
	if len(body) == 0 {
		a.sendHeader(w)
	}
	_, _ = w.Write(body[half:])
}

// prepare works out the answer and logs the call, even if it is cut short. The
// log is thus up to date before the client sees anything.
func (s *server) prepare(r *request, fault Fault) *answer {
	a := &answer{header: http.Header{}}
	defer s.record(r, a)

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
		s.service.serve(a, r)
		s.countStatus(a.status)
	}
	if fault.Status != 0 {
		fault.replace(a, s.service)
		s.countStatus(a.status)
	}
	a.header.Set("Date", s.now().UTC().Format(http.TimeFormat))
	for name, values := range fault.Header {
		a.header[http.CanonicalHeaderKey(name)] = values
	}
	return a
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
