package bench

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/internal/testing/load"
)

var svgPath = flag.String("svg", "", "draw the bulk workload and a job beside bursts into this `file`")

var (
	pacingTable = table{{"Workload", "Target, at most", "harborkit", "go-retryablehttp", "with x/time/rate", "resty"}}
	jobsTable   = table{{"Scene", "harborkit", "Budget used", "go-retryablehttp", "with x/time/rate"}}
	burstsTable = table{{"Others", "harborkit", "Budget used", "go-retryablehttp", "with x/time/rate"}}
)

type peer func(load.Scenario, *http.Client) load.Caller

// compare plays a target with harborkit, and then with each peer.
func compare(t *testing.T, target load.Target, peers ...peer) (results []load.Result, cells []string) {
	play := func(newClient func(*http.Client) load.Client) (r load.Result) {
		synctest.Test(t, func(*testing.T) { r = target.Run(newClient) })
		if r.Failed > 0 {
			t.Errorf("%s: %d calls failed, the first with: %v", target.Name, r.Failed, r.FirstErr)
		}
		results = append(results, r)
		return r
	}
	ours := play(target.Harborkit())
	misses := target.Misses(ours)
	for _, miss := range misses {
		t.Errorf("%s: %s", target.Name, miss)
	}
	cells = []string{judged(describe(target.Scenario, ours), len(misses) == 0)}
	for _, newCaller := range peers {
		if target.Shared || target.OneClient {
			cells = append(cells, "cannot share")
			continue
		}
		r := play(func(hc *http.Client) load.Client { return load.Client{Call: newCaller(target.Scenario, hc)} })
		cells = append(cells, describe(target.Scenario, r))
	}
	return results, cells
}

func TestPacing(t *testing.T) {
	var panels []panel
	for _, target := range load.Targets {
		results, cells := compare(t, target, retryableCaller, limitedCaller, restyCaller)
		pacingTable = append(pacingTable, append([]string{target.Name, describeTarget(target)}, cells...))
		if target.Name == "bulk" {
			panels = append(panels, panel{"harborkit", results[0]}, panel{"go-retryablehttp, which waits when it is told to", results[1]})
		}
	}
	addJob := func(to *table, target load.Target) []load.Result {
		results, cells := compare(t, target, retryableCaller, limitedCaller)
		used := ""
		if !target.Files {
			used = fmt.Sprintf("%.1f%%", 100*results[0].Used())
		}
		*to = append(*to, append([]string{target.Name, cells[0], used}, cells[1:]...))
		return results
	}
	for _, target := range load.JobTargets {
		addJob(&jobsTable, target)
	}
	for i, target := range load.BurstTargets {
		if results := addJob(&burstsTable, target); i == 1 {
			panels = append(panels, panel{"harborkit: a job beside a burst at second 45", results[0]}, panel{"go-retryablehttp: the same", results[1]})
		}
	}
	if *svgPath != "" {
		if err := os.WriteFile(*svgPath, chart(panels...), 0o644); err != nil {
			t.Error(err)
		}
	}
}

func seconds(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.0f s", d.Seconds())
}

func refusals(n int) string {
	if n == 0 {
		return "no 429"
	}
	return fmt.Sprintf("%d × 429", n)
}

func describe(s load.Scenario, r load.Result) string {
	text := seconds(r.Elapsed) + ", " + refusals(r.RateLimited)
	if len(r.Neighbours) > 0 {
		text += fmt.Sprintf(", %.1f%% refused", 100*s.Judged(r, r.Neighbours).Lost())
	}
	if users := s.Judged(r, r.Users); len(users) > 0 {
		took, _ := users.P99()
		text += fmt.Sprintf(", %.1f%% fail, p99 %d ms", 100*users.Lost(), took.Milliseconds())
	}
	return text
}

func describeTarget(t load.Target) string {
	text := seconds(t.Within) + ", " + refusals(t.Max429)
	if len(t.Neighbours) > 0 {
		text += fmt.Sprintf(", %.0f%% refused", 100*t.NeighbourLosses)
	}
	return text
}
