//go:build realtime && unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/callctx"
)

// A shell runs scripts that have harborkit on their PATH, against fakes on loopback.
type shell struct{ *rig }

func newShell(t *testing.T, limit int) shell {
	s := shell{newRig(t)}
	s.harbor = fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: limit})
	s.records = s.harbor.Collection(demoPath)
	server := httptest.NewServer(s.handler())
	t.Cleanup(server.Close)
	setEnvironment(t, server.URL)

	self, err := os.Executable()
	s.must(err)
	bin := t.TempDir()
	s.must(os.Symlink(self, filepath.Join(bin, "harborkit")))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("HARBORKIT_TEST_MAIN", "1")
	for _, name := range []string{"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"} {
		t.Setenv(name, "")
	}
	return s
}

// command returns a script's process, with no terminal. What it starts ends with the test.
func (s shell) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), "sh", "-ec", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// sh runs a script, and checks its exit code.
func (s shell) sh(code int, script string) output {
	s.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(script)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.Errorf("%s: ended with %v, want %d\n%s%s", script, err, code, &stdout, &stderr)
	}
	return output{s.T, stdout.String(), stderr.String()}
}

// start starts cmd, and returns a function that gives the next line of its output.
func (s shell) start(cmd *exec.Cmd) (next func() string) {
	out, err := cmd.StdoutPipe()
	s.must(err)
	cmd.Stderr = cmd.Stdout
	s.must(cmd.Start())
	lines := bufio.NewScanner(out)
	return func() string {
		lines.Scan()
		return lines.Text()
	}
}

func (s shell) ends(cmd *exec.Cmd, code int) {
	s.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
		s.Errorf("it ended with %v, want %d", err, code)
	}
}

// curl starts a script for the proxy's command, which then has a function api.
const curl = `
token=$(curl -sSf "$LH_BASE_URL/v1/token" -d "{\"key_id\":\"$LH_KEY_ID\",\"key_secret\":\"$LH_KEY_SECRET\"}" | cut -d'"' -f4)
api() { path=$1; shift; curl -sS -o /dev/null -w '%{http_code}\n' -H "Authorization: Bearer $token" "$@" "$LH_BASE_URL$path"; }
`

func TestCurlAndFetchSeeNo429(t *testing.T) {
	s := newShell(t, 2000)
	s.write("calls.sh", curl+`
for i in 1 2 3 4; do
	api '/demo/records?n=[1-175]' -d '{}' > curl$i.txt &
	node fetch.mjs > node$i.txt &
done
wait
cat curl?.txt node?.txt | grep -o '[0-9]\{3\}$' | sort | uniq -c`)
	s.write("fetch.mjs", `
const { LH_BASE_URL: base, LH_KEY_ID: key_id, LH_KEY_SECRET: key_secret } = process.env;
const { token } = await (await fetch(base + "/v1/token", { method: "POST", body: JSON.stringify({ key_id, key_secret }) })).json();
for (let n = 0; n < 200; n++) {
	const response = await fetch(base + "/demo/records", { method: "POST", body: "{}", headers: { authorization: "Bearer " + token } });
	await response.json();
	console.log(response.status);
}`)
	// The minute has 100 requests and 8 s left, and the service refuses one call besides.
	s.harbor.SetSkew(time.Until(time.Now().Truncate(time.Minute).Add(52 * time.Second)))
	s.harbor.Spend(1900)
	s.harbor.Inject(fake.Fault{Times: 20}, fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Second})

	if got := strings.TrimSpace(s.sh(exitOK, "harborkit proxy -- sh -e calls.sh").stdout); got != "1500 201" {
		t.Errorf("the callers' statuses, with their counts: %s", got)
	}
	s.wantRecords(1500)
	if got := s.harbor.Stats(); got.Exchanges != 1 || got.RateLimited == 0 {
		t.Errorf("the service's counts are %+v", got)
	}
}

