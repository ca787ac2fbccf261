package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/plain"
)

// demoPath is where the fake has a collection to write to. It is no route of LinkHarbor's.
const demoPath = "/demo/records"

const fakeSigningKey = "fake-signing-key"

func newFakeCommand(a *app) *cobra.Command {
	var port, pageSize uint16
	cmd := &cobra.Command{
		Use:   "fake",
		Short: "Serve stand-ins for the services, to try every command with no account",
		Long: `Fake serves imitations of LinkHarbor, its ingest endpoint and FreeFileTools on
loopback, at their documented limits, and prints the variables that point the
other commands at them. It keeps everything in memory, until Ctrl-C.

So that there is something to write to, it has a collection of JSON objects at
` + demoPath + `. That route is an illustration, and not one of LinkHarbor's.
With --page-size it is paged in every style at once: by Link headers, and for
--cursor next_cursor:cursor, --page-param page and --offset-param offset.`,
		Example: `  harborkit fake    # then paste what it prints into another terminal
  harborkit fake > fake.env & sleep 1; . ./fake.env`,
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, _ []string) error { return runFake(ctx, a, port, int(pageSize)) }),
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the `port` to listen on (default: any that is free)")
	cmd.Flags().Uint16Var(&pageSize, "page-size", 0, "list "+demoPath+" in pages of this many `records` (default: one response)")
	return cmd
}

func runFake(ctx context.Context, a *app, port uint16, pageSize int) error {
	const noLog = -1
	harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{LogSize: noLog})
	cards := fake.NewIngest(fake.IngestConfig{SigningKey: fakeSigningKey, LogSize: noLog})
	files := fake.NewFreeFileTools(fake.FreeFileToolsConfig{LogSize: noLog})
	records := harbor.Collection(demoPath)
	records.Paginate(pageSize, fake.PageByLink|fake.PageByCursor|fake.PageByNumber|fake.PageByOffset)
	err := harbor.SeedPages(json.RawMessage(`{"id":1,"title":"A made-up page"}`), json.RawMessage(`{"id":2,"title":"Another"}`))
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: oneAddress(harbor, cards, files)}

	signals, release := a.listen()
	defer release()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	defer server.Close() //nolint:errcheck // Nothing is kept.

	url := "http://" + listener.Addr().String()
	printVariables(a, fakeVariables(url))
	a.screen.note("Serving the fakes at %s until Ctrl-C. The collection at %s is an illustration, not a real route.", url, demoPath)
	select {
	case err := <-failed:
		return workError{err}
	case <-signals:
	case <-ctx.Done():
	}
	var requests, rateLimited int
	for _, stats := range []fake.Stats{harbor.Stats(), cards.Stats(), files.Stats()} {
		requests += stats.Requests
		rateLimited += stats.RateLimited
	}
	a.screen.note("Requests: %d. 429s: %d. Token exchanges: %d. Records: %d.",
		requests, rateLimited, harbor.Stats().Exchanges, len(records.Records()))
	return nil
}

// oneAddress serves all three services, whose paths do not overlap.
func oneAddress(harbor, cards, files http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/v1/ingest/"):
			cards.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/api/"):
			files.ServeHTTP(w, r)
		default:
			harbor.ServeHTTP(w, r)
		}
	})
}

// fakeVariables point the commands at the fakes that url serves.
func fakeVariables(url string) map[string]string {
	return map[string]string{
		"LH_BASE_URL": url, "LH_KEY_ID": fake.KeyID, "LH_KEY_SECRET": fake.KeySecret,
		"LH_INGEST_URL": url + fake.IngestPath, "LH_INGEST_SECRET": fake.IngestSecret, "LH_INGEST_SIGNING_KEY": fakeSigningKey,
		"FFT_BASE_URL": url, "FFT_API_KEY": fake.APIKey,
	}
}

// printVariables uses the syntax of the system's usual shell.
func printVariables(a *app, variables map[string]string) {
	if a.json {
		_ = a.screen.json(variables) // Strings cannot fail.
		return
	}
	// In one write, so that a script never reads a key without the address that goes with it.
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		text = fmt.Appendln(text, assignment(name, variables[name]))
	}
	a.screen.raw(text)
}

var shellWord = regexp.MustCompile(`^[\w.,:/-]*$`)

// assignment sets a variable in the system's usual shell.
func assignment(name, value string) string {
	if runtime.GOOS == "windows" {
		return fmt.Sprintf("$env:%s = '%s'", name, strings.ReplaceAll(value, "'", "''"))
	}
	if !shellWord.MatchString(value) {
		value = plain.ShellQuote(value)
	}
	return "export " + name + "=" + value
}
