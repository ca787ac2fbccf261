//go:build unix

package proxy

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// otherSignals are passed on, beside those that ask a program to stop.
var otherSignals = []os.Signal{unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH}

// A witness tells a signal that was sent to the proxy alone from one that was sent to
// its whole process group, as Ctrl-C is. The signal itself does not say. The witness is
// an idle shell in that group, which reports the signals that reach it.
//
// So the child can stay in the group too, where the terminal, job control and the rest
// of a pipeline treat it as they would without the proxy.
type witness struct {
	shell   *exec.Cmd
	queries io.WriteCloser
	reports *bufio.Scanner

	unmatched map[os.Signal]int // reported, but not yet received by the proxy
	askedAt   time.Time
}

// witnessLoop prints an empty line at the start, and for each line that it reads. A
// trap interrupts read, which must not be taken for the end of the input.
const witnessLoop = `echo; while :; do trapped=; if read -r line; then echo; elif [ -z "$trapped" ]; then exit; fi; done`

// startWitness returns once the witness is listening. One that cannot start reports
// nothing, so that every signal is passed on.
func startWitness() *witness {
	var script strings.Builder
	for _, sig := range append([]os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP}, otherSignals...) {
		fmt.Fprintf(&script, "trap 'trapped=1; echo %d' %[1]d; ", sig)
	}
	w := &witness{shell: exec.Command("/bin/sh", "-c", script.String()+witnessLoop), unmatched: map[os.Signal]int{}}
	w.shell.Env = []string{} // It needs no key.
	queries, inErr := w.shell.StdinPipe()
	reports, outErr := w.shell.StdoutPipe()
	if inErr != nil || outErr != nil {
		return w
	}
	if err := w.shell.Start(); err != nil {
		return w
	}
	w.queries = queries
	w.reports = bufio.NewScanner(reports)
	w.readReports()
	return w
}

// missedBy returns those of the received signals that did not reach child, each once.
func (w *witness) missedBy(child *os.Process, received []os.Signal) (missed []os.Signal) {
	if time.Since(w.askedAt) > time.Second {
		clear(w.unmatched) // The proxy will never receive these: the system merged them with others.
	}
	w.askedAt = time.Now()
	if w.queries != nil {
		fmt.Fprintln(w.queries) // If it has died, there is nothing to read.
		w.readReports()
	}
	group, _ := unix.Getpgid(child.Pid) // It may have left ours, or ended.
	ours, _ := unix.Getpgid(0)
	for _, sig := range received {
		reachedChild := w.unmatched[sig] > 0 && group == ours
		if !reachedChild && !slices.Contains(missed, sig) {
			missed = append(missed, sig)
		}
	}
	for _, sig := range received {
		w.unmatched[sig] = max(0, w.unmatched[sig]-1)
	}
	return missed
}

// readReports reads the numbers of signals up to an empty line.
func (w *witness) readReports() {
	for w.reports.Scan() && w.reports.Text() != "" {
		number, _ := strconv.Atoi(w.reports.Text()) // The traps print nothing else.
		w.unmatched[unix.Signal(number)]++
	}
}

func (w *witness) stop() {
	if w.queries != nil {
		_ = w.queries.Close() // That ends its loop.
		_ = w.shell.Wait()
	}
}
