// Package load plays a workload against the fakes in virtual time, for the
// pacing tests and for the comparison with other clients.
package load

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// Where callers send their requests. Nothing leaves the process.
const (
	BaseURL = "https://service.test"
	// UploadPath is a stand-in tool, charged like any other, that accepts any file.
	UploadPath = "/upload"
)

// A Scenario is a workload and its surroundings.
type Scenario struct {
	Name             string
	Calls            int
	Clients, Workers int           // Workers is for each client; Clients is 1 if zero
	Fastest, Slowest time.Duration // the range of a round trip; 40-120 ms if zero
	Skew             time.Duration // how far the server's clock is ahead
	Neighbour        time.Duration // if set, another program makes a call this often
	Spent            int           // by another program, just before the start
	Shared           bool          // the clients may use one store
	Files            bool          // FreeFileTools instead of LinkHarbor
	Seed             uint64
}

// A Caller makes one call of the workload, retries and all.
type Caller func(context.Context) error

// A Result is what a run cost. The counts of requests are the server's.
type Result struct {
	fake.Stats
	Start                            time.Time // on the server's clock
	Elapsed                          time.Duration
	Failed                           int
	FirstErr                         error
	NeighbourCalls, NeighbourRefused int
	Log                              []fake.Call
}

type server interface {
	http.Handler
	SetSkew(time.Duration)
	Spend(int) int
	Stats() fake.Stats
	Calls() []fake.Call
}

func (s Scenario) server() server {
	if !s.Files {
		return fake.NewLinkHarbor(fake.LinkHarborConfig{})
	}
	f := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
	f.Handle("POST "+UploadPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "done")
	}))
	return f
}

// Run plays s from second 17 of the server's minute, with one Caller from
// newCaller for each client. It must be called in a testing/synctest bubble.
func (s Scenario) Run(newCaller func(*http.Client) Caller) Result {
	srv := s.server()
	srv.SetSkew(s.Skew)
	now := time.Now().Add(s.Skew)
	time.Sleep(now.Truncate(time.Minute).Add(77 * time.Second).Sub(now))
	srv.Spend(s.Spent)

	start := time.Now()
	r := Result{Start: start.Add(s.Skew)}
	ctx, stop := context.WithCancel(context.Background())
	var neighbour sync.WaitGroup
	if s.Neighbour > 0 {
		neighbour.Go(func() { r.NeighbourCalls, r.NeighbourRefused = s.playNeighbour(ctx, srv) })
	}

	network := Delay(memnet.Direct(srv), cmp.Or(s.Fastest, 40*time.Millisecond), cmp.Or(s.Slowest, 120*time.Millisecond), s.Seed)
	var taken, failed atomic.Int64
	var workers sync.WaitGroup
	for range max(1, s.Clients) {
		call := newCaller(&http.Client{Transport: network})
		for range s.Workers {
			workers.Go(func() {
				for taken.Add(1) <= int64(s.Calls) {
					if err := call(ctx); err != nil && failed.Add(1) == 1 {
						r.FirstErr = err
					}
				}
			})
		}
	}
	workers.Wait()
	elapsed := time.Since(start)
	stop()
	neighbour.Wait()
	r.Elapsed, r.Failed, r.Stats, r.Log = elapsed, int(failed.Load()), srv.Stats(), srv.Calls()
	return r
}

func (s Scenario) playNeighbour(ctx context.Context, srv server) (calls, refused int) {
	wait := time.Duration(rand.New(rand.NewPCG(s.Seed, 1)).Int64N(int64(s.Neighbour)))
	for sleep(ctx, wait) == nil {
		calls++
		refused += 1 - srv.Spend(1)
		wait = s.Neighbour
	}
	return calls, refused
}
