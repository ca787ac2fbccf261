package fake

import (
	"context"
	"net/http"
	"strings"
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
	// none of the response has left.
	AfterWrite
	// MidAnswer is later still: the header and half of the body have left.
	MidAnswer
)

// Fault is something that goes wrong with a request. At its stage it waits for
// Delay, and then drops the connection, responds with Status or carries on:
//
//	Fault{Status: 503, Times: 2}             // a short outage
//	Fault{Status: 429, RetryAfter: time.Minute}
//	Fault{At: AfterWrite, Status: 502}       // applied, yet reported as failed
//	Fault{At: AfterWrite, Drop: true}        // applied, and the response lost
//	Fault{Status: 504, Late: time.Second}    // applied after the gateway gave up
//	Fault{At: MidUpload, Drop: true}         // a broken upload
//	Fault{At: MidAnswer, Drop: true}         // a cut-off body
//	Fault{Delay: time.Minute}                // a stall
//	Fault{Times: 3}                          // three requests pass unharmed
type Fault struct {
	// Method and Path limit the fault to requests that have them, and empty matches
	// all. In Path, {name} stands for one segment, and a final {name...} for the
	// rest. LinkHarbor's token route is hit only if Path spells it out.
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
	// Late makes the service accept and charge the request at once, but carry it
	// out only this much later. It needs Status or Drop, and no At.
	Late time.Duration

	// Status replaces the response with an error in the service's format. It
	// carries the budget's headers only if the service dealt with the request.
	Status int
	// Code is that error's "error" field. Empty picks one to suit Status.
	Code string
	// RetryAfter is the wait that the error asks for. Zero asks for none.
	RetryAfter time.Duration
	// Body, if not empty, is sent in place of that error's JSON.
	Body string

	// Header overrides headers of the response. A nil value removes one.
	Header http.Header
}

// problem says why f makes no sense, or is empty.
func (f Fault) problem() string {
	switch {
	case f.Times < 0 || f.Delay < 0 || f.Late < 0 || f.RetryAfter < 0:
		return "a fault's Times, Delay, Late and RetryAfter cannot be negative"
	case f.At < BeforeWrite || f.At > MidAnswer:
		return "a fault's At is not a stage"
	case f.Status == 0 && (f.Code != "" || f.Body != "" || f.RetryAfter != 0):
		return "a fault's Code, Body and RetryAfter need a Status"
	case f.Late > 0 && (f.At != BeforeWrite || f.Status == 0 && !f.Drop):
		return "a fault's Late needs a Status or Drop, and no At"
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

// replace turns w into the fault's error, keeping only the budget's headers.
func (f Fault) replace(w *response, s service) {
	for name := range w.header {
		if !strings.HasPrefix(name, "X-Ratelimit-") {
			delete(w.header, name)
		}
	}
	w.status = 0
	w.body.Reset()
	s.refuse(w, f.Status, f.Code, "This fault was injected.", f.RetryAfter)
	if f.Body != "" {
		w.body.Reset()
		w.body.WriteString(f.Body)
		w.header.Set("Content-Type", http.DetectContentType(w.body.Bytes()))
	}
}
