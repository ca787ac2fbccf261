//go:build realtime && unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/jpeg"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

const (
	kills   = 25
	workers = 4
)

// TestMain lets the test binary stand in for the command, as a process to kill.
func TestMain(m *testing.M) {
	if os.Getenv("HARBORKIT_TEST_MAIN") != "" {
		main()
	}
	m.Run()
}

// A killer serves the fakes on loopback, and runs the command as a process.
type killer struct {
	*rig
	random  *rand.Rand
	arrived chan struct{} // a request, other than for a token
	serving sync.RWMutex  // A request holds it for reading.
	slow    atomic.Bool   // Each request takes 200 ms longer.
}

func newKiller(t *testing.T) *killer {
	k := &killer{rig: newRig(t), random: rand.New(rand.NewPCG(1, 2)), arrived: make(chan struct{}, 1<<16)}
	// The limits are raised so that the test does not wait for a window.
	k.harbor = fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: 100_000})
	k.files = fake.NewFreeFileTools(fake.FreeFileToolsConfig{Limit: 100_000})
	fakes := k.handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k.serving.RLock()
		defer k.serving.RUnlock()
		if r.URL.Path != "/v1/token" {
			k.arrived <- struct{}{}
		}
		if k.slow.Load() {
			time.Sleep(200 * time.Millisecond)
		}
		time.Sleep(rand.N(10 * time.Millisecond))
		fakes.ServeHTTP(w, r)
		time.Sleep(rand.N(10 * time.Millisecond))
	}))
	t.Cleanup(server.Close)
	setEnvironment(t, server.URL)
	return k
}

func (k *killer) command(line string) *exec.Cmd {
	self, err := os.Executable()
	k.must(err)
	cmd := exec.CommandContext(k.Context(), self, strings.Fields(line)...)
	cmd.Env = append(os.Environ(), "HARBORKIT_TEST_MAIN=1")
	return cmd
}

// kill starts the command and kills it, a random time after some of its requests
// have arrived. For none, that is about when it opens its journal.
func (k *killer) kill(line string, requests int) {
	k.Helper()
	for len(k.arrived) > 0 {
		<-k.arrived
	}
	cmd := k.command(line)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	k.must(cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for range requests {
		select {
		case <-k.arrived:
		case err := <-ended:
			k.Fatalf("it ended before the kill: %v\n%s", err, &stderr)
		}
	}
	time.Sleep(time.Duration(k.random.Int64N(int64(30 * time.Millisecond))))
	k.must(cmd.Process.Kill())
	if err := <-ended; cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		k.Fatalf("it ended before the kill: %v\n%s", err, &stderr)
	}
	k.drain()
}

// drain returns once the requests that have been sent so far are served.
func (k *killer) drain() {
	time.Sleep(20 * time.Millisecond) // for those that are still in a socket
	k.serving.Lock()
	defer k.serving.Unlock()
}

// unknownLines runs a command with --json, and returns the lines that it reports as unknown.
func (k *killer) unknownLines(code int, line string) map[int]bool {
	k.Helper()
	unknown := map[int]bool{}
	for _, item := range decode[struct{ Items []callResult }](k.T, k.run(code, line+" --json").stdout).Items {
		if item.Outcome == bulk.Unknown {
			unknown[item.Line] = true
		} else if item.Error != "" {
			k.Errorf("%v", item)
		}
	}
	return unknown
}

