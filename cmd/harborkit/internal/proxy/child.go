package proxy

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Run runs cmd with the proxy's variables in place of the real ones, and passes on
// the signals that did not reach it too. It returns the exit code as a shell reports
// it, or an error if cmd could not be run.
func (p *Proxy) Run(cmd *exec.Cmd, signals <-chan os.Signal) (code int, err error) {
	variables := p.Variables()
	maps.Copy(variables, p.NoProxy())
	cmd.Env = cmd.Environ()
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value) // Of two with one name, os/exec keeps the later.
	}
	others := make(chan os.Signal, len(otherSignals))
	for _, sig := range otherSignals {
		signal.Notify(others, sig)
	}
	defer signal.Stop(others)
	witness := startWitness()
	defer witness.stop()

	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	// Signals are gathered for settleTime from the first, and then those that cmd missed are passed on.
	var received []os.Signal
	var settled <-chan time.Time
	for {
		select {
		case sig := <-signals:
			received = append(received, sig)
		case sig := <-others:
			received = append(received, sig)
		case <-settled:
			for _, sig := range witness.missedBy(cmd.Process, received) {
				_ = cmd.Process.Signal(sig) // It may have just ended.
			}
			received = nil
			settled = nil
		case err := <-ended:
			return exitCode(err)
		}
		if len(received) == 1 {
			settled = time.After(settleTime)
		}
	}
}

// settleTime lets a sender finish: some signal one process after another, and
// timeout(1) signals its child and then the whole group.
const settleTime = 20 * time.Millisecond

// NoProxy returns NO_PROXY and no_proxy with the proxy's address added, so that a
// program does not send its calls to the HTTP proxy of its environment.
func (p *Proxy) NoProxy() map[string]string {
	add := func(list string) string {
		host := p.addr.Addr().String() // Not every client understands a port here.
		// To curl, "*" is a wildcard only when it stands alone.
		if list == "*" || slices.Contains(strings.Split(list, ","), host) {
			return list
		}
		return strings.TrimPrefix(list+","+host, ",")
	}
	// Programs read one name and fall back on the other, so a new one must not hide the old.
	upper := os.Getenv("NO_PROXY")
	lower := os.Getenv("no_proxy")
	return map[string]string{"NO_PROXY": add(cmp.Or(upper, lower)), "no_proxy": add(cmp.Or(lower, upper))}
}

func exitCode(err error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
