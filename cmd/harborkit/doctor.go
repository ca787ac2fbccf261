package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/cmd/harborkit/internal/doctor"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/store/file"
	"github.com/harborkit/harborkit/store/redis"
)

func newDoctorCommand(a *app) *cobra.Command {
	var path string
	var upload bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the services behave as harborkit assumes",
		Long: `Doctor makes one token exchange and a few GETs, and never a write. For each
assumption that those can test, it prints what is expected, what it saw, and what
follows if they differ. It exits with 1 on a mismatch. Its output holds no secret
and no value of a record, so it can be pasted into a bug report.

It tries the key even while that is cooling down after a rejection, and a success
ends the wait for all that use the same store. Each failure counts towards
LinkHarbor's lock on your IP address, so do not run it in a loop.

With --state it also checks the database, where it makes any missing tables and
writes a few bytes.`,
		Example: `  harborkit doctor
  harborkit doctor --path /demo/records
  harborkit doctor --upload --json`,
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, _ []string) error { return runDoctor(ctx, a, path, upload) }),
	}
	cmd.Flags().StringVar(&path, "path", "", "also read the listing at this `path`, and print the flags, the Routes and a Go struct that fit it")
	cmd.Flags().BoolVar(&upload, "upload", false, "also spend one FreeFileTools request on a tiny image")
	return cmd
}

func runDoctor(ctx context.Context, a *app, path string, upload bool) error {
	cfg, err := doctorConfig(a, path, upload)
	if err != nil {
		return err
	}
	out := struct {
		Version string `json:"version"`
		doctor.Report
		Error string `json:"error,omitzero"`
	}{Version: version()}
	err = a.call(ctx, func(ctx context.Context) (err error) {
		out.Report, err = doctor.Run(ctx, cfg)
		return err
	})
	out.Error = errorText(err)
	if a.json {
		err = errors.Join(err, a.screen.json(out))
	} else {
		a.screen.result("harborkit %s", out.Version)
		printReport(a.screen, out.Report, err == nil)
	}
	if n := out.Count(doctor.Mismatch); n > 0 && err == nil {
		return workError{fmt.Errorf("%d of %d checks found a mismatch", n, len(out.Checks))}
	}
	return err
}

// doctorConfig makes clients that report a failure at once, and send nothing twice.
func doctorConfig(a *app, path string, upload bool) (cfg doctor.Config, err error) {
	opts := []harborkit.Option{harborkit.WithMaxRetries(0), harborkit.WithSlowdownThreshold(0), harborkit.WithTimeout(15 * time.Second)}
	cfg.Path = path
	cfg.State, err = newState(a)
	if err != nil {
		return cfg, err
	}
	if !upload || path != "" || isSet("LH_KEY_ID") {
		cfg.LinkHarbor, err = connect(a, harborkit.NewLinkHarborFromEnv, opts...)
		if err != nil {
			return cfg, err
		}
	}
	if upload {
		uncached := func(opts ...harborkit.Option) (*freefiletools.Client, error) {
			return freefiletools.NewFromEnv(freefiletools.Config{}, opts...)
		}
		cfg.Files, err = connect(a, uncached, append(opts, harborkit.WithMaxWait(0), harborkit.WithReserve(0))...)
	}
	switch a.shared.(type) {
	case *file.Store, *redis.Store: // One in memory is shared with nobody.
		cfg.Store = a.shared
	}
	return cfg, err
}

func printReport(out *screen, r doctor.Report, finished bool) {
	for _, c := range r.Checks {
		out.result("%-9s %s", c.Result, c.Name)
		out.result("            expected: %s", c.Expected)
		out.result("            saw:      %s", c.Saw)
		if c.Consequence != "" {
			out.result("            effect:   %s", c.Consequence)
		}
	}
	if s := r.Settings; s != nil {
		out.result("To read it: %s", s.List)
		out.result("To sync it: %s", s.Sync)
		out.raw([]byte("\nIn Go:\n\n" + s.Go + "\n")) // It has tabs and line breaks, and no other control character.
	}
	counts := fmt.Sprintf("%d ok, %d mismatched, %d skipped", r.Count(doctor.OK), r.Count(doctor.Mismatch), r.Count(doctor.Skipped))
	if !finished {
		counts = "Stopped by an error, after " + counts
	}
	out.result("%s", counts)
}
