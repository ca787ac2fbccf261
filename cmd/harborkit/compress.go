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
	out     string
	exclude []string
}

func (a *app) compressCommand() *cobra.Command {
	var f compressFlags
	cmd := &cobra.Command{
		Use:   "compress PATH... --out DIR",
		Short: "Compress images with FreeFileTools, resuming where the last run ended",
		Long: `Compress sends the images in each PATH, a file or a folder, through FreeFileTools,
and writes the results in DIR. It repeats there the tree under the deepest folder
that holds all the paths. Hidden files, those not named as images, and well-known
thumbnail and recycle folders such as @eaDir are ignored.

A free key allows 50 requests an hour, so a large job waits. Run the same command
again to resume it, or to do only what is new or changed. Results are cached.

An input is never overwritten. If a result is no smaller than its input, the
input is copied instead.`,
		Example: `  harborkit compress photos --out small --dry-run
  harborkit compress photos --out small
  harborkit compress photos --out small --keep-times --exclude raw --exclude '*.gif'
  harborkit compress logo.png banner.jpg --out web --quality 60`,
		Args: operands("PATH..."),
		RunE: action(func(ctx context.Context, paths []string) error { return a.compress(ctx, paths, f) }),
	}
	f.register(cmd)
	cmd.Flags().StringVarP(&f.out, "out", "o", "", "the `folder` for the results (required)")
	cmd.Flags().IntVar(&f.Quality, "quality", 80, "from 1 to 100")
	cmd.Flags().BoolVar(&f.Overwrite, "overwrite", false, "replace files in DIR that were not made from the same input")
	cmd.Flags().BoolVar(&f.KeepTimes, "keep-times", false, "give each output its input's modification time")
	cmd.Flags().BoolVar(&f.RetryRefused, "retry-refused", false, "upload again the files that the service has refused")
	cmd.Flags().StringArrayVar(&f.exclude, "exclude", nil, "leave out files and folders that match this `pattern`, such as raw or '*.gif' (may be repeated)")
	_ = errors.Join(cmd.MarkFlagRequired("out"), cmd.MarkFlagDirname("out")) // The flag exists.
	return cmd
}

func (a *app) compress(ctx context.Context, paths []string, f compressFlags) error {
	if f.Quality < 1 || f.Quality > 100 {
		return fmt.Errorf("--quality is %d; it must be from 1 to 100", f.Quality)
	}
	client, err := connect(a, newFreeFileTools)
	if err != nil {
		return err
	}
	if paths, err = expandWildcards(paths); err != nil {
		return err
	}
	tree, err := compress.Find(paths, f.out, f.exclude...)
	if err != nil {
		return err
	}
	ignored := a.listIgnored(tree, f.dryRun)
	if len(tree.Files) == 0 {
		return errors.Join(append([]error{errors.New("no images were found")}, tree.Unreadable...)...)
	}

	f.RetryRefused = f.RetryRefused || f.restart
	job := tree.Job(client, f.Options)
	job.Workers, job.DryRun, job.Restart = f.workers, f.dryRun, f.restart
	items := []fileResult{}
	job.OnResult = func(file *compress.File, r bulk.Result) {
		item := fileResult{file.Input, file.Output, r.Outcome, file.Size, file.OutputSize, file.Cached, file.Holds, file.InTheWay, file.Refused, file.NotImage, errorText(r.Err)}
		switch {
		case r.Outcome == bulk.Skipped:
		case a.json:
			items = append(items, item)
		default:
			a.screen.result("%v", item)
		}
	}
	report, err := runJob(ctx, a, tree.Files, job)
	advice := adviseOnFiles(tree.Files)
	if errors.Is(err, bulk.ErrFatal) {
		err = workError{err} // Even if it came before any file was done.
		advice = append(advice, "Once the output folder has room and can be written to, a rerun resumes the job.")
	}
	var unread error
	if !f.dryRun { // That has listed them.
		unread = unreadable(tree)
	}

	if before, after := tree.Sizes(); a.json {
		slices.SortFunc(items, func(x, y fileResult) int { return cmp.Compare(x.Input, y.Input) })
		_ = a.screen.json(struct { // Strings and numbers cannot fail.
			summary
			InputBytes  int64         `json:"input_bytes"`
			OutputBytes int64         `json:"output_bytes"`
			SavedBytes  int64         `json:"saved_bytes"`
			Items       []fileResult  `json:"items"`
			Ignored     []ignoredFile `json:"ignored"`
		}{summarize(report, job.Journal, f.dryRun, errors.Join(err, unread)), before, after, before - after, items, ignored})
	} else if a.printSummary(report, err); before > 0 && !f.dryRun {
		a.screen.result("Saved %s in all (%d%%): %s to %s.", size(before-after), (before-after)*100/before, size(before), size(after))
	}
	return errors.Join(withAdvice(err, report, f.jobFlags, advice...), unread)
}
