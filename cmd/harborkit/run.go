package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/calls"
)

type runFlags struct {
	jobFlags
	repeatable, rerunUnknown, adopt bool
	journal, responses              string
	arrived                         []int
}

func newRunCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Make the LinkHarbor calls in a file, resuming where the last run ended",
		Long: `Run makes the LinkHarbor calls in FILE, which is JSON Lines, or one JSON array, of

  {"method": "POST", "path": "/demo/records", "body": {"title": "Shop"}, "id": "shop"}

The body and the id are optional. All of the file is checked before the first
request. Calls to one path keep their order.

A journal beside the file records progress: run the same command again to resume,
or to retry what failed. A finished call is not sent again, unless it is a PUT, PATCH
or DELETE and a call that has since left the file wrote to its path after it.

A POST or a PATCH that may have been applied is reported as unknown, and is not sent
again: look for it on the server, and then use --arrived or --rerun-unknown.

FILE may be - for standard input, with --journal.`,
		Example: `  harborkit run calls.jsonl --dry-run
  harborkit run calls.jsonl --responses responses.jsonl
  harborkit run calls.jsonl --arrived 3,17 --rerun-unknown
  harborkit run calls.jsonl --json | jq '.items[] | select(.error)'`,
		Args: operands("FILE"),
		RunE: action(func(ctx context.Context, args []string) error { return runCalls(ctx, a, args[0], f) }),
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&f.repeatable, "repeatable", false, "declare that doing a POST or PATCH twice is harmless")
	cmd.Flags().IntSliceVar(&f.arrived, "arrived", nil, "record the unknown calls on these `lines`, such as 3,17, as done without sending them")
	cmd.Flags().BoolVar(&f.rerunUnknown, "rerun-unknown", false, "send the unknown calls again, at the risk of doubling them")
	cmd.Flags().StringVar(&f.responses, "responses", "", "add each call's response to this JSON Lines `file`")
	cmd.Flags().StringVar(&f.journal, "journal", "", "keep progress in this `file` (default: beside FILE), or under this name in the --state")
	cmd.Flags().BoolVar(&f.adopt, "adopt", false, "resume with a new key of the same workspace")
	cmd.MarkFlagsMutuallyExclusive("adopt", "restart")
	cmd.MarkFlagsMutuallyExclusive("arrived", "restart")
	return cmd
}

type callResult struct {
	Line    int          `json:"line"`
	ID      string       `json:"id,omitzero"`
	Method  string       `json:"method"`
	Path    string       `json:"path"`
	Outcome bulk.Outcome `json:"outcome"`
	Error   string       `json:"error,omitzero"`
}

func newCallResult(c calls.Call, r bulk.Result) callResult {
	reason := cmp.Or(callReasons[r.Outcome], errorText(r.Err))
	return callResult{Line: c.Line, ID: c.ID, Method: c.Method, Path: c.Path, Outcome: r.Outcome, Error: reason}
}

func (r callResult) String() string {
	s := fmt.Sprintf("%s line %d", r.Outcome, r.Line)
	if r.ID != "" {
		s += fmt.Sprintf(" (id %s)", r.ID)
	}
	call := r.Method + " " + r.Path
	if !strings.Contains(r.Error, call) {
		s += ": " + call
	}
	if r.Error != "" {
		s += ": " + r.Error
	}
	return s
}

// callReasons replace the library's errors, which speak of groups and of Go options.
var callReasons = map[bulk.Outcome]string{
	bulk.Blocked: "not sent, as an earlier call to its path is not done",
	bulk.Partial: "applied, but its response was cut off or too large",
}

