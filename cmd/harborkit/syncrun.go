package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

// A mergeRun is what sync and undo share: it plans, shows the plan, and applies it.
type mergeRun struct {
	*app
	jobFlags
	check, deleting bool
	reviewable      bool // the command takes --expect
	expect          string
	hidden          int    // of the file's rows
	reminder        string // the last line of a run that made a plan, if any

	items []changeResult // for --json

	conflicts int
	remedies  []string // for those
	withheld  bool     // a delete was blocked
}

// announce names the workspace, before anything is written to it.
func (r *mergeRun) announce(what string, client *harborkit.LinkHarbor) {
	if !r.json {
		r.screen.note("%s at %s, as the key %s", what, client.BaseURL(), strings.TrimSpace(os.Getenv("LH_KEY_ID")))
	}
}

func (r *mergeRun) progress(p bulk.Progress) {
	r.meter.update(p)
	if p.WaitReason == bulk.WaitTurn {
		r.screen.note("Waiting for a sync of this path under another key. Keys of different workspaces need not wait if each has its own --budget-name.")
	}
}

func (r *mergeRun) do(ctx context.Context, makePlan func(context.Context) (plan *bulk.Merge, summary string, err error)) error {
	var plan *bulk.Merge
	var summary string
	err := whileListing(ctx, r.app, func(ctx context.Context) (err error) {
		plan, summary, err = makePlan(ctx)
		return err
	})
	if plan == nil {
		return fmt.Errorf("nothing was written:\n%w", inFlags(err))
	}
	r.showPlan(plan, summary)
	conflicts := len(slices.Collect(plan.Conflicts()))
	report := bulk.Report{Total: plan.Requests + conflicts}
	if r.dryRun {
		report.Planned = plan.Requests
		report.Conflict = conflicts
		report.Requests = plan.Requests
		report.Estimate = plan.Estimate
	}
	var differences int
	if r.check {
		differences = report.Total + len(plan.Duplicates) + len(slices.Collect(plan.Differences()))
	}
	switch {
	case differences > 0:
		err = workError{fmt.Errorf("differences between the file and the server: %d", differences)}
	case err != nil:
	case r.expect != "" && !strings.EqualFold(r.expect, plan.Digest()):
		err = fmt.Errorf("nothing was written, as the plan is not the one that --expect names: its digest is %s", plan.Digest())
	case !r.dryRun:
		report, err = r.supervise(ctx, report.Total, plan.Apply)
	case conflicts > 0:
		err = workError{fmt.Errorf("conflicts: %d", conflicts)}
	}
	r.showEnd(plan, report, err)
	if err == nil && r.reminder != "" { // An error is printed later, and has it as advice.
		r.screen.note("%s", r.reminder)
	}
	return withAdvice(err, report, r.jobFlags, r.advise(report, err)...)
}

func (r *mergeRun) advise(report bulk.Report, err error) (advice []string) {
	if errors.Is(err, bulk.ErrTooManyDeletes) {
		advice = append(advice, "Nothing was written. If the deletes that --dry-run lists are meant, raise --max-deletes.")
	}
	for _, remedy := range r.remedies {
		advice = append(advice, strings.ToUpper(remedy[:1])+remedy[1:]+".")
	}
	if report.Unknown+report.Partial > 0 {
		advice = append(advice, "A change with no clear response may have been applied. The next run sees whether it was, and sends it only if not.")
	}
	if r.withheld {
		advice = append(advice, "Deletes are withheld after a failure. To let them go on, add --delete-after-failure.")
	}
	if r.reminder != "" {
		advice = append(advice, r.reminder)
	}
	return advice
}

// add reports what has come of a change.
func (r *mergeRun) add(e bulk.Edit, result bulk.Result) {
	if result.Outcome == bulk.Conflict {
		r.conflicts++
	}
	if remedy := remedyOf(e); remedy != "" && !slices.Contains(r.remedies, remedy) {
		r.remedies = append(r.remedies, remedy)
	}
	if e.Action == bulk.ActionDelete && result.Outcome == bulk.Blocked {
		r.withheld = true
	}
	item := resultOf(e, result)
	switch {
	case r.json:
		r.items = append(r.items, item)
	case result.Outcome == bulk.Conflict && r.conflicts > r.limit():
	case result.Outcome == bulk.Planned, e.Action == bulk.ActionConflict:
		showEdit(r.screen, e)
	case result.Err != nil:
		r.screen.result("%v", item)
	}
}

// How many changes, conflicts and differences a run prints of each, unless it is a dry run.
const maxShown, maxShownOnTerminal = 50, 10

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
			showEdit(r.screen, e)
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
			printSummary(r.screen, report, err)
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
