// Package repo_test checks the repository as a whole: what the root package
// links, and that the manual's code runs and its links lead somewhere.
package repo_test

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "../../.."
	module = "github.com/harborkit/harborkit"
)

// goCommand returns the lines that the go command prints in the root.
func goCommand(t *testing.T, args ...string) []string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = root
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestTheRootLinksLittle(t *testing.T) {
	allowed := []string{
		module + "/internal/", "golang.org/x/",
		"github.com/hashicorp/go-retryablehttp", "github.com/hashicorp/go-cleanhttp", "github.com/cenkalti/backoff/v4",
	}
	for _, path := range goCommand(t, "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".") {
		if path != module && !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			t.Errorf("the root package links %s", path)
		}
	}
}

func TestTheFakesShareNoCode(t *testing.T) {
	if got := goCommand(t, "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./fake"); len(got) != 1 {
		t.Errorf("package fake links %q", got)
	}
}
