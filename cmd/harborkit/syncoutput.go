package main

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk"
)

// How many changes, conflicts and differences a run prints of each, unless it is a dry run.
const maxShown, maxShownOnTerminal = 50, 10

type changeResult struct {
	Action  bulk.Action  `json:"action"`
	Row     int          `json:"row,omitzero"`
	Path    string       `json:"path"`
	Key     string       `json:"key"`
	Fields  []bulk.Field `json:"fields,omitzero"`
	Note    string       `json:"note,omitzero"`
	Outcome bulk.Outcome `json:"outcome,omitzero"`
	Error   string       `json:"error,omitzero"`
}

func resultOf(e bulk.Edit, r bulk.Result) changeResult {
	return changeResult{e.Action, e.Row, e.Path, e.Key, e.Fields, errorText(e.Err()), r.Outcome, errorText(r.Err)}
}

func (r changeResult) String() string {
	s := string(r.Outcome)
	if r.Row > 0 {
		s += fmt.Sprintf(" row %d", r.Row)
	}
	return fmt.Sprintf("%s: %v: %s", s, bulk.Edit{Action: r.Action, Path: r.Path, Key: r.Key}, r.Error)
}

// colours has a terminal's red, green, yellow, magenta and cyan.
var colours = map[bulk.Action]int{
	bulk.ActionDelete: 1, bulk.ActionCreate: 2, bulk.ActionUpdate: 3, bulk.ActionConflict: 5, bulk.ActionKeep: 6, bulk.ActionNote: 6,
}

func (a *app) showEdit(e bulk.Edit) {
	e.Note = strings.TrimSuffix(errorText(e.Err()), "; "+remedyOf(e)) // That comes once, at the end.
	a.screen.raw([]byte(a.screen.coloured(colours[e.Action], e.String()) + "\n"))
}

// remedyOf says how to settle a conflict. It is empty for any other edit.
func remedyOf(e bulk.Edit) string { return errorText(errors.Unwrap(e.Err())) }

// limit returns how many of each kind of thing the run prints.
func (r *mergeRun) limit() int {
	switch {
	case r.dryRun:
		return math.MaxInt
	case r.screen.isTerminal():
		return maxShownOnTerminal
	}
	return maxShown
}

func (r *mergeRun) showSome(edits iter.Seq[bulk.Edit]) {
	n := 0
	for e := range edits {
		if e.Action == bulk.ActionKeep && e.Row == 0 && !r.check && !r.deleting { // The summary counts those.
			continue
		}
		n++
		if n <= r.limit() {
			r.showEdit(e)
		}
	}
	r.showRest(n)
}

// showRest says how many of n things were not printed.
func (r *mergeRun) showRest(n int) {
	if n > r.limit() {
		r.screen.result("and %d more, which --dry-run lists", n-r.limit())
	}
}

func (r *mergeRun) showPlan(plan *bulk.Merge, summary string) {
	if r.dryRun {
		for e := range plan.Changes() {
			e.Row = 0 // A plan is the same wherever the file has its rows.
			r.add(e, bulk.Result{Outcome: bulk.Planned})
		}
		for e := range plan.Conflicts() {
			r.add(e, bulk.Result{Outcome: bulk.Conflict})
		}
	}
	switch {
	case r.json:
		return
	case r.dryRun:
		r.showSome(plan.Differences())
	default:
		r.showSome(plan.Changes())
	}
	for line := range strings.SplitSeq(summary, "\n") {
		r.screen.result("%s", line)
	}
	if plan.Uncleared > 0 {
		r.screen.result("To set those fields to null, add --clear-empty.")
	}
}

func (r *mergeRun) showEnd(plan *bulk.Merge, report bulk.Report, err error) {
	switch {
	case r.json:
		r.printJSON(plan, report, err)
	case r.dryRun && r.reviewable && plan.Requests > 0:
		r.screen.result("To apply this plan and no other: --expect %s", plan.Digest())
	case !r.dryRun:
		r.showRest(r.conflicts)
		r.showSome(plan.Differences())
		if report.Total > 0 {
			r.printSummary(report, err)
		}
	}
}

func (r *mergeRun) printJSON(plan *bulk.Merge, report bulk.Report, err error) {
	if !r.dryRun { // The results came in order of ending.
		slices.SortFunc(r.items, func(x, y changeResult) int {
			return cmp.Or(cmp.Compare(x.Row, y.Row), cmp.Compare(x.Path, y.Path), cmp.Compare(x.Key, y.Key))
		})
	}
	count := map[bulk.Action]int{}
	differences := []changeResult{}
	for e := range plan.Changes() {
		count[e.Action]++
	}
	for e := range plan.Differences() {
		differences = append(differences, resultOf(e, bulk.Result{}))
	}
	_ = r.screen.json(struct { // Strings, numbers and JSON that has been parsed cannot fail.
		summary
		Conflict    int            `json:"conflict"`
		Creates     int            `json:"creates"`
		Updates     int            `json:"updates"`
		Deletes     int            `json:"deletes"`
		Unchanged   int            `json:"unchanged"`
		Kept        int            `json:"kept"`
		Keyless     int            `json:"keyless"`
		Uncleared   int            `json:"uncleared"`
		Hidden      int            `json:"hidden"`
		Duplicates  []string       `json:"duplicates"`
		Digest      string         `json:"digest"`
		Items       []changeResult `json:"items"`
		Differences []changeResult `json:"differences"`
	}{
		summarize(report, "", r.dryRun, inFlags(err)), report.Conflict, count[bulk.ActionCreate], count[bulk.ActionUpdate], count[bulk.ActionDelete],
		plan.Unchanged, plan.Kept, plan.Keyless, plan.Uncleared, r.hidden, append([]string{}, plan.Duplicates...), plan.Digest(),
		append([]changeResult{}, r.items...), differences,
	})
}
