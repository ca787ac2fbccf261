package main

import (
	"strings"
	"testing"
	"time"
)

const getPages = `{"method": "GET", "path": "/v1/pages"}` + "\n"

func TestABadPacingFlagIsNamed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", getPages)
		for _, flag := range []string{
			"--reserve=-1", "--reserve=600", "--reserve=x", "--slowdown=1.5", "--slowdown=NaN", "--budget-name=",
			"--per-window=0", "--per-window=-3", "--per-window=5 --foreground",
		} {
			name, _, _ := strings.Cut(flag, "=")
			r.run(exitUsage, "run calls.jsonl "+flag).says(name).hides("With")
		}
		r.run(exitUsage, "pages --per-window=1").says("--per-window")
		if n := r.harbor.Stats().Requests; n != 0 {
			r.Errorf("%d requests were made", n)
		}
	})
}

func TestOnlyJobsGiveWay(t *testing.T) {
	for line, waits := range map[string]bool{
		"run calls.jsonl": true, "run calls.jsonl --foreground": false, "run calls.jsonl --slowdown=0": false,
		"sync rows.csv --path /demo/records --key slug": true, "api GET /v1/pages": false, "pages": false,
	} {
		withRig(t, func(r *rig) {
			r.write("calls.jsonl", getPages)
			r.write("rows.csv", "slug\nshop\n")
			r.harbor.Spend(400) // At this rate, others need all the rest.
			r.run(exitOK, "pages")
			began := time.Now()
			out := r.run(exitOK, line)
			if waited := time.Since(began) > time.Second; waited != waits {
				r.Errorf("%s took %v", line, time.Since(began))
			} else if waits {
				out.says("leaving room for others")
			}
		})
	}
}

func TestPacingFlagsReachTheClient(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", getPages+strings.Replace(getPages, "pages", "pages?2", 1))
		r.run(exitTryLater, "run calls.jsonl --per-window=1 --max-wait=5s").shows("1 done")
		r.run(exitTryLater, "pages --reserve=599 --max-wait=5s")
		r.run(exitOK, "pages --reserve=599 --max-wait=5s --budget-name=other")
	})
}

func TestAReserveThatOnlyLinkHarborHasRoomForAppliesToItAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		const note = "applies only to LinkHarbor (freefiletools: --reserve is 100"
		r.harbor.Spend(499)
		for range 2 { // The second would spend the reserve.
			r.run(exitOK, "limits --reserve 100").shows("100 of 600 left", "freefiletools:").says(note)
		}
		r.run(exitOK, "limits --reserve 49").hides("applies only")
		r.run(exitUsage, "limits --reserve 600").says("--reserve is 600", "limit of 600")
		r.run(exitUsage, "proxy --reserve 600").says("--reserve is 600", "limit of 600")

		r.Setenv("LH_KEY_ID", "")
		r.Setenv("LH_KEY_SECRET", "")
		for _, command := range []string{"limits", "proxy", "compress a.jpg --out small"} {
			r.run(exitUsage, command+" --reserve 50").says("--reserve is 50", "limit of 50")
		}
	})
}
