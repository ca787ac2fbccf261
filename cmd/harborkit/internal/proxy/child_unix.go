//go:build unix

package proxy

import (
	"os"

	"golang.org/x/sys/unix"
)

// otherSignals are passed on, beside those that ask a program to stop.
var otherSignals = []os.Signal{unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

// fromTerminal reports whether sig is taken to be a key press, which the terminal
// has sent to the child too: it is a key's signal, and we are in the foreground.
func fromTerminal(sig os.Signal) bool {
	if sig != unix.SIGINT && sig != unix.SIGQUIT {
		return false
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close() //nolint:errcheck // Nothing was written.
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp()
}
