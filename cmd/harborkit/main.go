// Harborkit calls LinkHarbor and FreeFileTools from a shell, within their rate
// limits, and runs long jobs that resume after a crash.
//
// Usage:
//
//	harborkit doctor                    check a key, and what harborkit assumes
//	harborkit pages                     list LinkHarbor's pages
//	harborkit api METHOD PATH           make one call to any route
//	harborkit limits                    show what is left of each budget
//	harborkit ingest                    send an event or a card
//	harborkit run FILE                  make the calls in a file
//	harborkit sync FILE                 merge a spreadsheet into a collection
//	harborkit undo FILE                 reverse a file's last sync
//	harborkit history FILE [ID]         list a file's syncs, or show one
//	harborkit list PATH                 print a collection, or save it as a workbook
//	harborkit compress PATH... --out D  compress images
//	harborkit proxy -- COMMAND          pace a program in any language
//	harborkit fake                      serve stand-ins, to try the rest with no account
//
// See "harborkit help" and docs/command.md. The jobs are those of the packages
// bulk/calls, bulk/sheet and bulk/compress.
//
// # Output
//
// Progress is a bar on a terminal. Elsewhere it is a line every 30 s while items end,
// and one when a long wait begins. A wait for the service that keeps being renewed
// gets another every 5 minutes. Control characters from a server or a file are escaped,
// except by api --raw. A job goes on if its reader leaves, as head does.
//
// api prints only the error if a body is over the limit (32 MiB, or 1 MiB for a
// refusal), or if a 2xx is cut off. It prints a 2xx that is an HTML page, but exits
// with 1 unless the call is a GET. When a write fails after a 5xx or a lost response,
// the error says that the earlier attempt may have been applied.
//
// A job's JSON has total, left, a count for each outcome (done, skipped, planned,
// failed, blocked, unknown, partial, edited), journal, any error, and items, which
// lists all that were not skipped. A dry run adds requests and wait_seconds. sync and
// undo add conflict, creates, updates, deletes, unchanged, kept, keyless, uncleared, hidden,
// duplicates, digest, and differences, which lists what stays as the server has it.
// history gives a list of syncs with the fields of bulk.PastSync, or for an id a list of items.
// compress adds ignored, any orphans, and input_bytes, output_bytes and saved_bytes, which cover earlier runs too.
//
// doctor's JSON has version, checks, any error, and with --path the settings: list,
// sync and routes. A check has name, result (ok, mismatch or skipped), expected, saw,
// and after a mismatch its consequence.
//
// A job that reaches its end exits with 3 if an outage caused all of its failures
// and left none unknown. compress exits with 1 while a folder cannot be read, until
// it is excluded.
//
// # Files
//
// With no cache directory, or a store that is down, a command warns and paces itself
// alone. The cache has the folders store and results. An empty file is refused at
// run's default journal path, but is a new journal if --journal names it. --restart
// forgets nothing until the key has been accepted. A sync's dry run takes no lock.
// The password in a store's or a state's URL is never printed.
//
// --state is for run, sync, undo, history, list --out and doctor. The other commands
// ignore it, so compress keeps its progress beside its outputs. Unlike a store, a state
// that is down stops the command, with exit code 3.
//
// # Proxy
//
// A request's headers may take 32 KiB and 10 s, and a body 2 minutes in either
// direction. An idle connection is closed after 2 minutes, and past 4,096
// connections further ones wait. One response at a time may pass the 256 MiB, so that
// those which wait cannot block each other. If-Match gets back the service's own form of
// the last 50,000 ETags that the proxy weakened.
//
// The proxy passes on SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM and
// SIGWINCH after 20 ms, in which repeats count as one. An idle /bin/sh in its process
// group tells it which of them its command got too. Without /bin/sh those arrive twice.
//
// # Windows
//
// compress expands * and ? in its paths, in any case, leaving out hidden files. No
// Windows build has been run: that and a closed pipe's errors are tested on Linux
// with the Windows rules switched on.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	// A reader that leaves, as head does, must not kill a job with calls in flight.
	// The signal is caught and not ignored, which the proxy's command would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, listen: listenForSignals}
	os.Exit(a.execute(context.Background(), os.Args[1:]))
}

func listenForSignals() (<-chan os.Signal, func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup it must stay ignored.
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals, func() { signal.Stop(signals) }
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "harborkit",
		Short: "Call LinkHarbor and FreeFileTools within their rate limits",
		Long: `Harborkit calls LinkHarbor and FreeFileTools within their rate limits, and runs
long jobs that resume after a crash. It is unofficial.

Environment:
  LH_KEY_ID, LH_KEY_SECRET          for every command that calls LinkHarbor, but ingest
  LH_INGEST_URL, LH_INGEST_SECRET   for ingest; LH_INGEST_SIGNING_KEY is optional
  FFT_API_KEY                       for compress, limits, proxy and doctor --upload
  LH_BASE_URL, FFT_BASE_URL         other addresses for the services
  HARBORKIT_STORE                   the default of --store
  HARBORKIT_STATE                   the default of --state
  HARBORKIT_CACHE_DIR               replaces harborkit's folder in the user's cache

Exit codes:
  0    success
  1    a call or some items failed
  2    bad usage, input or credentials
  3    try again later
  130  interrupted`,
		Example: `  harborkit fake    # in one terminal; paste what it prints into another
  harborkit doctor
  harborkit pages
  harborkit run calls.jsonl
  harborkit compress photos --out small`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON value")
	flags.BoolVar(&a.verbose, "verbose", false, "log each attempt and wait on standard error")
	flags.StringVar(&a.store, "store", "", "`where` runs share budget and token: a folder, a redis:// URL or none (default: in the cache)")
	flags.StringVar(&a.state, "state", "", "keep journals, bases and histories in the database at this postgres:// `URL`, or none (default: in files)")
	registerPacing(a, root)
	root.AddCommand(
		newDoctorCommand(a),
		newPagesCommand(a),
		newAPICommand(a),
		newLimitsCommand(a),
		newIngestCommand(a),
		newRunCommand(a),
		newSyncCommand(a),
		newUndoCommand(a),
		newHistoryCommand(a),
		newListCommand(a),
		newCompressCommand(a),
		newProxyCommand(a),
		newFakeCommand(a),
	)

	// Cobra checks the arguments only of a command that can run.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It has just been added.
	completion.RunE = func(*cobra.Command, []string) error { return errors.New("SHELL is missing") }
	return root
}

// version is the module's, which the Go toolchain records in the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// action adapts f to cobra, and marks its errors as not being about the command line's syntax.
func action(f func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := f(cmd.Context(), args); err != nil {
			return actionError{err}
		}
		return nil
	}
}

// operands requires the named arguments, of which one that ends in "..." may repeat.
func operands(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		repeats := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !repeats:
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
