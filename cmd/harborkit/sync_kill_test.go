//go:build realtime && unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// After a kill, a sync waits 30 s for the writes that were in flight. To skip that wait, a
// test dates the history back by this replacement, which keeps every line at its offset.
const (
	historyYear = `"\d{4}-`
	longAgo     = `"2001-`
)

// linkRows returns a CSV file whose keys have the numbers from first up to end.
func linkRows(first, end int, title string) string {
	var file strings.Builder
	file.WriteString("slug,title\n")
	for n := first; n < end; n++ {
		fmt.Fprintf(&file, "k%d,%s\n", n, title)
	}
	return file.String()
}

// linksIn returns the rows of such a file, sorted.
func linksIn(file string) []string { return slices.Sorted(slices.Values(strings.Fields(file)[1:])) }

// links returns the server's records as linksIn would.
func (k *killer) links() (rows []string) {
	for _, record := range k.records.Records() {
		link := decode[struct{ Slug, Title string }](k.T, string(record))
		rows = append(rows, link.Slug+","+link.Title)
	}
	slices.Sort(rows)
	return rows
}

func (k *killer) wantLinks(want []string) {
	k.Helper()
	extra := map[string]int{}
	for _, row := range k.links() {
		extra[row]++
	}
	for _, row := range want {
		extra[row]--
	}
	for row, n := range extra {
		if n != 0 {
			k.Errorf("the server has %+d of %s", n, row)
		}
	}
}

func (k *killer) countTitled(title string) (n int) {
	field := fmt.Appendf(nil, `"title":%q`, title)
	for _, record := range k.records.Records() {
		n += bytes.Count(record, field)
	}
	return n
}

// The file has 150 creates, 150 updates and 100 deletes, and some kills come during each kind.
func TestKillingSyncLosesAndDoublesNothing(t *testing.T) {
	const line = "sync links.csv --unordered --delete --max-deletes 100"
	const creates, updates, deletes = 150, 150, 100
	k := newKiller(t)
	k.records = k.harbor.Collection(demoPath)
	for n := range updates + deletes {
		k.seed(fmt.Sprintf(`{"slug":"k%d","title":"old"}`, n))
	}
	k.write("links.csv", linkRows(0, updates+deletes, "old"))
	k.run(exitOK, syncLinks)
	before := k.links()
	k.write("links.csv", linkRows(deletes, deletes+updates+creates, "new"))

	writes := func() int { return k.countTitled("new") + max(0, deletes-k.countTitled("old")) }
	var progress []int
	for i := range kills {
		// The kills are spread over the writes, but each fifth comes before the first request.
		requests := max(0, (i+1)*(creates+updates+deletes-50)/kills-writes())
		k.kill(line, requests*min(1, i%5))
		progress = append(progress, writes())
		if history, err := os.ReadFile("links.csv.base.history"); err == nil {
			k.write("links.csv.base.history", regexp.MustCompile(historyYear).ReplaceAllString(string(history), longAgo))
		}
	}
	t.Logf("writes made by each kill: %v", progress)
	if len(slices.Compact(progress)) < kills/2 || writes() <= creates+updates {
		t.Error("too few kills came after a write, or none during the deletes")
	}

	k.run(exitOK, line)
	k.run(exitOK, line+" --check").shows("300 unchanged; 0 requests")
	k.wantLinks(linksIn(k.read("links.csv")))

	k.run(exitOK, "undo links.csv").shows("400 done") // The history has all the runs as one.
	k.wantLinks(before)
}
