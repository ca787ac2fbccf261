//go:build simulation

package soak_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

type kind int

const (
	read  kind = iota // may be repeated
	write             // a POST with default options
	event             // resent under one id
)

// A call is what the network and the servers saw of one call.
type call struct {
	id       int
	kind     kind
	applied  int
	refusal  int // the status after which nothing more may be sent
	renewals int // 401s
}

type callKey struct{}

// aftermath is how long a server may go on with a request whose client has given up.
const aftermath = 2 * time.Minute

// An audit checks each call against what the servers saw. It remembers only recent calls.
type audit struct {
	t *testing.T

	mu        sync.Mutex
	calls     int
	open      map[int]*call
	lastEvent int64
	tally     map[string]int
}

func newAudit(t *testing.T) *audit {
	return &audit{t: t, open: map[int]*call{}, tally: map[string]int{}}
}

// endings are the errors that a call may end in. The first match names it in the tally.
var endings = []error{
	harborkit.ErrOutcomeUnknown, harborkit.ErrWaitTooLong, context.DeadlineExceeded, context.Canceled, harborkit.ErrNoToken,
	harborkit.ErrRateLimited, harborkit.ErrUnauthorized, harborkit.ErrNotFound, harborkit.ErrValidation,
	harborkit.ErrServer, harborkit.ErrNetwork,
	bulk.ErrStopped, // A job that halts ends the calls of its other items.
}

func ending(err error) (name string, typed bool) {
	if err == nil {
		return "success", true
	}
	for _, sentinel := range endings {
		if errors.Is(err, sentinel) {
			return sentinel.Error(), true
		}
	}
	return "untyped", false
}

// follow makes a call, and later checks how it ended.
func (a *audit) follow(ctx context.Context, do func(context.Context, *call) error) error {
	a.mu.Lock()
	a.calls++
	c := &call{id: a.calls}
	a.open[c.id] = c
	a.mu.Unlock()

	err := do(context.WithValue(ctx, callKey{}, c), c)
	time.AfterFunc(aftermath, func() { a.judge(c, err) })
	return err
}

func (a *audit) judge(c *call, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.open, c.id)
	name, typed := ending(err)
	a.tally[name]++
	switch {
	case !typed:
		a.t.Errorf("call %d ended in an untyped error: %v", c.id, err)
	case c.applied > 1:
		a.t.Errorf("call %d was applied %d times, and ended in %v", c.id, c.applied, err)
	case c.kind != read && err == nil && c.applied == 0:
		a.t.Errorf("call %d succeeded without being applied", c.id)
	case c.kind == write && err != nil && c.applied > 0 && !errors.Is(err, harborkit.ErrOutcomeUnknown):
		a.t.Errorf("call %d was applied, but its error does not allow for that: %v", c.id, err)
	}
}

// applied notes that a server has acted on a call.
func (a *audit) applied(id int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.appliedLocked(id)
}

func (a *audit) appliedLocked(id int) {
	if c := a.open[id]; c != nil {
		c.applied++
	} else {
		a.t.Errorf("call %d was applied long after it had ended", id)
	}
}

// accepted notes the events in the ingest fake's log that are new.
func (a *audit) accepted(log []fake.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range log {
		if e.Number > a.lastEvent {
			a.lastEvent = e.Number
			id, _ := strconv.Atoi(e.Name)
			a.appliedLocked(id)
		}
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// watch fails the test if a call is sent again after a refusal that is final. A call
// may renew its token once, and once more with a store, whose token may be dead too.
func (a *audit) watch(next http.RoundTripper, renewals int) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		c, _ := r.Context().Value(callKey{}).(*call)
		if probe := r.URL.Path == "/v1/pages" && r.URL.RawQuery == ""; probe || r.URL.Path == "/v1/token" {
			return next.RoundTrip(r)
		}
		if c.refusal != 0 {
			a.t.Errorf("call %d was resent after a %d", c.id, c.refusal)
		}
		resp, err := next.RoundTrip(r)
		if err != nil || resp.StatusCode/100 != 4 || resp.StatusCode == http.StatusTooManyRequests {
			return resp, err
		}
		hasToken := c.kind != event && r.Header.Get("X-Api-Key") == ""
		if resp.StatusCode == http.StatusUnauthorized && hasToken && c.renewals < renewals {
			c.renewals++
		} else {
			c.refusal = resp.StatusCode
		}
		return resp, nil
	})
}

func (a *audit) hook(_ context.Context, e harborkit.Event) {
	if _, routine := e.(harborkit.AttemptEvent); !routine {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.tally[fmt.Sprintf("%T", e)]++
	}
}

// conclude checks that the soak was large enough, mostly got its work done, and met its faults.
func (a *audit) conclude(leastCalls int) {
	a.t.Logf("%d calls: %v", a.calls, a.tally)
	if a.calls < leastCalls || a.tally["success"] < a.calls*95/100 {
		a.t.Errorf("want at least %d calls, and 95%% of them to succeed", leastCalls)
	}
	for _, name := range []string{"outcome unknown", "not found", "harborkit.RetryEvent", "harborkit.WaitEvent", "harborkit.StoreEvent"} {
		if a.tally[name] == 0 {
			a.t.Errorf("the soak never met %s", name)
		}
	}
}
