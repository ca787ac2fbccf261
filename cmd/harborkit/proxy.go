package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/cmd/harborkit/internal/proxy"
)

type proxyFlags struct {
	port                   uint16
	repeatable, background bool
}

func newProxyCommand(a *app) *cobra.Command {
	var f proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy [flags] [-- COMMAND [ARG...]]",
		Short: "Pace a program in any language, through a local address",
		Long: `Proxy serves each service whose key is in the environment on loopback, under
local credentials that are new at each start. It holds the real key, waits for
budget and retries, so a script needs only to take its address from LH_BASE_URL
or FFT_BASE_URL.

It runs COMMAND with the local variables in place of the real ones, passes
signals on, and ends with its exit code. With no COMMAND it prints the variables,
and serves until Ctrl-C.

A wait beyond --max-wait gets a 429, but time in line behind other
requests does not count towards it. A POST or a PATCH that may have been applied
is not sent again.`,
		Example: `  harborkit proxy -- node sync.js
  harborkit proxy --background -- python3 nightly.py
  harborkit proxy --port 8787    # then paste what it prints into another terminal`,
		RunE: action(func(ctx context.Context, args []string) error { return runProxy(ctx, a, f, args) }),
	}
	cmd.Flags().SetInterspersed(false) // The flags after COMMAND are its own.
	cmd.Flags().Uint16Var(&f.port, "port", 0, "the `port` to listen on (default: any that is free)")
	cmd.Flags().BoolVar(&f.repeatable, "repeatable", false, "declare that doing any POST or PATCH twice is harmless")
	cmd.Flags().BoolVar(&f.background, "background", false, "give way to other programs' calls, as a job does")
	return cmd
}

// A childStatus is the exit code of the proxy's command, which has given its own reasons.
type childStatus int //nolint:errname // It is no failure of ours.

func (s childStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func runProxy(ctx context.Context, a *app, f proxyFlags, args []string) error {
	cfg, err := proxyConfig(a, f)
	if err != nil {
		return err
	}
	server, err := proxy.Listen(f.port, cfg)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return proxyFor(ctx, a, server, args)
	}

	ctx, release := a.watchSignals(ctx)
	defer release()
	variables := server.Variables()
	if slices.ContainsFunc([]string{"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}, isSet) {
		maps.Copy(variables, server.NoProxy()) // Not otherwise, as they replace those of the shell that reads them.
	}
	printVariables(a, variables)
	a.screen.note("Serving at %s until Ctrl-C. Whoever has these variables can use your key.", server.URL())
	if err := server.Serve(ctx, a.stopping.Done()); err != nil {
		return workError{fmt.Errorf("requests were cut off: %w", err)}
	}
	return nil
}

// proxyFor serves for as long as a command runs.
func proxyFor(ctx context.Context, a *app, server *proxy.Server, args []string) error {
	signals, release := a.listen()
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, a.stopping.Done()) }()

	child := exec.CommandContext(ctx, args[0], args[1:]...)
	child.Stdin = a.stdin
	child.Stdout = a.stdout
	child.Stderr = a.stderr
	code, err := server.Run(child, signals)
	release() // If its own children still wait for responses, a signal now ends the wait.
	a.stop()
	failed := <-served
	if failed != nil {
		a.screen.note("warning: the proxy stopped early: %v", failed)
	}
	if code != 0 {
		return childStatus(code)
	}
	return err
}

func proxyConfig(a *app, f proxyFlags) (cfg proxy.Config, err error) {
	cfg = proxy.Config{Repeatable: f.repeatable, OnFailure: func(message string) { a.screen.note("harborkit proxy: %s", message) }}
	if f.background {
		cfg.Priority = harborkit.Background
	}
	if isSet("LH_KEY_ID") || isSet("LH_KEY_SECRET") { // Half a key is an error, so that a command never gets it.
		cfg.LinkHarbor, err = connect(a, harborkit.NewLinkHarborFromEnv)
	}
	if err == nil && isSet("FFT_API_KEY") {
		cfg.FreeFileTools, err = connectBesideLinkHarbor(a)
	}
	if err == nil && cfg.LinkHarbor == nil && cfg.FreeFileTools == nil {
		err = errors.New("no key is set: set LH_KEY_ID and LH_KEY_SECRET, or FFT_API_KEY")
	}
	return cfg, err
}
