package main

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/merge"
)

// maxShown is how many changes, and how many differences, a run prints unless it is a dry run.
const maxShown = 50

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
	return changeResult{e.Action, e.Row, e.Path, e.Key, e.Fields, e.Note, r.Outcome, errorText(r.Err)}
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

func (r *mergeRun) show(e bulk.Edit) {
	r.screen.raw([]byte(r.screen.coloured(colours[e.Action], e.String()) + "\n"))
}

func (r *mergeRun) showSome(edits iter.Seq[bulk.Edit]) {
	n := 0
	for e := range edits {
		if e.Note == merge.NoteRemoved && !r.check { // The summary counts them.
			continue
		}
		if n++; n <= maxShown || r.dryRun {
			r.show(e)
		}
	}
	if n > maxShown && !r.dryRun {
		r.screen.result("and %d more, which --dry-run lists", n-maxShown)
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
		if r.showSome(plan.Differences()); report.Total > 0 {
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
	count, differences := map[bulk.Action]int{}, []changeResult{}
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
