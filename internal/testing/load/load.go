// Package load plays a workload against the fakes in virtual time, for the
// pacing tests and for the comparison with other clients.
package load

import (
	"cmp"
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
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
	Job              bool          // the calls are a job on each client, and share equally
	Clients, Workers int           // Workers is for each client; Clients is 1 if zero
	Fastest, Slowest time.Duration // the range of a round trip; 40-120 ms if zero
	Skew             time.Duration // how far the server's clock is ahead
	OneClient        bool          // the Clients are all the same one
	Shared           bool          // the clients may use one store
	Files            bool          // FreeFileTools instead of LinkHarbor
	Seed             uint64

	Neighbours []Neighbour
	Outages    []Outage
	Spent      int  // by another program, just before the start
	Users      int  // calls a minute, at random and each with a 2 s deadline, from two minutes before the start
	PageView   int  // how many of those come at once; 1 if zero
	UsersApart bool // the users have a client of their own, instead of the first
}

// An Outage is a time in which the clients get only 503s.
type Outage struct{ From, Until time.Duration } // since the scenario's start

func (o Outage) play(ctx context.Context, start time.Time, srv server) {
	if err := sleep(ctx, time.Until(start.Add(o.From))); err != nil {
		return
	}
	srv.Inject(fake.Fault{Status: http.StatusServiceUnavailable, Times: math.MaxInt})
	_ = sleep(ctx, o.Until-o.From) // It ends with the scenario at the latest.
	srv.ClearFaults()
}

// A Caller makes one call of the workload, retries and all.
type Caller func(context.Context) error

// A Client makes a workload's calls.
type Client struct {
	Call Caller
	// RunJob, if set, calls do n times in the client's own kind of job, and passes
	// each finishing time that it forecasts to expect.
	RunJob func(ctx context.Context, n, workers int, do Caller, expect func(time.Time))
}

type server interface {
	http.Handler
	SetSkew(time.Duration)
	Spend(int) int
	Inject(...fake.Fault)
	ClearFaults()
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

// Run plays s from second 17 of the server's minute, with clients from newClient.
// It must be called in a testing/synctest bubble.
func (s Scenario) Run(newClient func(*http.Client) Client) Result {
	srv := s.server()
	srv.SetSkew(s.Skew)
	start := time.Now().Add(s.Skew).Truncate(time.Minute).Add(2*time.Hour + 17*time.Second - s.Skew)
	rec := &recorder{skew: s.Skew, Result: Result{Start: start.Add(s.Skew)}}

	network := Delay(memnet.Direct(srv), cmp.Or(s.Fastest, 40*time.Millisecond), cmp.Or(s.Slowest, 120*time.Millisecond), s.Seed)
	clients := make([]Client, max(1, s.Clients))
	for i := range clients {
		if s.OneClient && i > 0 {
			clients[i] = clients[0]
		} else {
			clients[i] = newClient(&http.Client{Transport: network})
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	var others sync.WaitGroup
	for i, n := range s.Neighbours {
		spendOne := func() {
			granted := srv.Spend(1)
			rec.neighbour(granted == 1)
		}
		others.Go(func() { n.play(ctx, start, s.Seed, uint64(2+i), spendOne) })
	}
	for _, o := range s.Outages {
		others.Go(func() { o.play(ctx, start, srv) })
	}
	if s.Users > 0 {
		users := clients[0]
		if s.UsersApart {
			users = newClient(&http.Client{Transport: network})
		}
		meanGap := time.Duration(max(1, s.PageView)) * time.Minute / time.Duration(s.Users)
		arrivals := Neighbour{Every: meanGap, Burst: s.PageView, Random: true, From: -2 * time.Minute}
		startUser := func() { others.Go(func() { rec.user(users.Call) }) }
		others.Go(func() { arrivals.play(ctx, start, s.Seed, 1, startUser) })
	}

	time.Sleep(time.Until(start))
	srv.Spend(s.Spent)
	s.work(ctx, clients, rec)
	elapsed := time.Since(start)
	stop()
	others.Wait()
	rec.Elapsed = elapsed
	rec.Stats = srv.Stats()
	rec.Log = srv.Calls()
	return rec.Result
}

// work makes the scenario's own calls.
func (s Scenario) work(ctx context.Context, clients []Client, rec *recorder) {
	var running sync.WaitGroup
	takenByAll := new(atomic.Int64)
	for _, c := range clients {
		// Plain calls come from one pile. Each job has a pile of its own.
		taken := takenByAll
		calls := s.Calls
		if s.Job {
			taken = new(atomic.Int64)
			calls = s.Calls / len(clients)
		}
		do := func(ctx context.Context) error { return rec.call(c.Call(ctx)) }
		if s.Job && c.RunJob != nil {
			running.Go(func() { rec.job(func(expect func(time.Time)) { c.RunJob(ctx, calls, s.Workers, do, expect) }) })
			continue
		}
		for range s.Workers {
			running.Go(func() {
				for taken.Add(1) <= int64(calls) {
					_ = do(ctx) // It is recorded.
				}
			})
		}
	}
	running.Wait()
}

// Judged returns the visits of r that a job is responsible for: those since it started,
// except the minute in which a steady neighbour arrives and the next, and those that an outage hit.
func (s Scenario) Judged(r Result, visits Visits) Visits {
	return slices.DeleteFunc(slices.Clone(visits), func(v Visit) bool {
		hit := func(o Outage) bool { return v.At.Sub(r.Start) > o.From-2*time.Second && v.At.Sub(r.Start) < o.Until }
		return v.At.Before(r.Start) || slices.ContainsFunc(s.Outages, hit) || slices.ContainsFunc(s.Neighbours, func(n Neighbour) bool {
			since := v.At.Sub(r.Start.Add(n.From).Truncate(time.Minute))
			return n.From > 0 && n.Burst == 0 && since >= 0 && since < 2*time.Minute
		})
	})
}

// RandomBursts returns a neighbour whose bursts have a random size, phase and period, and
// take at most perMinute calls of any minute. Each fits into what the job of s leaves
// open at its time, as a job that left more could not spend the rest of the minute.
func (s Scenario) RandomBursts(dice *rand.Rand, perMinute int) Neighbour {
	period := []int{20, 30, 60, 120, 180}[dice.IntN(5)]
	over := 1 + dice.IntN(5)
	each := min(period, 60)
	second := dice.IntN(each - 7 - over)
	speed := min(50, 0.6*float64(s.Workers)*2/(s.Fastest+s.Slowest).Seconds()) - float64(s.Users)/60
	open := int(speed * float64(each-7-over-second))
	return bursts(1+dice.IntN(max(1, min(open, perMinute*each/60))), over, time.Duration(period)*time.Second, second)[0]
}
