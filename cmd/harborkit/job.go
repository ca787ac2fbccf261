package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

// jobFlags are those that run, compress and sync share.
type jobFlags struct {
	workers         int
	dryRun, restart bool
	oneOff          []string // the flags given that must be left out to resume, apart from --restart
}

const maxWorkers = 256

// register adds the flags of a job that has a journal.
func (f *jobFlags) register(cmd *cobra.Command) {
	f.registerCommon(cmd)
	cmd.Flags().BoolVar(&f.restart, "restart", false, "forget earlier runs, and do everything again")
}

// registerCommon adds the flags of every job.
func (f *jobFlags) registerCommon(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.workers, "workers", 4, "how many to do at once; 1 keeps all order")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "list what would be done and its cost, and send nothing")
	cmd.Flags().Int("per-window", 0, "take at most `N` requests of each minute or hour (default: what others leave)")
	foreground := cmd.Flags().Bool("foreground", false, "do not give way to other programs")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for _, name := range []string{"arrived", "rerun-unknown"} {
			if cmd.Flags().Changed(name) {
				f.oneOff = append(f.oneOff, "--"+name)
			}
		}
		if f.workers < 1 || f.workers > maxWorkers {
			return fmt.Errorf("--workers is %d; it must be from 1 to %d", f.workers, maxWorkers)
		}
		if *foreground && cmd.Flags().Changed("per-window") {
			return errors.New("--per-window limits only a job that gives way, so it cannot go with --foreground")
		}
		priority := harborkit.Background
		if *foreground {
			priority = harborkit.Foreground
		}
		cmd.SetContext(harborkit.ContextWithPriority(cmd.Context(), priority))
		return nil
	}
}

// runJob runs a job over items, under [app.supervise].
func runJob[T any](ctx context.Context, a *app, items []T, job bulk.Job[T]) (bulk.Report, error) {
	job.Stop = a.stopping.Done()
	job.OnProgress = a.meter.update
	return a.supervise(ctx, job.Total, func(ctx context.Context) (bulk.Report, error) {
		return bulk.Run(ctx, bulk.Values(items), job)
	})
}

// A summary is the start of a job's JSON.
type summary struct {
	Total   int `json:"total"`
	Done    int `json:"done"`
	Skipped int `json:"skipped"`
	Planned int `json:"planned"`
	Failed  int `json:"failed"`
	Blocked int `json:"blocked"`
	Unknown int `json:"unknown"`
	Partial int `json:"partial"`
	Edited  int `json:"edited"`
	Left    int `json:"left"`

	Requests    *int     `json:"requests,omitzero"` // This and the next are a dry run's, even if 0.
	WaitSeconds *float64 `json:"wait_seconds,omitzero"`
	Journal     string   `json:"journal,omitzero"`
	Error       string   `json:"error,omitzero"`
}

func summarize(r bulk.Report, journal string, dryRun bool, err error) summary {
	s := summary{
		Total: r.Total, Done: r.Done, Skipped: r.Skipped, Planned: r.Planned,
		Failed: r.Failed, Blocked: r.Blocked, Unknown: r.Unknown, Partial: r.Partial, Edited: r.Edited,
		Left: r.Total - r.Ended(), Journal: journal, Error: errorText(err),
	}
	if dryRun {
		s.Requests = &r.Requests
		s.WaitSeconds = new(r.Estimate.Seconds())
	}
	return s
}

// printSummary sums up a job in a line, unless it was refused before it began.
func printSummary(out *screen, r bulk.Report, err error) {
	refused := r.Ended() == 0 && (exitCode(err) == exitUsage || errors.Is(err, bulk.ErrJournalBusy))
	switch {
	case r.AllSkipped():
		out.result("Nothing to do: all %d were done in an earlier run. Add --restart to do them again.", r.Skipped)
	case !refused:
		out.result("%v", r)
	}
}

// withAdvice turns a job's error into what the user should know and do next.
func withAdvice(err error, r bulk.Report, f jobFlags, more ...string) error {
	if err == nil {
		return nil
	}
	again := "run the same command again"
	if r.Restarted {
		f.oneOff = append([]string{"--restart"}, f.oneOff...)
	}
	if f.oneOff != nil {
		again += " without " + strings.Join(f.oneOff, " and ")
	}
	advice := more
	code := exitCode(err)
	switch {
	case f.dryRun, errors.Is(err, bulk.ErrJournalBusy): // There is nothing to resume.
	case errors.Is(err, bulk.ErrJournalDamaged):
		advice = append(advice, "Not even --restart overwrites it. If it is this job's journal, restore it, or delete it to do everything again.")
	case code == exitInterrupted, code == exitTryLater:
		advice = append(advice, "To resume, "+again+".")
	case errors.Is(err, bulk.ErrIncomplete) && r.Failed > 0:
		advice = append(advice, "To retry only what failed, "+again+".")
	}
	text := errorText(err)
	switch {
	case code == exitInterrupted:
		text = "interrupted"
	case errors.Is(err, bulk.ErrIncomplete):
		text = fmt.Sprintf("%d of %d not done", r.NotDone(), r.Total)
	}
	return rewordedError{err, strings.Join(append([]string{text}, advice...), "\n")}
}

type rewordedError struct {
	cause error
	text  string
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }
