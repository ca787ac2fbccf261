package main

import (
	"context"
	"errors"
	"fmt"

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

func newCompressCommand(a *app) *cobra.Command {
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
input is copied instead. The output of a deleted input is kept, and reported.`,
		Example: `  harborkit compress photos --out small --dry-run
  harborkit compress photos --out small
  harborkit compress photos --out small --keep-times --exclude raw --exclude '*.gif'
  harborkit compress logo.png banner.jpg --out web --quality 60`,
		Args: operands("PATH..."),
		RunE: action(func(ctx context.Context, paths []string) error { return runCompress(ctx, a, paths, f) }),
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

func runCompress(ctx context.Context, a *app, paths []string, f compressFlags) error {
	if f.Quality < 1 || f.Quality > 100 {
		return fmt.Errorf("--quality is %d; it must be from 1 to 100", f.Quality)
	}
	client, err := connect(a, newFreeFileTools)
	if err != nil {
		return err
	}
	paths, err = expandWildcards(paths)
	if err != nil {
		return err
	}
	tree, err := compress.Find(paths, f.out, f.exclude...)
	if err != nil {
		return err
	}
	ignored := listIgnored(a.screen, tree, f.dryRun)
	if len(tree.Files) == 0 {
		if !a.json {
			listOrphans(a.screen, tree)
		}
		return errors.Join(append([]error{errors.New("no images were found")}, tree.Unreadable...)...)
	}

	f.Restart = f.restart
	f.RetryRefused = f.RetryRefused || f.restart
	job := tree.Job(client, f.Options)
	job.Workers = f.workers
	job.DryRun = f.dryRun
	items := []fileResult{}
	job.OnResult = func(file *compress.File, r bulk.Result) {
		switch {
		case r.Outcome == bulk.Skipped:
		case a.json:
			items = append(items, newFileResult(file, r))
		default:
			a.screen.result("%v", newFileResult(file, r))
		}
	}
	report, err := runJob(ctx, a, tree.Files, job)
	advice := adviseOnFiles(tree.Files)
	if errors.Is(err, bulk.ErrFatal) {
		err = workError{err} // Even if it came before any file was done.
		advice = append(advice, "Once the output folder has room and can be written to, a rerun resumes the job.")
	}
	var unreadErr error
	if !f.dryRun { // A dry run has already listed what it cannot read.
		unreadErr = unreadable(tree)
		_ = tree.RecordSource() // Without the record, a file can at worst be in the way later.
	}

	if a.json {
		printCompressJSON(a.screen, tree, summarize(report, job.Journal, f.dryRun, errors.Join(err, unreadErr)), items, ignored)
	} else {
		listOrphans(a.screen, tree)
		printSummary(a.screen, report, err)
		if !f.dryRun {
			printSavings(a.screen, tree)
		}
	}
	return errors.Join(withAdvice(err, report, f.jobFlags, advice...), unreadErr)
}
