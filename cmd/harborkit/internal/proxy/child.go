package proxy

import (
	"errors"
	"os/exec"
	"syscall"
	"time"
)

// settleTime lets a sender finish: some signal one process after another, and
// timeout(1) signals its child and then the whole group.
const settleTime = 20 * time.Millisecond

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
