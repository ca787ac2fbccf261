//go:build realtime && unix

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/harborkit/harborkit/internal/testing/redistest"
)

// buildRelease builds the command as it was last released, from the repository's history.
func buildRelease(t *testing.T) string {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec",
		`git archive "$(cat .ci/release)" | tar -x -C "$0"; cd "$0"; go build -o released ./cmd/harborkit`, dir)
	build.Dir = "../.."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "released")
}

func TestTheReleaseSharesAStoreWithThisCode(t *testing.T) {
	released := buildRelease(t)
	for name, store := range map[string]func(*testing.T) string{
		"file":  (*testing.T).TempDir,
		"redis": func(t *testing.T) string { return "redis://" + redistest.Start(t).Addr() },
	} {
		for _, order := range [][]string{{"old", "new"}, {"new", "old"}} {
			t.Run(name+"/"+order[0]+" first", func(t *testing.T) {
				k := newKiller(t)
				t.Setenv("HARBORKIT_STORE", store(t))
				run := func(version, line string) string {
					cmd := k.command(line)
					if version == "old" {
						cmd.Path = released
					}
					out, err := cmd.CombinedOutput()
					if err != nil || strings.Contains(string(out), "warning") {
						t.Errorf("%s %s: %v\n%s", version, line, err, out)
					}
					return string(out)
				}
				run(order[0], "pages")
				if out := run(order[1], "limits"); !strings.Contains(out, "100000") {
					t.Errorf("the other does not know the budget:\n%s", out)
				}

				var calls strings.Builder
				for i := range 200 {
					fmt.Fprintf(&calls, `{"method": "GET", "path": "/v1/pages?n=%d"}`+"\n", i)
				}
				var jobs sync.WaitGroup
				for _, version := range order {
					k.write(version+".jsonl", calls.String())
					jobs.Go(func() { run(version, "run "+version+".jsonl") })
				}
				jobs.Wait()
				if stats := k.harbor.Stats(); stats.Exchanges != 1 || stats.Requests < 402 {
					t.Errorf("the server saw %+v, want one exchange and every call", stats)
				}
			})
		}
	}
}
