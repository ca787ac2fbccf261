package proxy

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Run runs cmd with the proxy's variables in place of the real ones, and passes
// signals on to it. It returns the exit code as a shell reports it, or an error
// if cmd could not be run.
func (p *Proxy) Run(cmd *exec.Cmd, signals <-chan os.Signal) (code int, err error) {
	cmd.Env = cmd.Environ()
	for name, value := range p.Variables() {
		cmd.Env = append(cmd.Env, name+"="+value) // Of two with one name, os/exec keeps the later.
	}
	others := make(chan os.Signal, len(otherSignals))
	for _, sig := range otherSignals {
		signal.Notify(others, sig)
	}
	defer signal.Stop(others)

	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		var sig os.Signal
		select {
		case sig = <-signals:
		case sig = <-others:
		case err := <-ended:
			return exitCode(err)
		}
		if !fromTerminal(sig) { // A second Ctrl-C often means "stop at once".
			_ = cmd.Process.Signal(sig) // It may have just ended.
		}
	}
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