func runCalls(ctx context.Context, a *app, file string, f runFlags) error {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	list, err := readCalls(a, file, client.BaseURL())
	if err != nil {
		return err
	}
	state, err := openState(ctx, a, "--journal", f.journal)
	if err != nil {
		return err
	}
	if state != nil && !f.restart {
		if err := checkForWorkInFile(ctx, state, f.journal, file, client.BaseURL(), list); err != nil {
			return err
		}
	}
	if f.journal == "" {
		f.journal, err = defaultJournal(file, client.BaseURL(), list, f.restart)
		if err != nil {
			return err
		}
	}
	log, err := openResponses(file, f)
	if err != nil {
		return err
	}

	job, err := calls.Job(client, list, calls.Options{Repeatable: f.repeatable, Responses: log, Arrived: f.arrived})
	if err != nil {
		return errors.Join(err, log.Close())
	}
	job.State = state
	job.Journal = f.journal
	job.RerunUnknown = f.rerunUnknown
	job.Adopt = f.adopt
	job.Workers = f.workers
	job.DryRun = f.dryRun
	job.Restart = f.restart
	items := []callResult{}
	job.OnResult = func(c calls.Call, r bulk.Result) {
		switch {
		case r.Outcome == bulk.Skipped:
		case a.json:
			items = append(items, newCallResult(c, r))
		case r.Outcome != bulk.Done:
			a.screen.result("%v", newCallResult(c, r))
		}
	}
	report, err := runJob(ctx, a, list, job)
	logErr := log.Close()
	if logErr != nil {
		err = workError{logErr}
	}

	if a.json {
		printRunJSON(a.screen, summarize(report, f.journal, f.dryRun, err), items)
	} else {
		printSummary(a.screen, report, err)
	}
	return withAdvice(err, report, f.jobFlags, adviseOnCalls(report, err)...)
}

func printRunJSON(out *screen, s summary, items []callResult) {
	slices.SortStableFunc(items, func(x, y callResult) int { return cmp.Compare(x.Line, y.Line) })
	_ = out.json(struct { // Strings and numbers cannot fail.
		summary
		Items []callResult `json:"items"`
	}{s, items})
}

func adviseOnCalls(r bulk.Report, err error) (advice []string) {
	if r.Ended() == 0 && errors.As(err, new(*fs.PathError)) {
		advice = append(advice, "To keep the journal elsewhere, name a file with --journal.")
	}
	if errors.Is(err, bulk.ErrJournalMismatch) {
		advice = append(advice, "If this key replaces another of the same workspace, resume with --adopt.",
			"For another workspace, name a new one with --journal, or forget that work with --restart.")
	}
	if errors.Is(err, bulk.ErrJournalInFile) {
		advice = append(advice, "To use the file, add --state none.")
	}
	if r.Unknown > 0 {
		advice = append(advice, "Look on the server for each unknown call. Name the lines of those that arrived with --arrived, and send the rest with --rerun-unknown.")
	}
	if r.Partial > 0 {
		advice = append(advice, "A partial call has taken effect, and is not sent again. To stop it being reported, name its line with --arrived.")
	}
	if r.Edited > 0 {
		advice = append(advice, "An edited call was done in its earlier form. To send it anyway, give it a new id.")
	}
	return advice
}

func readCalls(a *app, file, baseURL string) ([]calls.Call, error) {
	r, err := a.open(file)
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	list, err := calls.Read(r, baseURL)
	switch {
	case err != nil:
		return nil, fmt.Errorf("nothing was sent, as %s cannot be used:\n%w", inputName(file), err)
	case len(list) == 0:
		a.screen.note("warning: %s holds no calls", inputName(file))
	}
	return list, nil
}

// openResponses returns nil if no responses are to be saved.
func openResponses(file string, f runFlags) (*calls.Log, error) {
	if f.responses == "" || f.dryRun {
		return nil, nil
	}
	target, _ := os.Stat(f.responses)
	for _, precious := range []string{file, f.journal} {
		info, _ := os.Stat(precious)
		if os.SameFile(info, target) || filepath.Clean(precious) == filepath.Clean(f.responses) {
			return nil, fmt.Errorf("--responses would write into %s: name another file", precious)
		}
	}
	if f.responses == "-" {
		return nil, errors.New("--responses takes the path of a file")
	}
	return calls.OpenLog(f.responses)
}
