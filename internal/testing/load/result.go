package load

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// A Result is what a run cost. The counts of requests, and all times, are the server's.
type Result struct {
	fake.Stats
	Log      []fake.Call
	Start    time.Time
	Elapsed  time.Duration
	Done     int
	Failed   int
	FirstErr error

	Neighbours, Users Visits
	// FinishError is the worst error in a job's finishing time from its third minute on,
	// as a share of what is allowed: a tenth of the time left, or a minute if that is more.
	FinishError float64
}

// A Visit is a call by somebody else.
type Visit struct {
	At           time.Time
	Failed       bool
	Took, Waited time.Duration // of a user's; only harborkit tells Waited
}

// Visits are calls by others.
type Visits []Visit

// Lost is the share that failed.
func (v Visits) Lost() float64 { return float64(len(v)-len(v.served())) / float64(max(1, len(v))) }

func (v Visits) served() Visits {
	return slices.DeleteFunc(slices.Clone(v), func(v Visit) bool { return v.Failed })
}

// P99 returns the times within which 99% of those that were served ended, and ended their waiting.
func (v Visits) P99() (took, waited time.Duration) {
	tooks := []time.Duration{0}
	waits := []time.Duration{0}
	for _, v := range v.served() {
		tooks = append(tooks, v.Took)
		waits = append(waits, v.Waited)
	}
	slices.Sort(tooks)
	slices.Sort(waits)
	return tooks[len(tooks)*99/100], waits[len(waits)*99/100]
}

// Used is the share of LinkHarbor's budget that anyone spent, in the minutes of the run
// less its last, and less those of an outage and the 30 s that a probe may take after it.
func (r Result) Used(outages ...Outage) float64 {
	used := map[time.Time]int{}
	for _, c := range r.Log {
		if c.Charged && c.Bucket == "user" {
			used[c.Time.UTC().Truncate(time.Minute)]++
		}
	}
	for _, v := range r.Neighbours.served() {
		used[v.At.UTC().Truncate(time.Minute)]++
	}
	sum, minutes := 0, 0
	for m := r.Start.UTC().Truncate(time.Minute); m.Before(r.Start.Add(r.Elapsed).Truncate(time.Minute)); m = m.Add(time.Minute) {
		since := m.Sub(r.Start)
		if !slices.ContainsFunc(outages, func(o Outage) bool { return since+time.Minute > o.From && since < o.Until+30*time.Second }) {
			sum += used[m]
			minutes++
		}
	}
	if minutes == 0 {
		return 1
	}
	return float64(sum) / 600 / float64(minutes)
}

// A recorder fills in a Result. It is safe for concurrent use.
type recorder struct {
	skew time.Duration
	mu   sync.Mutex
	Result
}

func (r *recorder) call(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.Done++
		return nil
	}
	r.Failed++
	if r.Failed == 1 {
		r.FirstErr = err
	}
	return err
}

func (r *recorder) neighbour(served bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Neighbours = append(r.Neighbours, Visit{At: time.Now().Add(r.skew), Failed: !served})
}

func (r *recorder) user(call Caller) {
	began := time.Now()
	v := Visit{At: began.Add(r.skew)}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	err := call(harborkit.ContextWithObserver(ctx, harborkit.Observer{Event: func(e harborkit.Event) {
		if e, ok := e.(harborkit.CallEvent); ok {
			v.Waited = e.Waited
		}
	}}))
	v.Failed = err != nil
	v.Took = time.Since(began)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Users = append(r.Users, v)
}

// job runs a job, and judges each finishing time that it forecasts, at the moment when the next replaces it.
func (r *recorder) job(run func(expect func(time.Time))) {
	type forecast struct{ at, finish time.Time }
	var forecasts []forecast
	third := time.Now().Add(2 * time.Minute)
	run(func(finish time.Time) { forecasts = append(forecasts, forecast{time.Now(), finish}) })
	end := time.Now()

	r.mu.Lock()
	defer r.mu.Unlock()
	for i := 1; i < len(forecasts); i++ {
		if replaced := forecasts[i].at; replaced.After(third) {
			allowed := max(time.Minute, end.Sub(replaced)/10)
			r.FinishError = max(r.FinishError, float64(forecasts[i-1].finish.Sub(end).Abs())/float64(allowed))
		}
	}
}