func TestCurlAndFetchUpload(t *testing.T) {
	s := newShell(t, 0)
	s.write("a.jpg", photo(1, 1200)) // Over 1 MiB, so that 100 Continue is used.
	s.write("upload.mjs", `
import { readFileSync } from "node:fs";
for (const data of [readFileSync("a.jpg"), new Uint8Array(40 << 20)]) {
	const body = new FormData();
	body.set("file", new Blob([data], { type: "image/jpeg" }), "a.jpg");
	const response = await fetch(process.env.FFT_BASE_URL + "/api/image-compress", { method: "POST", body, headers: { "x-api-key": process.env.FFT_API_KEY } });
	await response.arrayBuffer();
	console.log(response.status, response.headers.get("content-type"));
}`)
	s.sh(exitOK, "harborkit proxy node upload.mjs").prints("200 image/jpeg\n413 application/json\n")
	s.sh(exitOK, `harborkit proxy sh -c 'curl -sSf -H "x-api-key: $FFT_API_KEY" -F file=@a.jpg -o b.jpg "$FFT_BASE_URL/api/image-compress"'`)
	if a, b := s.read("a.jpg"), s.read("b.jpg"); len(a) < 1<<20 || len(b) >= len(a) || !strings.HasPrefix(b, "\xff\xd8") {
		t.Errorf("%d bytes became %d", len(a), len(b))
	}
	s.sh(exitOK, "harborkit limits").shows("48 of 50 left this hour") // The store is the same.
}

func TestProxyFlags(t *testing.T) {
	s := newShell(t, 0)
	s.write("post.sh", curl+"api /demo/records -d {}")
	var background atomic.Bool
	s.options = []harborkit.Option{harborkit.WithHook(func(ctx context.Context, e harborkit.Event) {
		if _, ok := e.(harborkit.CallEvent); ok {
			background.Store(callctx.IsBackground(ctx))
		}
	})}
	for _, tc := range []struct {
		flag  string
		fault fake.Fault
		want  string
	}{
		{"--", fake.Fault{Status: 503}, "503\n"},
		{"--repeatable", fake.Fault{Status: 503}, "201\n"},
		{"--background", fake.Fault{}, "201\n"},
		{"--max-wait=1s", fake.Fault{Status: 429, RetryAfter: time.Minute}, "429\n"},
	} {
		s.harbor.Inject(tc.fault)
		s.run(exitOK, "proxy "+tc.flag+" sh post.sh").prints(tc.want)
		if background.Load() != (tc.flag == "--background") {
			t.Errorf("with %s, background is %v", tc.flag, background.Load())
		}
	}
}

func TestProxyRunsACommand(t *testing.T) {
	s := newShell(t, 0)
	s.sh(exitOK, "harborkit proxy env").shows("LH_KEY_ID=local-", "FFT_API_KEY=fft_local_").
		hides(fake.KeyID, fake.KeySecret, fake.APIKey, "_BASE_URL="+os.Getenv("LH_BASE_URL")+"\n")
	s.sh(7, "echo in | harborkit proxy sh -c 'cat; exit 7' --json").prints("in\n").hides("harborkit")
	s.sh(128+int(syscall.SIGPIPE), "harborkit proxy sh -c 'kill -PIPE $$'")
	s.sh(exitUsage, "harborkit proxy ./missing").says("missing")
	s.sh(exitUsage, "harborkit proxy --port ${LH_BASE_URL##*:} echo ran").prints("").says("in use")

	s.write("get.sh", curl+"api /v1/pages")
	s.sh(exitOK, "LH_KEY_SECRET=mistyped-secret harborkit proxy sh get.sh").prints("502\n").says("rejected the real key").hides("mistyped-secret")
}

func TestProxyPassesSignalsOn(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t, 0)
			s.write("wait.sh", curl+"trap 'api /v1/pages; exit 9' "+name+"; echo ready; for i in $(seq 200); do sleep 0.05; done")
			cmd := s.command("exec harborkit proxy sh wait.sh")
			next := s.start(cmd)
			next()
			s.must(cmd.Process.Signal(sig))
			if got := next(); got != "200" {
				t.Errorf("the command's last call got %q", got)
			}
			s.ends(cmd, 9)
		})
	}
}

// countSignals is a script that prints each signal that it gets, and each line that it reads.
const countSignals = `
for (const name of ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR2", "SIGALRM"]) process.on(name, () => console.log(name));
process.stdin.on("data", line => console.log(String(line).trim()));
console.log("ready");`

var signalsByName = map[string]syscall.Signal{
	"SIGINT": syscall.SIGINT, "SIGQUIT": syscall.SIGQUIT, "SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP, "SIGUSR2": syscall.SIGUSR2,
}

// A listener is countSignals behind a proxy.
type listener struct {
	shell
	proxy int // its process id
	input io.Writer
	next  func() string
}

