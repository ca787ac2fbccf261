package main

import (
	"context"
	"errors"
	"fmt"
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
	hidden          int // of the file's rows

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
	err := r.whileListing(ctx, func(ctx context.Context) (err error) {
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
		report.Planned, report.Conflict = plan.Requests, conflicts
		report.Requests, report.Estimate = plan.Requests, plan.Estimate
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
		r.showEdit(e)
	case result.Err != nil:
		r.screen.result("%v", item)
	}
}