func TestKillingRunLosesAndDoublesNothing(t *testing.T) {
	const total, paths = 800, 8 // Several paths, since the calls to one go singly.
	k := newKiller(t)
	var collections []*fake.Collection
	for i := range paths {
		collections = append(collections, k.harbor.Collection(fmt.Sprint("/demo/", i)))
	}
	var lines []string
	for n := 1; n <= total; n++ {
		lines = append(lines, fmt.Sprintf(`{"method":"POST","path":"/demo/%d","body":{"n":%d}}`, n%paths, n))
	}
	k.write("calls.jsonl", strings.Join(lines, "\n"))
	stored := func() map[int]int {
		times := map[int]int{}
		for _, c := range collections {
			for _, record := range c.Records() {
				times[decode[struct{ N int }](t, string(record)).N]++
			}
		}
		return times
	}

	const line = "run calls.jsonl --responses responses.jsonl"
	before := 0
	for i := range kills {
		k.kill(line, k.random.IntN(15)*min(1, i%5))
		now := len(k.unknownLines(exitOK, line+" --dry-run"))
		if now-before > workers {
			t.Errorf("kill %d left %d more calls unknown", i+1, now-before)
		}
		before = now
	}
	if before == 0 {
		t.Fatal("no kill met a call in flight")
	}

	unknown, times, responses := k.unknownLines(exitFailed, line), stored(), k.read("responses.jsonl")
	var arrived []string
	for n := 1; n <= total; n++ {
		switch {
		case times[n] > 1:
			t.Errorf("line %d was applied %d times", n, times[n])
		case !unknown[n] && (times[n] == 0 || !strings.Contains(responses, fmt.Sprintf(`{"line":%d,`, n))):
			t.Errorf("line %d, or its response, is lost and not reported", n)
		case unknown[n] && times[n] == 1:
			arrived = append(arrived, fmt.Sprintf(" --arrived %d", n))
		}
	}
	t.Logf("%d kills left %d of %d calls unknown, of which %d had arrived", kills, len(unknown), total, len(arrived))

	// The command's advice completes the job.
	k.run(exitOK, line+strings.Join(arrived, "")+" --rerun-unknown")
	for n, times := 1, stored(); n <= total; n++ {
		if times[n] != 1 {
			t.Errorf("in the end, line %d was applied %d times", n, times[n])
		}
	}
}

func TestKillingCompressLeavesNoPartialFile(t *testing.T) {
	const total = 400
	k := newKiller(t)
	name := func(i int) string { return fmt.Sprintf("%d/%d.jpg", i%5, i) }
	for i := range total {
		k.write("in/"+name(i), photo(i, 96))
	}
	whole := func() (n int) {
		for i := range total {
			data, err := os.ReadFile("out/" + name(i))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if _, err := jpeg.Decode(bytes.NewReader(data)); err != nil || !bytes.HasSuffix(data, []byte{0xff, 0xd9}) {
				t.Fatalf("%s is partial: %v", name(i), err)
			}
			n++
		}
		return n
	}

	const line = "compress in --out out"
	for i := range kills {
		k.kill(line, k.random.IntN(12)*min(1, i%5))
		whole()
	}
	midway := whole()
	k.run(exitOK, line)
	requests := k.files.Stats().Requests
	if n := whole(); midway == 0 || n != total || requests > total+kills*workers {
		t.Errorf("%d outputs after the kills and %d in the end, by %d requests", midway, n, requests)
	}
	t.Logf("%d kills: %d of %d files were done by then, and all took %d requests", kills, midway, total, requests)

	for i := range total {
		if k.read("in/"+name(i)) != photo(i, 96) {
			t.Errorf("the input %s has changed", name(i))
		}
	}
	if entries, _ := filepath.Glob("out/[0-9]/*"); len(entries) != total { // The star matches hidden names too.
		t.Errorf("the output folders hold %d entries", len(entries))
	}
}

func TestAReaderThatLeavesDoesNotKillAJob(t *testing.T) {
	k := newKiller(t)
	k.records = k.harbor.Collection(demoPath)
	k.write("calls.jsonl", `{"method":"GET","path":"/missing"}`+"\n"+posts(10))
	r, w, err := os.Pipe()
	k.must(errors.Join(err, r.Close()))
	cmd := k.command("run calls.jsonl")
	cmd.Stdout, cmd.Stderr = w, w
	if err := errors.Join(cmd.Run(), w.Close()); cmd.ProcessState.ExitCode() != exitFailed {
		t.Errorf("it ended with %v", err)
	}
	k.wantRecords(10)
}