// getsOnce checks that the script has got the named signal, and no other. The proxy passes
// signals on in order, so a second copy would come before one that is sent after it.
func (l listener) getsOnce(name, how string) {
	l.Helper()
	first := l.next()
	l.must(syscall.Kill(l.proxy, syscall.SIGALRM))
	if second := l.next(); first != name || second != "SIGALRM" {
		l.Fatalf("after a %s %s, it got %s and then %s", name, how, first, second)
	}
}

func (l listener) reads() {
	l.Helper()
	fmt.Fprintln(l.input, "typed")
	if got := l.next(); got != "typed" {
		l.Fatalf("it read %q", got)
	}
}

// checkKills sends each signal to the proxy, and to its process group.
func (l listener) checkKills() {
	l.Helper()
	for name, sig := range signalsByName {
		l.must(syscall.Kill(-l.proxy, sig))
		l.getsOnce(name, "to the group")
		l.must(syscall.Kill(l.proxy, sig))
		l.getsOnce(name, "to the proxy")
	}
	l.reads()
}

func TestTheProxysCommandGetsEachSignalOnceWithNoTerminal(t *testing.T) {
	for name, command := range map[string]string{
		"in the proxy's group": "node count.mjs",
		"in its own":           `perl -e 'setpgrp; exec @ARGV' node count.mjs`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t, 0)
			s.write("count.mjs", countSignals)
			cmd := s.command("exec harborkit proxy " + command)
			input, err := cmd.StdinPipe()
			s.must(err)
			next := s.start(cmd)
			next()
			listener{s, cmd.Process.Pid, input, next}.checkKills()
			s.must(input.Close())
			s.ends(cmd, exitOK)
			if err := syscall.Kill(-cmd.Process.Pid, 0); err == nil {
				t.Error("a process is left in the group")
			}
		})
	}
}

func TestTheProxysCommandPassesAnHTTPProxyBy(t *testing.T) {
	s := newShell(t, 0)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a call went to http_proxy") }))
	defer other.Close()
	t.Setenv("http_proxy", other.URL)
	t.Setenv("NO_PROXY", "a.test, it's")
	t.Setenv("no_proxy", "")
	s.write("get.sh", curl+`api /v1/pages; echo "$no_proxy"`)
	const want = "200\na.test, it's,127.0.0.1\n"
	s.sh(exitOK, "harborkit proxy sh get.sh").prints(want)
	s.sh(exitOK, "harborkit proxy >vars & until [ -s vars ]; do sleep 0.05; done; . ./vars; sh get.sh; kill $!; wait").prints(want)
}

func TestCtrlCLetsTheProxysRequestsFinish(t *testing.T) {
	s := newShell(t, 0)
	arrived := make(chan struct{})
	finish := make(chan struct{})
	s.harbor.Handle("/slow", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(arrived); <-finish }))
	proxy := s.command("exec harborkit proxy")
	next := s.start(proxy)
	var variables string
	for range 5 {
		variables += next() + "\n"
	}
	next() // Its address.
	if !strings.Contains(variables, "export LH_KEY_SECRET=local-") {
		t.Fatalf("it printed %s", variables) // Without them, the caller would not go through it.
	}
	caller := s.command(variables + curl + "api /slow")
	response := s.start(caller)
	<-arrived
	s.must(proxy.Process.Signal(os.Interrupt))
	if got := next(); !strings.HasPrefix(got, "Stopping") {
		t.Errorf("it said %q", got)
	}
	close(finish)
	if got := response(); got != "200" {
		t.Errorf("the caller got %q", got)
	}
	s.ends(caller, 0)
	s.ends(proxy, exitOK)
}

func TestTheProxysManualWorks(t *testing.T) {
	page, err := os.ReadFile("../../docs/proxy.md")
	s := newShell(t, 0)
	s.must(err)
	s.must(s.harbor.SeedPages(map[string]string{"title": "Seeded"}))
	scripts := 0
	for _, block := range regexp.MustCompile("(?s)```(js|sh)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "js" {
			s.write("sync.mjs", block[2])
			continue
		}
		s.sh(exitOK, block[2]).shows("Seeded").hides(fake.KeySecret)
		scripts++
	}
	if got := s.harbor.Stats().Exchanges; scripts != 3 || got != 1 { // A script that passed the proxy by would make its own.
		t.Errorf("%d scripts made %d exchanges", scripts, got)
	}
}
