//go:build realtime

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal makes a new pseudo-terminal the standard input of cmd, and returns its keyboard.
func (s shell) onTerminal(cmd *exec.Cmd) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.must(err)
	s.must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	s.must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.must(err)
	s.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	cmd.Stdin = terminal
	cmd.SysProcAttr.Setctty = true
	return keyboard
}

func TestTheProxysCommandGetsEachSignalOnceAtATerminal(t *testing.T) {
	s := newShell(t, 0)
	s.write("count.mjs", countSignals)
	cmd := s.command("exec harborkit proxy node count.mjs")
	keyboard := s.onTerminal(cmd)
	next := s.start(cmd)
	next()
	l := listener{s, cmd.Process.Pid, keyboard, next}
	l.reads()
	for key, name := range map[string]string{"\x03": "SIGINT", "\x1c": "SIGQUIT"} {
		for range 5 {
			fmt.Fprint(keyboard, key)
			l.getsOnce(name, "from the keyboard")
		}
	}
	l.checkKills()
	fmt.Fprint(keyboard, "\x04")
	s.ends(cmd, exitOK)
}

func TestCtrlZAndFgWorkThroughTheProxy(t *testing.T) {
	s := newShell(t, 0)
	s.write("count.mjs", countSignals+"console.log(process.ppid);")
	cmd := s.command("set +e -m; harborkit proxy node count.mjs; echo suspended; fg >/dev/null")
	keyboard := s.onTerminal(cmd)
	next := s.start(cmd)
	next()
	proxy, err := strconv.Atoi(next())
	s.must(err)
	fmt.Fprint(keyboard, "\x1a")
	for line := next(); line != "suspended"; line = next() {
		if line == "" {
			t.Fatal("the shell did not get the terminal back")
		}
	}
	l := listener{s, proxy, keyboard, next}
	l.reads()
	fmt.Fprint(keyboard, "\x03")
	l.getsOnce("SIGINT", "after fg")
	fmt.Fprint(keyboard, "\x04")
	s.ends(cmd, exitOK)
}
