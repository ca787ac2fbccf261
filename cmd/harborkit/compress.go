package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
)

type compressFlags struct {
	jobFlags
	compress.Options
	out string
}

func (a *app) compressCommand() *cobra.Command {
	var f compressFlags
	cmd := &cobra.Command{
		Use:   "compress PATH... --out DIR",
		Short: "Compress images with FreeFileTools, resuming where the last run ended",
		Long: `Compress sends the images in each PATH, a file or a folder, through FreeFileTools,
and writes the results in DIR. It repeats there the tree under the deepest folder
that holds all the paths. Hidden files, and those not named as images, are ignored.

A free key allows 50 requests an hour, so a large job waits. Run the same command
again to resume it, or to do only what is new or changed. Results are cached.

An input is never overwritten. A result that is no smaller than its input gives
way to a copy of the input.`,
		Example: `  harborkit compress photos --out small --dry-run
  harborkit compress photos --out small
  harborkit compress logo.png banner.jpg --out web --quality 60`,
		Args: operands("PATH..."),
		RunE: action(func(ctx context.Context, paths []string) error { return a.compress(ctx, paths, f) }),
	}
	f.register(cmd)
	cmd.Flags().StringVarP(&f.out, "out", "o", "", "the `folder` for the results (required)")
	cmd.Flags().IntVar(&f.Quality, "quality", 80, "from 1 to 100")
	cmd.Flags().BoolVar(&f.Overwrite, "overwrite", false, "replace files in DIR that were not made from the same input")
	_ = errors.Join(cmd.MarkFlagRequired("out"), cmd.MarkFlagDirname("out")) // The flag exists.
	return cmd
}

type fileResult struct {
	Input       string       `json:"input"`
	Output      string       `json:"output"`
	Outcome     bulk.Outcome `json:"outcome"`
	InputBytes  int64        `json:"input_bytes"`
	OutputBytes int64        `json:"output_bytes,omitzero"`
	Cached      bool         `json:"cached,omitzero"`
	InTheWay    bool         `json:"in_the_way,omitzero"`
	Error       string       `json:"error,omitzero"`
}

func (r fileResult) String() string {
	if r.Error != "" {
		return fmt.Sprintf("%s %s: %s", r.Outcome, r.Input, r.Error)
	}
	s := fmt.Sprintf("%s %s -> %s", r.Outcome, r.Input, r.Output)
	switch {
	case r.InTheWay:
		return s + ", where another file is in the way"
	case r.Outcome != bulk.Done:
		return s
	case r.OutputBytes == r.InputBytes:
		s += ": copied, as the result was no smaller"
	default:
		s += fmt.Sprintf(": %s to %s", size(r.InputBytes), size(r.OutputBytes))
	}
	if r.Cached {
		s += " (cached)"
	}
	return s
}

type ignoredFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func (a *app) compress(ctx context.Context, paths []string, f compressFlags) error {
	if f.Quality < 1 || f.Quality > 100 {
		return fmt.Errorf("--quality is %d; it must be from 1 to 100", f.Quality)
	}
	client, err := connect(a, newFreeFileTools)
	if err != nil {
		return err
	}
	tree, err := compress.Find(paths, f.out)
	if err != nil {
		return err
	}
	ignored := a.listIgnored(tree, f.dryRun)
	if len(tree.Files) == 0 {
		return errors.New("no images were found")
	}

	job := tree.Job(client, f.Options)
	job.Workers, job.DryRun, job.Restart = f.workers, f.dryRun, f.restart
	items := []fileResult{}
	var advice []string
	job.OnResult = func(file *compress.File, r bulk.Result) {
		if file.InTheWay {
			advice = []string{"Move the files that are in the way, or replace them with --overwrite."}
		}
		item := fileResult{file.Input, file.Output, r.Outcome, file.Size, file.OutputSize, file.Cached, file.InTheWay, errorText(r.Err)}
		switch {
		case r.Outcome == bulk.Skipped:
		case a.json:
			items = append(items, item)
		default:
			a.screen.result("%v", item)
		}
	}
	report, err := runJob(ctx, a, tree.Files, job)

	if before, after := tree.Sizes(); a.json {
		slices.SortFunc(items, func(x, y fileResult) int { return cmp.Compare(x.Input, y.Input) })
		_ = a.screen.json(struct { // Strings and numbers cannot fail.
			summary
			InputBytes  int64         `json:"input_bytes"`
			OutputBytes int64         `json:"output_bytes"`
			SavedBytes  int64         `json:"saved_bytes"`
			Items       []fileResult  `json:"items"`
			Ignored     []ignoredFile `json:"ignored"`
		}{summarize(report, job.Journal, f.dryRun, err), before, after, before - after, items, ignored})
	} else if a.printSummary(report, err); before > 0 && !f.dryRun {
		a.screen.result("Saved %s in all (%d%%): %s to %s.", size(before-after), (before-after)*100/before, size(before), size(after))
	}
	return withAdvice(err, report, f.jobFlags, advice...)
}

// listIgnored names on stderr the first few paths that were left out, or all of them.
func (a *app) listIgnored(tree *compress.Tree, all bool) []ignoredFile {
	const few = 5
	ignored := []ignoredFile{}
	for i, file := range tree.Ignored {
		ignored = append(ignored, ignoredFile(file))
		if all || i < few {
			a.screen.note("ignored %s: %s", file.Path, file.Reason)
		} else if i == few {
			a.screen.note("ignored %d more, which --dry-run lists", len(tree.Ignored)-few)
		}
	}
	return ignored
}

// size writes a number of bytes in decimal units.
func size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	n, units := float64(bytes)/1000, "kMGTPE"
	for ; n >= 999.95; n /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %cB", n, units[0])
}
