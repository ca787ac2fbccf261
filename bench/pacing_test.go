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

var svgPath = flag.String("svg", "", "draw the bulk workload into this `file`")

var pacingTable = table{{"Workload", "Target, at most", "harborkit", "go-retryablehttp", "with x/time/rate", "resty"}}

func play(t *testing.T, s load.Scenario, newCaller func(*http.Client) load.Caller) (r load.Result) {
	synctest.Test(t, func(*testing.T) { r = s.Run(newCaller) })
	if r.Failed > 0 {
		t.Errorf("%s: %d calls failed, the first with: %v", s.Name, r.Failed, r.FirstErr)
	}
	return r
}

func TestPacing(t *testing.T) {
	for _, target := range load.Targets {
		ours := play(t, target.Scenario, target.Harborkit())
		misses := target.Misses(ours)
		for _, miss := range misses {
			t.Errorf("%s: %s", target.Name, miss)
		}
		row := []string{target.Name, describeTarget(target), judged(describe(ours), len(misses) == 0)}
		if target.Shared {
			pacingTable = append(pacingTable, append(row, "cannot share", "cannot share", "cannot share"))
			continue
		}

		var theirs []load.Result
		for _, peer := range []func(load.Scenario, *http.Client) load.Caller{retryableCaller, limitedCaller, restyCaller} {
			r := play(t, target.Scenario, func(hc *http.Client) load.Caller { return peer(target.Scenario, hc) })
			theirs, row = append(theirs, r), append(row, describe(r))
		}
		pacingTable = append(pacingTable, row)

		if target.Name == "bulk" && *svgPath != "" {
			svg := chart(panel{"harborkit", ours}, panel{"go-retryablehttp, which waits when it is told to", theirs[0]})
			if err := os.WriteFile(*svgPath, svg, 0o644); err != nil {
				t.Error(err)
			}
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

func describe(r load.Result) string {
	text := seconds(r.Elapsed) + ", " + refusals(r.RateLimited)
	if r.NeighbourCalls > 0 {
		text += fmt.Sprintf(", %.1f%% refused", 100*float64(r.NeighbourRefused)/float64(r.NeighbourCalls))
	}
	return text
}

func describeTarget(t load.Target) string {
	text := seconds(t.Within) + ", " + refusals(t.Max429)
	if t.Neighbour > 0 {
		text += fmt.Sprintf(", %.0f%% refused", 100*t.NeighbourLosses)
	}
	return text
}
