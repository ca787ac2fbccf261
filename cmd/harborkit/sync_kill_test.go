//go:build realtime && unix

package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestKillingSyncLosesAndDoublesNothing(t *testing.T) {
	const total = 300
	k := newKiller(t)
	k.records = k.harbor.Collection(demoPath)
	rows := []string{"slug"}
	for n := range total {
		rows = append(rows, fmt.Sprint(n))
	}
	k.write("links.csv", strings.Join(rows, "\n"))
	for range kills {
		k.kill(syncLinks+" --unordered", k.random.IntN(6))
	}
	if len(k.records.Records()) == 0 {
		t.Error("no kill came after a write")
	}
	k.run(exitOK, syncLinks+" --unordered")
	k.run(exitOK, syncLinks).shows(fmt.Sprint(total, " unchanged; 0 requests"))
	k.wantRecords(total)
}
