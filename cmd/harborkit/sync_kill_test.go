//go:build realtime && unix

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The file has 100 creates, 100 updates and 20 deletes.
func TestKillingSyncLosesAndDoublesNothing(t *testing.T) {
	const line = syncLinks + " --unordered --overwrite --delete --max-deletes 20"
	k := newKiller(t)
	k.records = k.harbor.Collection(demoPath)
	rows := []string{"slug,title"}
	for n := range 220 {
		if n >= 100 {
			k.seed(fmt.Sprintf(`{"slug":"k%d","title":"old"}`, n))
		}
		if n < 200 {
			rows = append(rows, fmt.Sprintf("k%d,new", n))
		}
	}
	k.write("links.csv", strings.Join(rows, "\n"))
	columns := func() []string {
		values := regexp.MustCompile(`"slug":"\w+","title":"\w+"`).FindAllString(fmt.Sprintf("%s", k.records.Records()), -1)
		return slices.Sorted(slices.Values(values))
	}
	before := columns()
	for range kills {
		k.kill(line, k.random.IntN(6))
	}
	if slices.Equal(columns(), before) {
		t.Error("no kill came after a write")
	}
	k.run(exitOK, line)
	k.run(exitOK, line+" --check").shows("200 unchanged; 0 requests")
	k.wantRecords(200)

	k.run(exitOK, "undo links.csv").shows("220 done") // The history has all the runs as one.
	if after := columns(); !slices.Equal(after, before) {
		t.Errorf("undo left %q", after)
	}
}
