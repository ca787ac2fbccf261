//go:build realtime && unix

package repo_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit/internal/testing/redistest"
	"github.com/harborkit/harborkit/store/redis"
	"github.com/harborkit/harborkit/store/storetest"
)

// exempt matches the only lines that are not run: those that are themselves the tests or the benchmarks.
var exempt = regexp.MustCompile(`(?m)^(\w+=\S+ +)*(go( -C \S+)? test\b|\.ci/).*$`)

const (
	strict    = "set -eo pipefail\ntrap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
	startFake = "harborkit fake --page-size 2 > .env &\nuntil [ -s .env ]; do kill -0 $!; sleep 0.05; done; . ./.env\n"
)

// Each page is followed from top to bottom in one shell. The README starts from a
// copy of the repository and nothing else. The other pages have the command, a
// running fake, some photos and a cassette.
func TestTheManualCanBeFollowed(t *testing.T) {
	snippets := filepath.Join(t.TempDir(), "snippets")
	goCommand(t, "test", "-c", "-o", snippets, writeSnippets(t))
	installed := install(t)
	for _, page := range manual() {
		t.Run(filepath.Base(page), func(t *testing.T) {
			home := t.TempDir()
			all := blocks(t, page)
			dir := filepath.Join(home, "harborkit")
			bin := installed
			script := strict + startFake
			if filepath.Base(page) == "README.md" {
				must(t, os.CopyFS(dir, os.DirFS(root)))
				bin = t.TempDir()
				script = strict
			} else {
				addPhotos(t, dir)
				must(t, os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS(root+"/examples/unittest/testdata")))
			}
			script += prepareDatabase(t, all)
			printedBy := func(b block) string { return filepath.Join(home, b.String()) }
			for _, b := range all {
				if commands := b.commands(t, snippets); commands != "" {
					script += fmt.Sprintf("{ :\n%s} > '%s' 2>&1\n", commands, printedBy(b))
					t.Logf("%v: run", b)
				}
			}

			out, err := bash(t, dir, bin, script)
			if err != nil {
				t.Errorf("%v\n%s", err, out)
			}
			var printed []byte
			for _, b := range all {
				if b.kind == output && !bytes.Contains(printed, []byte(strings.TrimSpace(b.text))) {
					t.Errorf("%v: that is not what was printed", b)
				}
				printed, err = os.ReadFile(printedBy(b))
				if err == nil {
					t.Logf("%v printed:\n%s", b, printed)
				}
			}
		})
	}
}

// commands returns what a shell must do to follow the block, if anything.
func (b block) commands(t *testing.T, snippets string) string {
	t.Helper()
	switch b.kind {
	case shell:
		for _, line := range exempt.FindAllString(b.text, -1) {
			t.Logf("%v: exempt: %s", b, line)
		}
		if rest := exempt.ReplaceAllString(b.text, ""); strings.TrimSpace(rest) != "" {
			return rest
		}
	case savedFile:
		return fmt.Sprintf("cat > %s <<'END OF FILE'\n%sEND OF FILE\n", b.file, b.text)
	case goSnippet:
		name, _ := b.test(t)
		return fmt.Sprintf("'%s' -test.v -test.run '^%s$'\n", snippets, name)
	case cronJob:
		return cronJobCommand(t, b)
	case inBench:
		t.Logf("%v: run by the tests of the file that it is from", b)
	}
	return ""
}

// install builds the command, and returns its folder.
func install(t *testing.T) string {
	t.Helper()
	bin := t.TempDir()
	goCommand(t, "build", "-o", bin, "./cmd/harborkit")
	return bin
}

// bash runs a script with bin first in its path, and with none of the user's credentials.
func bash(t *testing.T, dir, bin, script string) ([]byte, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", script)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), regexp.MustCompile(`^(LH|FFT|HARBORKIT)_`).MatchString),
		"PATH="+bin+":"+os.Getenv("PATH"), "GOBIN="+bin, "HARBORKIT_CACHE_DIR="+t.TempDir())
	return cmd.CombinedOutput()
}

func addPhotos(t *testing.T, dir string) {
	t.Helper()
	for i, name := range []string{"cat.jpg", "2025/a.jpg", "raw/b.jpg"} {
		var photo bytes.Buffer
		must(t, jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 64+i, 64)), nil))
		path := filepath.Join(dir, "photos", name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, photo.Bytes(), 0o600))
	}
}

func TestTheManualsACLLetsAStoreWork(t *testing.T) {
	all := blocks(t, root+"/docs/sharing.md")
	i := slices.IndexFunc(all, func(b block) bool { return b.kind == redisACL })
	if i < 0 {
		t.Fatal("the page has no ACL")
	}
	var command []any
	for word := range strings.FieldsSeq(all[i].text) {
		command = append(command, word)
	}
	server := redistest.Start(t)
	must(t, server.Client().Do(t.Context(), command...).Err())
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr(), Username: "harborkit", Password: "PASSWORD"})
	t.Cleanup(func() { _ = client.Close() })
	store, err := redis.New(client)
	must(t, err)
	must(t, storetest.Check(t.Context(), store, store))
}

// net/http reads the variable once, so this takes a process of its own.
func TestHTTPSProxyIsHonoured(t *testing.T) {
	asked := make(chan string, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	defer proxy.Close()
	out, err := bash(t, t.TempDir(), install(t), "unset no_proxy NO_PROXY; HTTPS_PROXY="+proxy.URL+
		" LH_BASE_URL=https://harbor.invalid LH_KEY_ID=id LH_KEY_SECRET=secret harborkit pages")
	if err == nil || len(asked) != 1 || <-asked != "CONNECT harbor.invalid:443" {
		t.Errorf("want one CONNECT, whose 407 is final; got %v: %s", err, out)
	}
}
