package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
)

// A syncOutput prints a sync as it goes, or with --json gathers it for the end.
type syncOutput struct {
	*app
	items  []changeResult
	hidden int // of the file's rows
}

type changeResult struct {
	Action  bulk.Action   `json:"action"`
	Row     int           `json:"row,omitzero"`
	Path    string        `json:"path"`
	Key     string        `json:"key"`
	Fields  []sheet.Field `json:"fields,omitzero"`
	Outcome bulk.Outcome  `json:"outcome"`
	Error   string        `json:"error,omitzero"`
}

func (r changeResult) String() string {
	s := string(r.Outcome)
	if r.Row > 0 {
		s += fmt.Sprintf(" row %d", r.Row)
	}
	return fmt.Sprintf("%s: %v: %s", s, sheet.Change{Action: r.Action, Path: r.Path, Key: r.Key}, r.Error)
}

func (o *syncOutput) add(c sheet.Change, r bulk.Result) {
	item := changeResult{c.Action, c.Row, c.Path, c.Key, c.Fields, r.Outcome, errorText(r.Err)}
	switch {
	case o.json:
		o.items = append(o.items, item)
	case r.Outcome == bulk.Planned:
		o.screen.raw([]byte(c.String() + "\n"))
	case r.Err != nil:
		o.screen.result("%v", item)
	}
}

func (o *syncOutput) showPlan(plan *sheet.Plan, dryRun bool) {
	if dryRun {
		for c := range plan.Changes() {
			c.Row = 0 // A plan is the same wherever the file has its rows.
			o.add(c, bulk.Result{Outcome: bulk.Planned})
		}
	}
	if !o.json {
		for line := range strings.SplitSeq(plan.Summary(), "\n") {
			o.screen.result("%s", line)
		}
		if plan.Uncleared > 0 {
			o.screen.result("To set those fields to null, add --clear-empty.")
		}
	}
}

func (o *syncOutput) showEnd(plan *sheet.Plan, r bulk.Report, dryRun bool, err error) {
	if !o.json {
		if !dryRun && r.Total > 0 {
			o.printSummary(r, err)
		}
		return
	}
	if !dryRun { // The results came in order of ending.
		slices.SortFunc(o.items, func(x, y changeResult) int {
			return cmp.Or(cmp.Compare(x.Row, y.Row), cmp.Compare(x.Path, y.Path), cmp.Compare(x.Key, y.Key))
		})
	}
	count := map[bulk.Action]int{}
	for c := range plan.Changes() {
		count[c.Action]++
	}
	_ = o.screen.json(struct { // Strings, numbers and JSON that has been parsed cannot fail.
		summary
		Creates    int            `json:"creates"`
		Updates    int            `json:"updates"`
		Deletes    int            `json:"deletes"`
		Unchanged  int            `json:"unchanged"`
		Kept       int            `json:"kept"`
		Keyless    int            `json:"keyless"`
		Uncleared  int            `json:"uncleared"`
		Hidden     int            `json:"hidden"`
		Duplicates []string       `json:"duplicates"`
		Items      []changeResult `json:"items"`
	}{
		summarize(r, "", dryRun, inFlags(err)), count[bulk.ActionCreate], count[bulk.ActionUpdate], count[bulk.ActionDelete],
		plan.Unchanged, plan.Kept, plan.Keyless, plan.Uncleared, o.hidden, append([]string{}, plan.Duplicates...), o.items,
	})
}
