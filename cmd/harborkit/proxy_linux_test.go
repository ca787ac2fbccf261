//go:build realtime

package main

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestACtrlCAtTheTerminalReachesTheProxysCommandOnce(t *testing.T) {
	s := newShell(t, 0)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.must(err)
	defer keyboard.Close() //nolint:errcheck // Nothing is buffered.
	s.must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	s.must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.must(err)
	defer terminal.Close() //nolint:errcheck // Likewise.

	// Two signals that come together may count as one, so there are several presses.
	const presses = 10
	s.write("count.mjs", `
let count = 0;
process.on("SIGINT", () => { count++; setTimeout(() => console.log(count), 100); });
process.stdin.resume();
console.log("ready");`)
	cmd := s.command("exec harborkit proxy node count.mjs")
	cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true
	next := s.start(cmd)
	next()
	for press := 1; press <= presses; press++ {
		fmt.Fprint(keyboard, "\x03")
		if got := next(); got != fmt.Sprint(press) {
			t.Fatalf("after %d presses it counted %s", press, got)
		}
	}
	fmt.Fprint(keyboard, "\x04")
	s.ends(cmd, exitOK)
}
