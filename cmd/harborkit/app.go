package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/callctx"
)

// An app is one run of the command: its streams, its global flags, and how it is stopped.
// Each subcommand has a file, with a function that builds it and one that runs it.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	listen         func() (signals <-chan os.Signal, release func())
	options        []harborkit.Option // for every client, after the command's own

	// The flags that all commands have.
	json    bool
	verbose bool
	store   string
	state   string
	pacing  []harborkit.Option

	stopping context.Context // ends at the first Ctrl-C
	stop     context.CancelFunc

	screen  *screen
	meter   *meter
	shared  harborkit.Store
	cleanup []func()
}

// execute runs the command line, and returns the exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	a.screen = &screen{stdout: a.stdout, stderr: a.stderr}
	a.meter = &meter{screen: a.screen}
	a.stopping, a.stop = context.WithCancel(context.Background())
	defer a.stop()
	root := newRootCommand(a)
	root.SetArgs(append([]string{}, args...)) // Nil would stand for os.Args.
	cmd, err := root.ExecuteContextC(ctx)
	for _, f := range a.cleanup {
		f()
	}
	if status, ok := errors.AsType[childStatus](err); ok {
		return int(status)
	}
	return a.exit(cmd, err)
}

// exit prints err, and returns the exit code.
func (a *app) exit(cmd *cobra.Command, err error) int {
	if lost := a.screen.stdoutError(); lost != nil {
		err = errors.Join(err, actionError{workError{lost}})
	}
	if err == nil {
		return exitOK
	}
	prefix := "harborkit: "
	for line := range strings.Lines(errorText(err)) {
		line = strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")
		a.screen.note("%s%s", prefix, withoutPasswords(line))
		prefix = ""
	}
	if !errors.As(err, new(actionError)) {
		a.screen.note("See '%s --help'.", cmd.CommandPath())
	}
	return exitCode(err)
}

// open opens a file, or standard input if its name is "-".
func (a *app) open(file string) (io.ReadCloser, error) {
	if file == "-" {
		return io.NopCloser(a.stdin), nil
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, not a file", file)
	}
	return os.Open(file)
}

// call runs work that is not a job, such as one call or a listing. It reports long
// waits, and the first Ctrl-C ends a wait but lets a request in flight finish.
func (a *app) call(ctx context.Context, work func(context.Context) error) error {
	ctx, release := a.watchSignals(ctx)
	defer release()
	hide := a.meter.show(0)
	defer hide()
	ctx, done := callctx.WithStop(ctx, a.stopping, func() bool { return false })
	defer done()

	ctx = callctx.WithHooks(ctx, callctx.Hooks{Wait: func(w callctx.Wait) {
		a.meter.update(bulk.Progress{WaitReason: harborkit.WaitReason(w.Reason), WaitUntil: time.Now().Add(w.Duration)})
	}})
	if err := work(ctx); err != nil {
		return workError{err}
	}
	return nil
}

// supervise runs a job whose Stop is a.stopping and whose progress goes to a.meter.
func (a *app) supervise(ctx context.Context, total int, run func(context.Context) (bulk.Report, error)) (bulk.Report, error) {
	ctx, release := a.watchSignals(ctx)
	defer release()
	hide := a.meter.show(total)
	defer hide()

	report, err := run(ctx)
	if err == nil || report.Ended() == 0 && errors.As(err, new(*fs.PathError)) {
		return report, err // A journal that cannot be opened is the user's to fix.
	}
	return report, workError{err}
}

// watchSignals ends a.stopping at the first signal, and cancels the context that it
// returns at the second. A third, or one after release, kills the process.
func (a *app) watchSignals(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals, stopListening := a.listen()
	var running sync.WaitGroup
	running.Go(func() {
		defer stopListening()
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case sig := <-signals:
				if a.stopping.Err() == nil {
					a.stop()
					a.screen.note("Stopping once the calls in flight have finished. Ctrl-C again cuts them off.")
				} else if sig != syscall.SIGHUP { // A terminal that closes can send two.
					cancel()
				}
			}
		}
	})
	return ctx, func() {
		cancel()
		running.Wait()
	}
}

func (a *app) warnOfStore(_ context.Context, event harborkit.Event) {
	e, isOfStore := event.(harborkit.StoreEvent)
	switch {
	case isOfStore && e.Err != nil:
		a.screen.note("warning: the store has failed, so this run paces itself alone for now: %v", e.Err)
	case isOfStore:
		a.screen.note("The store works again.")
	}
}
