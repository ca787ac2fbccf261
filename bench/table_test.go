package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A table is a heading and rows.
type table [][]string

var costTable = table{{"Figure", "Target", "harborkit", "Others"}}

func TestMain(m *testing.M) {
	m.Run()
	fmt.Print(pacingTable, jobsTable, burstsTable, costTable)
}

// String gives the table as Markdown, or nothing if it has no rows.
func (t table) String() string {
	if len(t) < 2 {
		return ""
	}
	var b strings.Builder
	for _, row := range slices.Insert(slices.Clone(t), 1, slices.Repeat([]string{"---"}, len(t[0]))) {
		fmt.Fprintf(&b, "\n| %s |", strings.Join(row, " | "))
	}
	return b.String() + "\n"
}

// judged marks a figure that misses its target.
func judged(figure string, met bool) string {
	if !met {
		return figure + " **(missed)**"
	}
	return figure
}
